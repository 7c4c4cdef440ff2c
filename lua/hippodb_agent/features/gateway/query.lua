---Answers `result_query` over the masked rows of a summarised list.
local check = require("hippodb_agent.lib.check")
local conditions = require("hippodb_agent.lib.conditions")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local operators = require("hippodb_agent.lib.conditions.operators")
local paths = require("hippodb_agent.lib.conditions.paths")

local M = {}

local PAGE_ROWS, PAGE_BYTES = 100, 16384

---A path that some row has. A misspelt one would otherwise pass for an honest "none".
---@param rows table[]
---@param name string
---@return string[]
local function path_in(rows, name)
  local path, known = paths.parse(name), {}
  for _, row in ipairs(rows) do
    if row[name] ~= nil then return { name } end
    if path and (#path > 1 and row[path[1]] == json.null or paths.any(row, path, 1, operators.tests.is_not_null)) then
      return path
    end
    for key in pairs(row) do
      known[key] = true
    end
  end
  errors.raise("invalid", "no row has the field %q%s", name, check.suggest(name, known))
  return {}
end

---@param rows table[]
---@param where table[]
---@return table[]
local function filter(rows, where)
  local tests, kept = {}, {}
  for i, clause in ipairs(where) do
    local path, other = path_in(rows, clause.field), clause.other_field and path_in(rows, clause.other_field)
    local test, value = operators.tests[clause.op], clause.value
    if not other then conditions.condition({ op = clause.op, field = "x", value = value }, "where", { fields = {} }) end
    tests[i] = function(row)
      if other then value = paths.get(row, other) end
      return paths.any(row, path, 1, test, value)
    end
  end
  for _, row in ipairs(rows) do
    local passed = 0
    while tests[passed + 1] and tests[passed + 1](row) do
      passed = passed + 1
    end
    if passed == #tests then kept[#kept + 1] = row end
  end
  return kept
end

---Numbers come before text, and missing values last either way. Equal rows keep their order.
---@param rows table[]
---@param path string[]
---@param descending? boolean
local function sort(rows, path, descending)
  local ranks, keys, places = {}, {}, {}
  for i, row in ipairs(rows) do
    local value = paths.get(row, path)
    local number = operators.number(value)
    ranks[row], places[row] = number and 1 or value == json.null and 3 or 2, i
    keys[row] = number or type(value) == "string" and value or json.encode(value)
  end
  table.sort(rows, function(a, b)
    if ranks[a] ~= ranks[b] then return ranks[a] < ranks[b] end
    if keys[a] == keys[b] then return places[a] < places[b] end
    return (keys[a] < keys[b]) ~= (descending == true)
  end)
end

---@param rows table[]
---@param path string[]
---@return table
local function totals(rows, path)
  local total, lost = { count = 0, sum = 0.0 }, 0.0 -- what rounding has dropped, as in Kahan's summation
  for _, row in ipairs(rows) do
    for _, value in ipairs(paths.all(row, path)) do
      local number = operators.number(value)
      if number then
        local sum = total.sum + (number + lost)
        total.count, total.sum, lost = total.count + 1, sum, (number + lost) - (sum - total.sum)
        total.min, total.max = math.min(total.min or number, number), math.max(total.max or number, number)
      elseif value ~= json.null then
        total.not_numbers = (total.not_numbers or 0) + 1
      end
    end
  end
  total.sum = tonumber(("%.15g"):format(total.sum)) -- 0.1 + 0.2 reads 0.3
  total.mean = total.count > 0 and tonumber(("%.10g"):format(total.sum / total.count)) or nil
  return total
end

---@param rows table[]
---@param by string[]
---@param summed? string[]
---@return table[] groups
local function group(rows, by, summed)
  local groups, members = {}, {}
  for _, row in ipairs(rows) do
    local value = paths.get(row, by)
    local key = json.encode(value)
    if not members[key] then
      members[key] = {}
      groups[#groups + 1] = { value = value, rows = members[key] }
    end
    table.insert(members[key], row)
  end
  for i, each in ipairs(groups) do
    local sum = summed and totals(each.rows, summed).sum
    groups[i] = json.order({ value = each.value, count = #each.rows, sum = sum }, { "value", "count", "sum" })
  end
  sort(groups, { summed and "sum" or "count" }, true)
  return groups
end

---@param rows table[]
---@param args table
---@param columns? table<string, string[]>
---@return any[] page, integer? next_offset
local function page_of(rows, args, columns)
  local page, bytes, offset = json.array(), 0, args.offset or 0
  for i = offset + 1, math.min(#rows, offset + (args.limit or PAGE_ROWS)) do
    local row = rows[i]
    if columns then
      row = json.order({}, args.fields)
      for name, path in pairs(columns) do
        row[name] = paths.get(rows[i], path)
      end
    end
    local encoded = json.encode(row)
    bytes = bytes + #encoded
    if bytes > PAGE_BYTES and #page > 0 then break end
    page[#page + 1] = json.raw(encoded)
  end
  return page, #page > 0 and offset + #page < #rows and offset + #page or nil
end

---Raises for a field that no row has.
---@param list any[]
---@param args table as the tool's schema describes
---@return table
function M.run(list, args)
  local all = {}
  for i, row in ipairs(list) do
    all[i] = json.kind(row) == "object" and row or { value = row }
  end
  local rows, summed = filter(all, args.where or {}), args.total and path_in(all, args.total)
  local answer = { matched = #rows, of = #all, total = summed and totals(rows, summed) }
  if args.group_by then
    answer.groups, answer.next_offset = page_of(group(rows, path_in(all, args.group_by), summed), args)
  else
    if args.sort then sort(rows, path_in(all, args.sort), args.descending) end
    local columns = args.fields and args.fields[1] and {}
    for _, name in ipairs(args.fields or {}) do
      columns[name] = path_in(all, name)
    end
    answer.rows, answer.next_offset = page_of(rows, args, columns)
  end
  return json.order(answer, { "matched", "of", "total", "next_offset", "groups", "rows" })
end

return M

---Answers `result_query` over the masked rows of a summarised list.
local check = require("hippodb_agent.lib.check")
local conditions = require("hippodb_agent.lib.conditions")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local operators = require("hippodb_agent.lib.conditions.operators")
local paths = require("hippodb_agent.lib.conditions.paths")
local is_mask = require("hippodb_agent.features.gateway.summary").is_mask

local M = {}

local PAGE_ROWS, PAGE_BYTES, RUN_ROWS = 100, 16384, 256
local MATCHING = { ["=="] = true, ["!="] = true, ["in"] = true, not_in = true, contains = true }

---@class hippo.Query
---@field all table[] the rows
---@field hashed string[] the names of the fields that hold hashes
---@field pace fun()
---@field masked_rows? table<string, integer> by field, where a few rows could not be judged
local Query = {}
Query.__index = Query

---A path that some row has. A misspelt one would otherwise pass for an honest "none".
---@param name string
---@return string[]
function Query:path(name)
  local path, known = paths.parse(name), {}
  for _, row in ipairs(self.all) do
    if row[name] ~= nil then return { name } end
    if path and (#path > 1 and row[path[1]] == json.null or paths.any(row, path, 1, operators.tests.is_not_null)) then
      return path
    end
    for key in pairs(row) do
      known[key] = true
    end
    self.pace()
  end
  errors.raise("invalid", "no row has the field %q%s", name, check.suggest(name, known))
  return {}
end

---Like `path`, for a field whose real values are needed. Raises if most are masked, since the answer would be wrong.
---@param name string
---@return string[]
function Query:readable_path(name)
  local path, masked, count = self:path(name), 0, 0
  local is_hashed = require("hippodb_agent.features.gateway.names").set(table.concat(self.hashed, " "))[path[#path]]
  local function observe(value)
    if value == json.null or value == "" then return end
    count = count + 1
    if is_mask(value) or is_hashed and type(value) == "string" and value:find("^%x+$") then masked = masked + 1 end
  end
  for _, row in ipairs(self.all) do
    paths.any(row, path, 1, observe)
    self.pace()
  end
  if masked * 2 > count then
    local advice = "Have the tool that gave the list do it, or tell the user that you cannot see these values."
    errors.raise(
      "masked_value",
      "the field %q is masked, so it cannot be compared, sorted or totalled. %s",
      name,
      advice
    )
  elseif masked > 0 then
    self.masked_rows = self.masked_rows or {}
    self.masked_rows[name] = masked
  end
  return path
end

---Whether a condition gives the true answer on masked values: equal values have equal placeholders and hashes.
---@param clause table
---@return boolean
local function works_masked(clause)
  if clause.op:find("null$") then return true end
  if not MATCHING[clause.op] or clause.other_field then return false end
  for _, value in ipairs(type(clause.value) == "table" and clause.value or { clause.value }) do
    local is_hash = type(value) == "string" and #value == 16 and value:find("^%x+$")
    if not is_hash and not (is_mask(value) and value:find("_%d+>$")) then return false end
  end
  return true
end

---@param where table[]
---@return table[]
function Query:filter(where)
  local tests, kept = {}, {}
  for i, clause in ipairs(where) do
    local path = works_masked(clause) and self:path(clause.field) or self:readable_path(clause.field)
    local other = clause.other_field and self:readable_path(clause.other_field)
    local test, value = operators.tests[clause.op], clause.value
    if not other then conditions.condition({ op = clause.op, field = "x", value = value }, "where", { fields = {} }) end
    tests[i] = function(row)
      if other then value = paths.get(row, other) end
      return paths.any(row, path, 1, test, value)
    end
  end
  for _, row in ipairs(self.all) do
    local passed = 0
    while tests[passed + 1] and tests[passed + 1](row) do
      passed = passed + 1
    end
    if passed == #tests then kept[#kept + 1] = row end
    self.pace()
  end
  return kept
end

---A merge sort of the integers from `first` to `last`, which unlike `table.sort` can pause.
---@param first integer
---@param last integer
---@param precedes fun(a: integer, b: integer): boolean
---@param pace fun()
---@return integer[]
local function sorted(first, last, precedes, pace)
  local order = {}
  if last - first < RUN_ROWS then
    for i = first, last do
      order[#order + 1] = i
    end
    table.sort(order, precedes)
    pace()
    return order
  end
  local middle = (first + last) // 2
  local left, right, l, r = sorted(first, middle, precedes, pace), sorted(middle + 1, last, precedes, pace), 1, 1
  for i = 1, last - first + 1 do
    if left[l] and (not right[r] or precedes(left[l], right[r])) then
      order[i], l = left[l], l + 1
    else
      order[i], r = right[r], r + 1
    end
    if i % RUN_ROWS == 0 then pace() end
  end
  return order
end

---Numbers come before text, and missing values last either way. Equal rows keep their order.
---@param rows table[]
---@param path string[]
---@param descending? boolean
---@return table[]
function Query:sort(rows, path, descending)
  local ranks, keys = {}, {}
  for i, row in ipairs(rows) do
    local value = paths.get(row, path)
    local number = operators.number(value)
    ranks[i] = number and 1 or value == json.null and 3 or 2
    keys[i] = number or type(value) == "string" and value or json.encode(value)
    self.pace()
  end
  local order = sorted(1, #rows, function(a, b)
    if ranks[a] ~= ranks[b] then return ranks[a] < ranks[b] end
    if keys[a] == keys[b] then return a < b end
    return (keys[a] < keys[b]) ~= (descending == true)
  end, self.pace)
  local result = {}
  for i, place in ipairs(order) do
    result[i] = rows[place]
  end
  return result
end

---@param rows table[]
---@param path string[]
---@return table
function Query:totals(rows, path)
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
    self.pace()
  end
  total.sum = tonumber(("%.15g"):format(total.sum)) -- 0.1 + 0.2 reads 0.3
  total.mean = total.count > 0 and tonumber(("%.10g"):format(total.sum / total.count)) or nil
  return total
end

---@param rows table[]
---@param by string[]
---@param summed? string[]
---@return table[] groups
function Query:group(rows, by, summed)
  local groups, members = {}, {}
  for _, row in ipairs(rows) do
    local value = paths.get(row, by)
    local key = json.encode(value)
    self.pace()
    if not members[key] then
      -- Unlike values share a mask such as ***, so its group would mean nothing.
      if is_mask(value) and not value:find("_%d+>$") then self:readable_path(table.concat(by, ".")) end
      members[key] = {}
      groups[#groups + 1] = { value = value, rows = members[key] }
    end
    table.insert(members[key], row)
  end
  for i, each in ipairs(groups) do
    local sum = summed and self:totals(each.rows, summed).sum
    self.pace()
    groups[i] = json.order({ value = each.value, count = #each.rows, sum = sum }, { "value", "count", "sum" })
  end
  return self:sort(groups, { summed and "sum" or "count" }, true)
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

---Raises for a field that no row has, and for one that is masked where its values are needed.
---@param all any[] the rows, which it may change
---@param args table as the tool's schema describes
---@param hashed string[]
---@param pace fun()
---@return table
function M.run(all, args, hashed, pace)
  for i, row in ipairs(all) do
    if json.kind(row) ~= "object" then all[i] = { value = row } end
    pace()
  end
  local query = setmetatable({ all = all, hashed = hashed, pace = pace }, Query)
  local rows, summed = query:filter(args.where or {}), args.total and query:readable_path(args.total)
  local answer = { matched = #rows, of = #all, total = summed and query:totals(rows, summed) }
  if args.group_by then
    answer.groups, answer.next_offset = page_of(query:group(rows, query:path(args.group_by), summed), args)
  else
    if args.sort then rows = query:sort(rows, query:readable_path(args.sort), args.descending) end
    local columns = args.fields and args.fields[1] and {}
    for _, name in ipairs(args.fields or {}) do
      columns[name] = query:path(name)
    end
    answer.rows, answer.next_offset = page_of(rows, args, columns)
  end
  answer.rows_masked_and_not_judged = query.masked_rows
  return json.order(answer, { "matched", "of", "total", "next_offset", "groups", "rows" })
end

return M

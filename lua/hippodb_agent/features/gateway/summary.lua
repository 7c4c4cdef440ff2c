---Replaces the long lists of a masked result with summaries. Only masked values come here, so none can leak.
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

local MIN_BYTES = require("hippodb_agent.features.gateway").SUMMARY_BYTES
local MAX_FIELDS, MAX_DISTINCT, MAX_VALUE_BYTES = 60, 20, 80
local PAGE_BYTES = 64 << 10

---Whether a value is a placeholder or a mask, and nothing else.
---@param value any
---@return boolean
function M.is_mask(value)
  if type(value) ~= "string" or #value > 48 or not value:find("^[<*[]") then return false end
  return (value:find("^<[%w_]+>$") or value:find("^%*%*%*") or value:find("^%[[%u_]+%]$")) ~= nil
end

---@class hippo.Column
---@field count integer
---@field masked integer
---@field numbers integer
---@field sum number
---@field min? number
---@field max? number
---@field unique integer
---@field values table<string, integer>
---@field kinds table<string, true>

---@param column hippo.Column
---@param value any
local function observe(column, value)
  if value == json.null then return end
  local kind = type(value) == "table" and json.kind(value) or type(value)
  column.count, column.kinds[kind] = column.count + 1, true
  if type(value) == "number" then
    column.numbers, column.sum = column.numbers + 1, column.sum + value
    if not column.min or value < column.min then column.min = value end
    if not column.max or value > column.max then column.max = value end
  elseif kind ~= "array" and kind ~= "object" then
    if kind ~= "string" then value = tostring(value) end
    if M.is_mask(value) then column.masked = column.masked + 1 end
    local seen = column.values[value]
    column.unique, column.values[value] = column.unique + (seen and 0 or 1), (seen or 0) + 1
  end
end

---@param column hippo.Column
---@return table<string, integer>? counts commonest first; nil if that says nothing or too much
local function distribution(column)
  if column.unique > MAX_DISTINCT or column.unique == column.count then return nil end
  local order = {}
  for value in pairs(column.values) do
    if #value > MAX_VALUE_BYTES then return nil end
    order[#order + 1] = value
  end
  local counts = column.values
  table.sort(order, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
  return json.order(counts, order)
end

---@param column hippo.Column
---@param rows integer
---@return table
local function describe(column, rows)
  local field = { count = column.count, null_count = rows > column.count and rows - column.count or nil }
  if column.count == 0 then return { type = "null" } end
  if column.numbers * 2 > column.count then
    field.type, field.min, field.max = "number", column.min, column.max
    field.mean = tonumber(("%.2f"):format(column.sum / column.numbers))
  elseif column.masked * 2 > column.count then
    field.type = "masked"
  elseif column.unique == 0 then
    field.type = column.kinds.array and "array" or "object"
  else
    field.type = column.kinds.boolean and not column.kinds.string and "boolean" or "string"
    field.unique, field.distribution = column.unique, distribution(column)
  end
  return field
end

---@param rows any[]
---@param pace fun()
---@return table<string, table> fields by path
local function describe_fields(rows, pace)
  local columns, count = {}, 0
  local function add(name, value)
    if not columns[name] and count < MAX_FIELDS then
      count = count + 1
      columns[name] = { count = 0, masked = 0, numbers = 0, sum = 0.0, unique = 0, values = {}, kinds = {} }
    end
    if columns[name] then observe(columns[name], value) end
  end
  local function add_members(object, prefix)
    for key, value in pairs(object) do
      if prefix then
        add(prefix .. key, value)
      elseif type(value) == "table" and json.kind(value) == "object" then
        add_members(value, key .. ".")
      else
        add(key, value)
      end
    end
  end
  for _, row in ipairs(rows) do
    if json.kind(row) == "object" then
      add_members(row)
    else
      add("value", row)
    end
    pace()
  end
  for name, column in pairs(columns) do
    columns[name] = describe(column, #rows)
  end
  return columns
end

---Rows spread evenly from the first to the last. One that is itself long is shown as the start of its text.
---@param rows any[]
---@param size integer
---@return any[]
local function sample_of(rows, size)
  local sample = json.array()
  size = math.min(size, #rows)
  for i = 0, size - 1 do
    local row = rows[math.min(#rows, i * #rows // math.max(size - 1, 1) + 1)]
    local encoded = json.encode(row)
    if #encoded > MIN_BYTES then row = text.cut(encoded, MIN_BYTES // 4) .. "..." end
    sample[#sample + 1] = row
  end
  return sample
end

---@class hippo.SummaryOptions
---@field threshold integer
---@field sample_size integer
---@field keep fun(pages: string[], bytes: integer): string? stores a list and gives its handle, or nil if it cannot
---@field pace fun()
---@field is_one_page? boolean the rows are a part of a longer list, so their count is no total

---@param rows any[]
---@param pace fun()
---@return string[] pages each a JSON list
---@return integer bytes
local function pages_of(rows, pace)
  local pages, page, bytes, page_start = {}, {}, 1, 0
  for i, row in ipairs(rows) do
    page[#page + 1] = json.encode(row)
    bytes = bytes + #page[#page] + 1
    if bytes - page_start > PAGE_BYTES or i == #rows then
      pages[#pages + 1], page, page_start = "[" .. table.concat(page, ",") .. "]", {}, bytes
    end
    pace()
  end
  return pages, bytes
end

---@param rows any[]
---@param handle string
---@param options hippo.SummaryOptions
---@param mark string
---@return table
local function stand_in(rows, handle, options, mark)
  local count = options.is_one_page and "rows_in_this_page" or "total_count"
  local summary = { [count] = #rows, sample = sample_of(rows, options.sample_size) }
  summary.fields = describe_fields(rows, options.pace)
  local note = "Only a summary of these %d rows is shown. To list, filter, sort, count or total them, call result_query"
    .. " with result=%q. Do not answer from the sample."
  local value = { [mark] = true, result = handle, [count] = #rows, summary = summary }
  if options.is_one_page then note = note .. " They are one page: a count or a total of them leaves out the others." end
  value.note = note:format(#rows, handle)
  return json.order(value, { mark, "result", count, "note", "summary" })
end

---@param masked string
---@param options hippo.SummaryOptions
---@return string result
---@return { path: string, original: integer, sample: integer, threshold: integer }[] summarized
function M.apply(masked, options)
  local summarized = json.array()
  local function shorten(value, path)
    options.pace()
    if json.kind(value) == "array" and #value > options.threshold then
      local pages, bytes = pages_of(value, options.pace)
      local handle = bytes > MIN_BYTES and options.keep(pages, bytes)
      if not handle then return value end
      local sample = math.min(options.sample_size, #value)
      summarized[#summarized + 1] =
        { path = path .. "[]", original = #value, sample = sample, threshold = options.threshold }
      return stand_in(value, handle, options, path == "" and "_gateway" or "_summarized")
    elseif json.kind(value) == "array" then
      for i, item in ipairs(value) do
        value[i] = shorten(item, path .. "[]")
      end
    elseif json.kind(value) == "object" then
      for _, key in ipairs(json.keys(value)) do
        value[key] = shorten(value[key], path == "" and key or path .. "." .. key)
      end
    end
    return value
  end
  local shortened = shorten(require("hippodb_agent.features.gateway.large_json").decode(masked, options.pace), "")
  return #summarized > 0 and json.encode(shortened) or masked, summarized
end

return M

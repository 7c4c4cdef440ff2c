-- Tool names. A name depends on its own operation, and on another only if the two would clash; never on their order.
local crypto = require("hippodb_agent.core.crypto")
local prose = require("hippodb_agent.lib.prose")

local M = {}

local MAX_BYTES = 64
local HASH_DIGITS = 6

local function hash(operation)
  return crypto.hex(crypto.sha256(operation.method .. " " .. operation.path)):sub(1, HASH_DIGITS)
end

local function is_noise(segment) return segment == "api" or segment == "rest" or segment:find("^v%d[%d.]*$") end

-- `GET /api/v1/bins/{id}/lids/{lid}` gives `get_bins_lids_by_lid`, or in full `get_api_v1_bins_by_id_lids_by_lid`.
local function from_path(operation, in_full)
  local words, last = { operation.method:lower() }, nil
  for segment in operation.path:gmatch("[^/]+") do
    local is_value = segment:find("^{[^{}]*}$")
    last = is_value and "by_" .. segment or nil
    if in_full or not (is_value or is_noise(segment)) then
      words[#words + 1], last = last or segment, nil
    end
  end
  words[#words + 1] = last
  return prose.snake(table.concat(words, "_")) .. (words[2] and "" or "_root")
end

-- Drops words from the middle until the name fits.
local function fit(name, limit)
  if #name <= limit then return name end
  local head = name:sub(1, limit // 2):match("^.*_")
  local tail = head and name:sub(#name - (limit - #head)):match("_(.+)")
  return tail and head .. tail or name:sub(1, limit)
end

local function candidate(operation, level, limit)
  local id = prose.snake(operation.id or "")
  if not id:find("^[a-z]") then id = id:find("[a-z]") and operation.method:lower() .. "_" .. id or "" end
  local usual = id ~= "" and id or from_path(operation)
  if level == 1 then return fit(usual, limit) end
  if level <= 3 then return fit(from_path(operation, level == 3), limit) end
  return fit(usual, limit - HASH_DIGITS - 1) .. "_" .. hash(operation)
end

---The group that an operation belongs to: its first tag, else the first telling segment of its path.
---@param path string
---@param tag any
---@return string
function M.group(path, tag)
  local group = type(tag) == "string" and prose.snake(tag) or ""
  for segment in path:gmatch("[^/]+") do
    if group == "" and not (segment:find("{") or is_noise(segment)) then group = prose.snake(segment) end
  end
  return group == "" and "general" or group:sub(1, 48)
end

---Sets `name` on each operation.
---@param operations { method: string, path: string, id: string?, name: string? }[]
---@param prefix string
function M.assign(operations, prefix)
  local taken, unnamed = {}, operations
  for level = 1, 4 do
    local claims, clashing = {}, {}
    for _, operation in ipairs(unnamed) do
      operation.name = prefix .. candidate(operation, level, MAX_BYTES - #prefix)
      claims[operation.name] = (claims[operation.name] or 0) + 1
    end
    for _, operation in ipairs(unnamed) do
      if taken[operation.name] or claims[operation.name] > 1 then clashing[#clashing + 1] = operation end
      taken[operation.name] = taken[operation.name] or claims[operation.name] == 1
    end
    unnamed = clashing
  end
  for i, operation in ipairs(unnamed) do -- their hashes clash too
    local suffix = "_" .. i
    operation.name = operation.name:sub(1, MAX_BYTES - #suffix) .. suffix
  end
end

return M

---The `files` of a message: `{ path }`, or `{ name, media_type, data }` with `data` in base64.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local media_types = require("hippodb_agent.lib.media_types")
local slices = require("hippodb_agent.lib.slices")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")

local M = {}

local SLICE_BYTES = 3 << 16 -- a multiple of 3 and of 4, so that base64 can be cut there
local MAX_FILES, MAX_BYTES, MAX_NAME_BYTES = 20, 24 << 20, 200
local MAX_WORD_BYTES = 64
local ENCLOSED_BYTES = 64 << 10
local LISTS = { "images", "files" }
local FIELDS = { path = "string?", name = "string?", media_type = "string?", data = "string?" }

---@class hippo.AttachedFile
---@field name string
---@field media_type string
---@field bytes string

local function refuse_size() errors.raise("too_large", "chat: a message's files may hold 24 MiB") end

---One copy of many megabytes is long enough for a slice of its own.
---@param parts string[]
---@return string
local function join(parts)
  local whole = text.join(parts)
  if parts[2] then task.sleep(0) end
  return whole
end

---@param value string
---@param convert fun(slice: string, is_last: boolean): string?
---@return string?
local function in_slices(value, convert)
  local parts, pace = {}, slices.pacer()
  for at = 1, #value, SLICE_BYTES do
    if at > 1 then pace() end
    local part = convert(value:sub(at, at + SLICE_BYTES - 1), at + SLICE_BYTES > #value)
    if not part then return nil end
    parts[#parts + 1] = part
  end
  return join(parts)
end

---Encodes while other tasks go on.
---@param bytes string
---@return string
function M.base64(bytes)
  return in_slices(bytes, function(slice) return crypto.base64(slice) end) --[[@as string]]
end

---Decodes while other tasks go on.
---@param data string
---@return string? bytes
function M.unbase64(data)
  return in_slices(
    data,
    function(slice, is_last) return (is_last or slice:sub(-1) ~= "=") and crypto.unbase64(slice) or nil end
  )
end

---@param path string
---@param room integer
---@return string
local function read_file(path, room)
  local info = require("hippodb_agent.core.fs").stat(path) or { type = "file", size = 0 } -- reading will say why
  if info.type ~= "file" then errors.raise("invalid", "chat: files: %s is not a file", path) end
  if info.size > room then refuse_size() end
  local file <close>, problem = io.open(path, "rb")
  if not file then errors.raise(info.size == 0 and "not_found" or "io", "cannot read %s", problem) end
  ---@cast file -?
  local parts, pace = {}, slices.pacer()
  for part in file:lines(SLICE_BYTES) do
    parts[#parts + 1], room = part, room - #part
    if room < 0 then refuse_size() end
    if #part == SLICE_BYTES then pace() end
  end
  return join(parts)
end

---Checks the list, and reads it. Raises.
---@param files table
---@return hippo.AttachedFile[]
function M.read(files)
  if json.kind(files) ~= "array" then errors.raise("invalid", "chat: files: expected a list") end
  if #files > MAX_FILES then errors.raise("too_large", "chat: at most %d files can come with a message", MAX_FILES) end
  local read, room = {}, MAX_BYTES
  for i, file in ipairs(files) do
    local problem = check.fields_problem(file, FIELDS)
      or (file.path == nil) == (file.data == nil) and "expected either a path or data"
    if not problem and file.data and #file.data // 4 * 3 > room + 2 then refuse_size() end
    local bytes = not problem and (file.path and read_file(file.path, room) or M.unbase64(file.data))
    if not bytes then
      errors.raise(
        "invalid",
        "chat: files[%d]: %s",
        i,
        problem or "data: expected base64, without a prefix or line breaks"
      )
    end
    ---@cast bytes string
    local name = (file.name or file.path or ""):match("[^/\\]*$"):gsub("%c", " ")
    name = name:find("%S") and text.cut(name, MAX_NAME_BYTES) or "file-" .. i
    read[i], room = { name = name, media_type = media_types.of(name, file.media_type), bytes = bytes }, room - #bytes
  end
  return read
end

---For a request that leaves this machine: the same files with no paths. Raises.
---@param files table
---@return table[]
function M.inline(files)
  return require("hippodb_agent.lib.tables").map(
    M.read(files),
    function(file) return { name = file.name, media_type = file.media_type, data = M.base64(file.bytes) } end
  )
end

---@type table<table, string>
local checked = setmetatable({}, { __mode = "k" })

---Whether a file's `data` is base64. Other tasks go on meanwhile, and `encoded` then need not decode it again.
---@param file table
---@return boolean
function M.has_base64(file)
  local data = file.data
  checked[file] = type(data) == "string" and M.unbase64(data) and data or nil
  return checked[file] ~= nil
end

---A lone word, such as "Test", is valid base64 too, but what it decodes to is not text.
---@param file table
---@return boolean
local function is_base64(file)
  if checked[file] == file.data and #file.data > MAX_WORD_BYTES then return true end
  local bytes = crypto.unbase64(file.data)
  if not bytes or #file.data > MAX_WORD_BYTES or not file.data:find("^%w+$") then return bytes ~= nil end
  local media_type = media_types.of(tostring(file.name), tostring(file.media_type))
  local is_text = media_type == media_types.UNKNOWN or media_type:find("^text/")
  return not is_text or utf8.len(bytes) ~= nil and not bytes:find("[\0-\8\14-\31]")
end

---A Lua host may give `data` as the bytes themselves, which JSON could not carry.
---@param files any
---@return any files
function M.encoded(files)
  if json.kind(files) ~= "array" then return files end
  return require("hippodb_agent.lib.tables").map(files, function(file)
    if type(file) ~= "table" or type(file.data) ~= "string" or is_base64(file) then return file end
    return require("hippodb_agent.lib.tables").with(file, { data = crypto.base64(file.data) })
  end)
end

---Keeps the large `data` of a message's images and files out of its request's JSON, which is copied several times in
---one step. Each is replaced, in a copy of its list, by its number among the request's enclosures.
---@param args table
---@return string[] enclosures
function M.enclose(args)
  local tables, enclosures = require("hippodb_agent.lib.tables"), {}
  for _, name in ipairs(LISTS) do
    for i, item in ipairs(json.kind(args[name]) == "array" and args[name] or {}) do
      if i <= MAX_FILES and type(item) == "table" and type(item.data) == "string" and #item.data > ENCLOSED_BYTES then
        table.insert(enclosures, item.data)
        args[name] = tables.with(args[name], { [i] = tables.with(item, { data = #enclosures }) })
      end
    end
  end
  return enclosures
end

---@param args table
---@return table[] items the images and files whose `data` is a number
local function numbered(args)
  local items = {}
  for _, name in ipairs(LISTS) do
    for _, item in ipairs(type(args[name]) == "table" and args[name] or {}) do
      if type(item) == "table" and math.type(item.data) == "integer" then items[#items + 1] = item end
    end
  end
  return items
end

---A copy of a request's arguments as JSON would give it, which shares the large `data` of its images and files. Raises.
---@param args table
---@return table
function M.copy_args(args)
  args = require("hippodb_agent.lib.tables").with(args)
  local enclosures = M.enclose(args)
  local copy = json.decode(json.encode(args))
  for _, item in ipairs(numbered(copy)) do
    local number = item.data
    item.data, enclosures[number] = enclosures[number] or number, nil
  end
  return copy
end

---Undoes `enclose`, while other tasks go on. Any other number stays, to be refused as `data`.
---@param args table
---@param request hippo.Request
function M.take_enclosed(args, request)
  local pace = slices.pacer()
  for _, item in ipairs(numbered(args)) do
    item.data = request:take_enclosure(item.data --[[@as integer]]) or item.data
    pace()
  end
end

return M

---Where a masked value came from, and whether an argument takes it back there. A home is five texts joined by tabs: the
---source, the file if the call named one, what the tool's name says that it handles, the field, and "whole" or "part".
local M = {}

local FILE_PARAMETERS =
  { "path", "file_path", "filePath", "filepath", "file", "file_name", "fileName", "filename", "uri" }
local VERBS = " add create edit fetch find get list load lookup open patch put read replace save set show store update "
  .. "upsert view write "

---@class hippo.Traits
---@field home? fun(args: table): string, string? the source of its values, and their file
---@field published? boolean the author made its results public, so their values are kept from the provider only

---@class hippo.Home
---@field source string
---@field file string
---@field subject string

---Names compare by their letters alone, so `dateOfBirth` is `date_of_birth`.
---@param name string
---@return string
function M.field(name) return (name:lower():gsub("[^%l\128-\255]", "")) end

---Agents name a backend as they like, so it goes by its address. Lua tools that have none are one source.
---@param runtime hippo.Runtime
---@param tool hippo.Tool
---@return string
local function source_of(runtime, tool)
  local backends = runtime.role.backends or {}
  local first = next(backends)
  local name = tool.backend
    or not tool.source and (backends.default and "default" or not next(backends, first) and first)
  if name then
    local url = backends[name] and backends[name].url
    return "backend:" .. (type(url) == "string" and require("hippodb_agent.core.crypto").fingerprint(url) or name)
  end
  local part = tool.source == "mcp" and tool.domain or tool.subagent and tool.name or ""
  return ("%s:%s:%s"):format(tool.source or "lua", runtime.role.name, part)
end

---`get_config` and `setConfig` both handle "config".
---@param name string
---@return string
local function subject_of(name)
  local words = name:gsub("(%l)(%u)", "%1_%2"):lower()
  return (words:gsub("%l+", function(word) return VERBS:find(" " .. word .. " ", 1, true) and "" end):gsub("%W", ""))
end

---@type table<hippo.Tool, hippo.Home>
local of_tools = setmetatable({}, { __mode = "k" })

---Where a call reads and writes. Nil for a built-in that is no source, such as memory.
---@param call hippo.Call
---@return hippo.Home?
function M.of(call)
  local tool, args = call.tool, call.args
  if not tool or tool.builtin and not tool.is_granted then return nil end
  local home = of_tools[tool]
  if not home then
    home = { source = source_of(call.turn.runtime, tool), file = "", subject = subject_of(tool.name) }
    of_tools[tool] = home
  end
  local source, file = home.source, nil
  for _, name in ipairs(FILE_PARAMETERS) do
    file = file or type(args[name]) == "string" and args[name]:gsub("^file://", ""):gsub("^%./", "") or nil
  end
  if tool.traits.home then
    source, file = tool.traits.home(args)
  end
  return file and { source = source, file = file:gsub("\t", " "), subject = home.subject } or home
end

---@param home hippo.Home
---@return string origin for a masker
function M.origin(home) return home.source .. "\t" .. home.file .. "\t" .. home.subject end

---Words that leave a field what it was: a `work_email` is an `email`. A `to_email` is a recipient, and is not.
local QUALIFIERS =
  { "home", "work", "primary", "contact", "billing", "shipping", "mailing", "annual", "base", "current" }
local ENDINGS = { "", "number", "no", "address", "value", "line" }

---@type table<string, string>?
local labels

---The label of the values in a field, if that is one of the built-in names.
---@param field string as `M.field` gives it
---@return string?
local function label_of(field)
  if not labels then
    local builtin = require("hippodb_agent.features.gateway.builtin")
    labels = { account = "BANK", accountid = "BANK", fromaccount = "BANK", toaccount = "BANK", zip = "ADDRESS" }
    local function add(phrases, label)
      for _, phrase in ipairs(phrases) do
        labels[M.field(phrase)] = label
      end
    end
    for _, row in ipairs(builtin.sensitive) do
      add(row, row.label)
    end
    for detector, phrases in pairs(builtin.contacts) do
      add(phrases, detector:upper())
    end
  end
  for _, qualifier in ipairs(QUALIFIERS) do
    field = field:gsub("^" .. qualifier, "")
  end
  for _, ending in ipairs(ENDINGS) do
    local label = labels[field:gsub(ending .. "$", "")]
    if label then return label end
  end
end

---@param label string
---@param fields table<string, true>
---@return boolean
local function has_synonym(label, fields)
  for field in pairs(fields) do
    if label_of(field) == label then return true end
  end
  return false
end

---Whether a value with these homes goes back to one of them.
---@param label string
---@param homes string[]
---@param target hippo.Home
---@param fields table<string, true> the names that the place in the arguments goes by
---@param is_part boolean the placeholder stands within a longer text
---@return "file"|"part"|"whole"|nil how it stood there
function M.takes_back(label, homes, target, fields, is_part)
  for _, home in ipairs(homes) do
    local source, file, subject, field, extent = home:match("^([^\t]*)\t([^\t]*)\t([^\t]*)\t(.*)\t(%l+)$")
    if source == target.source then
      local is_same_field = field ~= "" and (fields[M.field(field)] or extent == "whole" and has_synonym(label, fields))
      if file == "" then
        if is_same_field or extent == "part" and is_part and subject == target.subject then return extent end
      elseif file == target.file then
        return "file"
      elseif is_same_field and extent == "whole" and target.file:sub(1, #file + 1) == file .. "/" then
        return extent -- a record of the list at that path
      end
    end
  end
end

---Says where a value may go, for the model.
---@param homes string[]
---@return string?
function M.describe(homes)
  local file, field = (homes[1] or ""):match("^[^\t]*\t([^\t]*)\t[^\t]*\t(.*)\t")
  if not file then return nil end
  if file ~= "" then return "the file that it was read from" end
  return (field ~= "" and ("the field %q of "):format(field) or "") .. "the service that it was read from"
end

return M

---Reads a skill's folder: SKILL.md, which is YAML between two `---` lines and then Markdown, and the files beside it.
local beneath = require("hippodb_agent.core.beneath")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")
local yaml = require("hippodb_agent.lib.yaml")

local M = {}

local MAX_FILE_BYTES, MAX_DESCRIPTION_CHARACTERS, MAX_LISTED_FILES, MAX_DEPTH = 256 << 10, 1024, 100, 4

---@class hippo.Skill
---@field name string that of its folder
---@field folder string with no link in it
---@field description string on one line
---@field body string
---@field asks_for_tools boolean it has `allowed-tools`

---Authors often write a colon in a description without quotes, which YAML forbids and other readers of skills accept.
---@param key string
---@param value string
---@return string? line
local function quote_plain_value(key, value)
  if value:find("^[^\"'|>[{]") and (value:find(": ") or value:find(" #")) then
    return key .. json.encode(text.trim(value))
  end
end

---@param folder string
---@param name string
---@return hippo.Skill? skill, string? problem
function M.skill(folder, name)
  local path = folder .. "/SKILL.md"
  local info = fs.stat(path)
  if not info then return nil, folder .. " has no SKILL.md" end
  if info.size > MAX_FILE_BYTES then return nil, path .. " is over 256 KiB" end
  local source, err = files.read_text(path)
  if not source then return nil, tostring(err) end
  local head, body = (source .. "\n"):match("^%s*%-%-%-[ \t]*(\n.-)\n%-%-%-[ \t]*\n(.*)")
  if not head then return nil, path .. ": it must begin with YAML between two lines of ---" end
  local fields, problem = yaml.decode((head:gsub("(\ndescription: +)([^\n]*)", quote_plain_value)), { name = path })
  if fields == nil then return nil, tostring(problem) end
  local description = json.kind(fields) == "object" and fields.description
  if type(description) ~= "string" or not description:find("%S") then return nil, path .. ": it has no description" end
  if utf8.len(description) > MAX_DESCRIPTION_CHARACTERS then
    return nil, ("%s: the description is over %d characters"):format(path, MAX_DESCRIPTION_CHARACTERS)
  end
  return {
    name = name,
    folder = assert(fs.realpath(folder)),
    description = text.trim((description:gsub("%s+", " "))),
    body = text.trim(body),
    asks_for_tools = fields["allowed-tools"] ~= nil,
  }
end

---The skill's other files, relative to its folder. Hidden files and links are left out, as they cannot be read.
---@param skill hippo.Skill
---@return string[]
function M.list(skill)
  local found = {}
  local function add(prefix, depth)
    for _, name in ipairs(fs.list(skill.folder .. "/" .. prefix) or {}) do
      local path = prefix .. name
      local kind = not name:find("^%.")
        and path ~= "SKILL.md"
        and (fs.stat(skill.folder .. "/" .. path, true) or {}).type
      if #found == MAX_LISTED_FILES then return end
      if kind == "file" then found[#found + 1] = path end
      if kind == "directory" and depth < MAX_DEPTH then add(path .. "/", depth + 1) end
    end
  end
  add("", 1)
  return found
end

---@param skill hippo.Skill
---@param path string relative to the skill's folder
---@return string? text, hippo.Error? err
function M.file(skill, path)
  path = path:gsub("^%./", "")
  if path:find("^/") or path:find("%c") or ("/" .. path):find("/.", 1, true) then
    return nil, errors.new("forbidden", "Only the files in the skill's own folder can be read.")
  end
  local bytes, err = beneath.read(skill.folder, path, MAX_FILE_BYTES)
  if not bytes then return nil, err end
  if utf8.len(bytes) and not bytes:find("\0", 1, true) then return bytes end
  return nil, errors.new("invalid", ("%s is not text; it has %d bytes"):format(path, #bytes))
end

return M

---`ctx.ask`, and reading a user's message as the answer to a question.
local check = require("hippodb_agent.lib.check")
local json = require("hippodb_agent.core.json")
local schema = require("hippodb_agent.lib.schema")
local text = require("hippodb_agent.core.text")

local M = {}

local MAX_QUESTION_BYTES = 16384
local WORDS =
  { yes = true, y = true, ok = true, okay = true, ["true"] = true, no = false, n = false, ["false"] = false }

---@param call hippo.Call?
---@param question string
---@param wanted? table|string a JSON Schema or its shorthand; any text by default
---@return any answer
function M.ask(call, question, wanted)
  check.type("ctx.ask: text", question, "string")
  check.type("ctx.ask: schema", wanted, "table|string?")
  if not question:find("%S") or #question > MAX_QUESTION_BYTES then
    error("ctx.ask: text: expected 1 to 16,384 bytes", 2)
  end
  local is_field = type(wanted) ~= "table" or wanted[1] ~= nil -- as in "integer", or { "string", enum = ... }
  local whole, problem = schema.normalize(is_field and { answer = wanted or "string" } or wanted)
  if not whole then error("ctx.ask: schema: " .. tostring(problem), 2) end
  local spec = { kind = "question", text = question, schema = is_field and whole.properties.answer or whole }
  return require("hippodb_agent.agent.replay").wait(call, spec)
end

---@param wanted table
---@param value any
---@return string? problem
function M.problem(wanted, value)
  local valid, problem = schema.compile(wanted)(value)
  return not valid and tostring(problem) or nil
end

---Whether the answer must be kept off the disk, whatever it looks like.
---@param wanted table?
---@return boolean
function M.is_secret(wanted)
  for _, member in pairs(wanted and wanted.properties or {}) do
    if type(member) == "table" and M.is_secret(member) then return true end
  end
  return wanted ~= nil and (wanted.format == "password" or wanted.writeOnly == true)
end

---What a person may have meant by `typed`, the likeliest first.
---@param wanted table
---@param typed string
---@return any[]
local function readings(wanted, typed)
  local word, all = typed:gsub("[.!]+$", ""):lower(), {}
  for _, choice in ipairs(wanted.enum or {}) do
    if tostring(choice):lower() == word then all[#all + 1] = choice end
  end
  all[#all + 1] = typed
  all[#all + 1] = WORDS[word]
  all[#all + 1] = json.decode(typed) or json.decode(word)
  local names = type(wanted.properties) == "table" and json.keys(wanted.properties) or {}
  local only = not names[2] and names[1] or wanted.required and not wanted.required[2] and wanted.required[1]
  for _, value in ipairs(only and readings(wanted.properties[only] or {}, typed) or {}) do
    all[#all + 1] = { [only] = value }
  end
  return all
end

---@param wanted table
---@param typed string
---@return any value nil if the text does not fit the schema
function M.read(wanted, typed)
  local validate = schema.compile(wanted)
  for _, value in ipairs(typed:find("%S") and readings(wanted, text.trim(typed)) or {}) do
    if value ~= json.null and validate(value) then return value end
  end
end

return M

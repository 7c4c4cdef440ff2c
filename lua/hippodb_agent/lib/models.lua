---hippo.add_model: a model or an embedder that a Lua host supplies to all of its agents.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.models")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---Each field is optional. `text` follows what was streamed.
---@class hippo.HostReply
---@field text? string
---@field calls? { name: string, args: table? }[]
---@field usage? { input: integer, output: integer }

---@alias hippo.HostStream fun(text: string, kind?: "thinking")

---Give one of the two functions. It may wait, is cancelled with the turn, and fails with `nil, err`.
---@class hippo.HostModel
---@field name string settings call it host/NAME
---@field context_tokens? integer 8,192 by default
---@field complete? fun(ask: table, stream: hippo.HostStream): hippo.HostReply|string|nil, any
---@field embed? fun(texts: string[], kind: "document"|"query"): number[][]?, any

local FIELDS = { name = "string", context_tokens = "integer?", complete = "function?", embed = "function?" }
local REPLY_FIELDS = { text = "string?", calls = "table?", usage = "table?" }

---@param model hippo.HostModel
---@param answer hippo.ModelAnswer
---@param ask table
---@return string result
local function run(model, answer, ask)
  local reply, err
  if model.embed then
    reply, err = model.embed(ask.texts, ask.kind)
  else
    reply, err = model.complete(ask, function(text, kind) answer:text(text, kind == "thinking") end)
  end
  if reply == nil and err ~= nil then error(errors.from(err, "error")) end
  if model.embed then return json.encode(reply) end
  if type(reply) ~= "table" then reply = { text = reply } end
  check.fields("the model's reply", reply, REPLY_FIELDS)
  for _, call in ipairs(reply.calls or {}) do
    answer:call(call.name, json.encode(call.args or {}))
  end
  if reply.usage then answer:usage(reply.usage.input or 0, reply.usage.output or 0) end
  return reply.text or ""
end

---A later model of the same name takes the place of an earlier one.
---@param model hippo.HostModel
function M.add(model)
  check.type("model", model, "table")
  check.fields("hippo.add_model", model, FIELDS)
  if (model.complete == nil) == (model.embed == nil) then
    error("hippo.add_model: give either `complete` or `embed`", 2)
  end
  if not model.name:find("^%S+$") then error("hippo.add_model: name: expected a word without spaces", 2) end
  if (model.context_tokens or 1) < 1 then error("hippo.add_model: context_tokens: expected at least 1", 2) end
  local definition = json.encode({ embeds = model.embed ~= nil, context = model.context_tokens })
  core.add(model.name, definition, function(started, ask)
    local answer <close> = started
    local ran, result = pcall(run, model, answer, json.decode(ask))
    if ran then return answer:finish(result) end
    local err = errors.from(result)
    answer:finish(err.message, err.code)
  end)
end

return M

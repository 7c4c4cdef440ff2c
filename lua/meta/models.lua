---@meta hippodb_agent.core.models

---The side of a call that a model in Lua answers through. Closing it unfinished fails the call.
---@class hippo.ModelAnswer
local Answer = {}

---@param text string
---@param is_thinking? boolean
function Answer:text(text, is_thinking) end

---@param tool string
---@param arguments string JSON
function Answer:call(tool, arguments) end

---@param input integer
---@param output integer
function Answer:usage(input, output) end

---@param text string the rest of the reply, or with a code the message of a failure
---@param code? string
function Answer:finish(text, code) end

local models = {}

---@param name string
---@return hippo.HostFunction? model the one that was added last under that name
function models.find(name) end

---@return hippo.HostFunction[] models in the order in which they were added
function models.list() end

---@param id integer
---@param ask string JSON
---@param context string JSON
---@return hippo.HostCall
function models.call(id, ask, context) end

---Adds a model to the engine, until this state closes.
---@param name string
---@param definition string JSON
---@param answer fun(answer: hippo.ModelAnswer, ask: string) runs as a task, which is cancelled with the call
function models.add(name, definition, answer) end

return models

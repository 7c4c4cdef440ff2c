---Tells a chat front end's own requests, for a title, tags or follow-ups, from its users' messages. Such a request
---quotes the chat, so as an ordinary turn it could run that chat's tools again, and would be remembered.
local M = {}

local MODEL_SUFFIX = ":task"

---Open WebUI puts this before a user's own question when it adds documents.
local WITH_DOCUMENTS = "^%s*### Task:%s*Respond to the user query"

---Whether a message is one of the prompts that Open WebUI and LibreChat come with.
---@param text string
---@param ask table
---@return boolean
local function is_default_prompt(text, ask)
  local found = text:find("^%s*Provide a concise, 5%-word%-or%-less title")
    or text:find("^%s*Analyze this conversation") and (ask.response_format or ask.tools or text:find("concise title"))
    or ask.stream ~= true and text:find("^%s*### Task:") and not text:find(WITH_DOCUMENTS)
    or ask.stream ~= true and text:find("^%s*Your task is to reflect the speaker's likely facial expression")
  return found and true or false
end

---@param model string
---@return string agent its name
function M.agent_of(model) return (model:gsub(MODEL_SUFFIX .. "$", "")) end

---@param ask table
---@param headers table<string, string>
---@param said hippo.Transcript
---@return boolean
function M.is_asked(ask, headers, said)
  local task = headers["x-task"] or headers["x-openwebui-task"] or ""
  if task ~= "" and task ~= "{{TASK}}" or M.agent_of(ask.model) ~= ask.model then return true end
  return not said.history and is_default_prompt(said.text, ask)
end

return M

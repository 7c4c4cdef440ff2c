-- An agent on disk for the specs of erasing, and ways to see what is left of a text.
local hippo = require("hippodb_agent")
local rig = require("support.memory")

local M = { close_all = rig.close_all }

local Desk = {}
Desk.__index = Desk

-- Its tool `refund` has an effect, and `wire` needs approval.
function M.open(settings, role)
  settings = settings and settings.data_dir and settings or rig.on_disk(settings)
  local desk = setmetatable({ settings = settings, dir = settings.data_dir, refunds = 0 }, Desk)
  local function refund()
    desk.refunds = desk.refunds + 1
    return "refunded"
  end
  role = role or {}
  role.tools = role.tools or {}
  table.insert(role.tools, hippo.tool({ name = "refund", run = refund }))
  table.insert(role.tools, hippo.tool({ name = "wire", approval = true, run = refund }))
  desk.agent = rig.agent(settings, role)
  return desk
end

-- An agent that may reach the network, as one opened for a test may not. Its model always says "Noted."
function M.connect(settings)
  local provider = rig.own(require("support.provider").start(function() return "Noted." end))
  local options = { settings = provider:settings(nil, settings), use_environment = false }
  local agent = rig.own(hippo.open(hippo.agent({ name = "shop" }), options))
  agent.steps = {}
  return setmetatable({ agent = agent, provider = provider, dir = settings.data_dir }, Desk)
end

function M.remember(label, attribute, value)
  return { call = "memory_remember", args = { label = label, facts = { { attribute = attribute, value = value } } } }
end

-- `where` is one of ann's conversations, or the options of the turn. The model plays the steps that follow.
function Desk:say(where, text, ...)
  table.move({ ... }, 1, select("#", ...), 1, self.agent.steps)
  local options = type(where) == "table" and where or { conversation = where }
  options.user = options.user or "ann"
  return self.agent:chat(text, options)
end

function Desk:erase(what)
  what.user = what.user or not what.shared and "ann" or nil
  return assert(self.agent:erase(what)).erased
end

-- What the user, or another role, has said in a conversation.
function Desk:said(conversation, role, user)
  local texts = {}
  for _, message in ipairs(assert(self.agent:history({ user = user or "ann", conversation = conversation }))) do
    if message.role == (role or "user") and message.text ~= "" then texts[#texts + 1] = message.text end
  end
  return texts
end

function Desk:listed(options)
  options = options or {}
  options.user = options.user or "ann"
  return require("support.agents").pluck(assert(self.agent:request("conversations", options)), "conversation")
end

function Desk:memory() return assert(self.agent:request("memory_export", { user = "ann" })).text end

-- All that the model reads when this is asked.
function Desk:request_for(conversation, text)
  local turn = self:say(conversation, text)
  assert(turn.status == "completed", turn.error and turn.error.message)
  return rig.text_of(self.agent.asks[#self.agent.asks])
end

function Desk:files_with(text)
  self.agent:request("memory_export", { user = "ann" }) -- which waits for the exchanges that are being logged
  return rig.files_holding(self.dir, text)
end

return M

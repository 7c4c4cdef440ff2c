---What features declare about the slots that they keep in a conversation, so that erasing and rewinding can treat them
---without knowing their format.
local check = require("hippodb_agent.lib.check")

local M = {}

---The slots of the conversation that is being changed. Setting nil deletes one.
---@class hippo.SlotStore
---@field get fun(self: hippo.SlotStore, name: string): any
---@field set fun(self: hippo.SlotStore, name: string, value: any)

---@class hippo.Cut
---@field holds fun(text: string): boolean whether the text holds something that is being erased
---@field remains fun(stand_in: string): boolean whether one such as <EMAIL_1> is still in the conversation

---`holds` is one of:
---"nothing": no user content, so it stays as long as its conversation;
---"content": it goes if it holds an erased text, or with the turn that last wrote it;
---"derived": it restates turns or memory, and goes whenever anything is taken out of its conversation.
---@class hippo.SlotKind
---@field holds "nothing"|"content"|"derived"
---@field erase? fun(store: hippo.SlotStore, cut: hippo.Cut) edits the slots, in place of the rule of `holds`
---@field stand_ins? fun(store: hippo.SlotStore): table<string, string> values, by what turns hold in their place
---@field forks? boolean false if a fork must not get a copy

local FIELDS = { holds = "string", erase = "function?", stand_ins = "function?", forks = "boolean?" }
local HOLDS = { nothing = true, content = true, derived = true }
local UNDECLARED = { holds = "content" }

---@type table<string, hippo.SlotKind>
local CORE = {
  requests = { holds = "nothing", forks = false },
  transcript = { holds = "nothing", forks = false },
  -- A failed turn's links to memory are not followed, so every erasure that reaches its conversation removes it.
  failed_turn = { holds = "derived", forks = false, erase = function(store) store:set("failed_turn", nil) end },
  forked = { holds = "nothing" },
  approval = { holds = "content", forks = false },
  outcome = { holds = "content", forks = false },
  system = { holds = "derived" },
  summary = { holds = "derived" },
}

---@param runtime hippo.Runtime
---@param name string
---@param kind hippo.SlotKind
function M.declare(runtime, name, kind)
  check.fields("slot", kind, FIELDS)
  if not HOLDS[kind.holds] then error('slot: holds: expected "nothing", "content" or "derived"', 3) end
  runtime:state(M)[name] = kind
end

---The declaration that covers a slot. Declaring `name` also covers `name.*` and `name:*`, while declaring `name.`
---covers only `name.*`.
---@param runtime hippo.Runtime
---@param name string
---@return hippo.SlotKind
function M.kind_of(runtime, name)
  local declared, stem, separator = runtime:state(M), name:match("^([^.:]*)(.?)")
  return declared[name] or declared[stem .. separator] or declared[stem] or CORE[stem] or UNDECLARED
end

---Whether a slot's JSON has a string among its values. One that has none, such as a counter, outlasts its turn.
---@param body string
---@return boolean
function M.has_text(body) return body:find('"%s*[,%]}]') ~= nil or body:find('"$') ~= nil end

return M

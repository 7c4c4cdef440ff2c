---What features declare about the slots that they keep in a conversation, so that erasing and rewinding can treat them
---without knowing their format.
local check = require("hippodb_agent.lib.check")

local M = {}

---What a slot's `erase` may ask about the conversation that is being changed.
---@class hippo.Cut
---@field holds fun(text: string): boolean whether the text holds something that is being erased
---@field remains fun(text: string): boolean whether the text still stands in a turn that stays

---`holds` is one of:
---"nothing": no user content, so it stays as long as its conversation;
---"content": it goes if it holds an erased text, or with the turn that last wrote it;
---"derived": it restates turns or memory, and goes whenever anything is taken out of its conversation.
---@class hippo.SlotKind
---@field holds "nothing"|"content"|"derived"
---@field erase? fun(value: any, cut: hippo.Cut): any gives the value to keep, or nil, in place of the rule of `holds`
---@field stand_ins? fun(value: any, holds: fun(text: string): boolean): string[] what turns say in place of such texts
---@field forks? boolean false if a fork must not get a copy

local FIELDS = { holds = "string", erase = "function?", stand_ins = "function?", forks = "boolean?" }
local HOLDS = { nothing = true, content = true, derived = true }
local UNDECLARED = { holds = "content" }

---@type table<string, hippo.SlotKind>
local CORE =
  { requests = { holds = "nothing" }, system = { holds = "derived" }, approval = { holds = "content", forks = false } }

---@param runtime hippo.Runtime
---@param name string
---@param kind hippo.SlotKind
function M.declare(runtime, name, kind)
  check.fields("slot", kind, FIELDS)
  if not HOLDS[kind.holds] then error('slot: holds: expected "nothing", "content" or "derived"', 3) end
  runtime:state(M)[name] = kind
end

---A declaration of `name` also covers the slots `name.*` and `name:*`, and one of `name.` only the first of those.
---@param runtime hippo.Runtime
---@param name string
---@return hippo.SlotKind
function M.kind_of(runtime, name)
  local declared, stem, separator = runtime:state(M), name:match("^([^.:]*)(.?)")
  return declared[name] or declared[stem .. separator] or declared[stem] or CORE[stem] or UNDECLARED
end

return M

---An author's hooks, as phases and pipeline steps. A hook that raises, or answers nonsense, blocks what it guards.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local context = require("hippodb_agent.agent.turn.context")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local REJECT = "string|boolean?"

---What each kind of hook may return.
local VERDICTS = {
  turn_start = { reject = REJECT, text = "string?", context = "string?" },
  before_model = { reject = REJECT },
  before_tool = { reject = REJECT, args = "table?", result = "any?", approval = "string|boolean?" },
  after_tool = { reject = REJECT, result = "any?" },
  turn_end = { reject = REJECT, text = "string?" },
}

---@param hook hippo.Hook
---@param turn hippo.Turn
---@param subject table
---@param call? hippo.Call
---@return table verdict with `reject` as text
local function consult(hook, turn, subject, call)
  -- A cancel does not interrupt `after_tool` and `turn_end` hooks, since they guard results that exist already.
  local limits = { timeout_ms = hook.timeout_ms, atomic = hook.on == "after_tool" or hook.on == "turn_end" }
  local ran, verdict, err = turn:guarded(limits, hook.run, subject, call and call:context() or context.new(turn))
  local problem = not ran and verdict.message
    or verdict == nil and err ~= nil and errors.from(err).message
    or verdict ~= nil and check.fields_problem(verdict, VERDICTS[hook.on])
  if problem then errors.raise("hook_failed", "the hook %q failed: %s", hook.name, problem) end
  verdict = verdict or {}
  if verdict.reject == true then return { reject = ("The hook %q refused this."):format(hook.name) } end
  return verdict
end

---@param hook hippo.Hook
---@param call hippo.Call
---@return boolean
local function applies(hook, call) return not hook.tools or catalogue.matches(call.name, hook.tools) end

---@param hook hippo.Hook
---@param call hippo.Call
---@param args table
---@return table verdict
local function consult_before(hook, call, args)
  local subject = { id = call.id, name = call.name, args = args, source = call.source, effect = call.tool.effect }
  local verdict = consult(hook, call.turn, subject, call)
  if verdict.reject then call:fail("rejected", verdict.reject) end
  if verdict.approval then call:ask(verdict.approval ~= true and verdict.approval or nil) end
  return verdict.args and verdict or { args = subject.args, result = verdict.result }
end

---@type table<string, fun(runtime: hippo.Runtime, hook: hippo.Hook)>
local ATTACH = {}

function ATTACH.turn_start(runtime, hook)
  local function admit(turn)
    if turn.status then return end
    local verdict = consult(hook, turn, { text = turn.text, turn_id = turn.id })
    if verdict.reject then return turn:halt("failed", errors.new("rejected", verdict.reject)) end
    if verdict.text then turn.text = turn:mask(verdict.text) end
    if verdict.context then turn:add_context(verdict.context) end
  end
  runtime:on("admit", admit)
  runtime:on("steer", admit)
end

function ATTACH.before_model(runtime, hook)
  runtime:on("before_round", function(turn, ask)
    if turn.status then return end
    -- A copy, since stored messages must not change.
    local subject = json.decode(json.encode({ system = ask.system, messages = ask.messages, usage = turn.usage }))
    subject.round, subject.tools, subject.model = turn.round + 1, json.keys(turn:offered()), ask.model
    local verdict = consult(hook, turn, subject)
    if verdict.reject then turn:halt("failed", errors.new("rejected", verdict.reject)) end
  end)
end

function ATTACH.before_tool(runtime, hook)
  runtime:step("rewrite", function(call)
    if not applies(hook, call) then return end
    local verdict = consult_before(hook, call, call.args)
    if not call.settled and verdict.result ~= nil then call:answer(verdict.result) end
    call.args, call:state(hook).passed = verdict.args, json.encode(verdict.args)
  end)
  -- If a later hook or rule has changed the arguments that this hook passed, ask it again about the final ones.
  runtime:step("gate", function(call)
    local passed = call:state(hook).passed
    local final = passed and json.encode(call.args)
    if final ~= passed then consult_before(hook, call, json.decode(final)) end
  end)
end

function ATTACH.after_tool(runtime, hook)
  runtime:step("after", function(call, turn)
    if not applies(hook, call) then return end
    local subject = { id = call.id, name = call.name, args = call.args, result = call.result, error = call.error }
    local verdict = consult(hook, turn, subject, call)
    if verdict.reject then
      call:fail("rejected", "The tool ran, but its result was withheld: " .. verdict.reject)
    elseif verdict.result ~= nil then
      call:answer(verdict.result)
    end
  end)
end

function ATTACH.turn_end(runtime, hook)
  require("hippodb_agent.features.held_replies").setup(runtime)
  runtime:on("finish", function(turn)
    local subject = json.decode(json.encode(turn.result))
    subject.error = turn.error
    local verdict = consult(hook, turn, subject)
    if verdict.reject then error(errors.new("rejected", verdict.reject)) end
    local result = turn.result --[[@as hippo.TurnResult]]
    if not verdict.text or verdict.text == result.text then return end
    if result.output ~= nil then
      result.output = json.decode(verdict.text)
      if result.output == nil then
        errors.raise("hook_failed", "the hook %q failed: with an `output`, its text must be JSON", hook.name)
      end
    end
    result.text, turn.texts, turn.replaced = verdict.text, { turn:mask(verdict.text) }, true
  end)
end

---@param runtime hippo.Runtime
---@param hook hippo.Hook
function M.attach(runtime, hook) ATTACH[hook.on](runtime, hook) end

return M

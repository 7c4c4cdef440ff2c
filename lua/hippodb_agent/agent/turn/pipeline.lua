---The one pipeline that every call passes through, whatever the tool's source and whoever calls it.
local ambient = require("hippodb_agent.lib.ambient")
local check = require("hippodb_agent.lib.check")
local context = require("hippodb_agent.agent.turn.context")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local schema = require("hippodb_agent.lib.schema")
local slices = require("hippodb_agent.lib.slices")
local state_of = require("hippodb_agent.agent.state")
local text = require("hippodb_agent.core.text")

local M = {}

local BEFORE = { "scope", "reveal", "validate", "rewrite", "revalidate", "gate", "approval" }
local NEEDS_APPROVAL = "This call needs a person's approval."

---@class hippo.Call
---@field turn hippo.Turn
---@field id string
---@field name string
---@field source string who asks: "model", "host" or "code"
---@field arguments string as the caller wrote them
---@field tool hippo.Tool from `reveal` on; still nil at `gateway` if there is no such tool
---@field args table from `reveal` on; steps may change or replace it
---@field needs_approval? string why
---@field ran? boolean the tool was started
---@field outcome? "unknown" it failed in a way that does not say whether it took effect
---@field settled? boolean there is a result or an error
---@field result? any
---@field error? hippo.Error
---@field files? { file: hippo.Media, mark: string, is_shown: boolean? }[] those of the result, which holds their marks
---@field text string at `gateway`: what the model will read, for steps to replace
---@field is_json boolean whether `text` is JSON
---@field is_error boolean
---@field private ctx? hippo.Context
---@field approved_by? string who approved it; empty if they gave no name
---@field job? hippo.Task while the tool runs
---@field paused? hippo.PausedCall what is stored of it, if it has waited
---@field replay_error? hippo.Error why its run was ended for good
---@field is_pausing? boolean its run was ended so that it can wait
---@field private states table<table, table>
local Call = {}
Call.__index = Call

---@param turn hippo.Turn
---@param request hippo.ToolCall
---@param source string
---@return hippo.Call
function M.new(turn, request, source)
  local call = { turn = turn, id = request.id, name = request.name, arguments = request.arguments, source = source }
  call.states = {}
  setmetatable(call, Call)
  if request.cut then
    call:fail("cut_off", "The output limit cut this call off, so it was not run. Send it again, with less in it.")
  elseif request.malformed then
    call:fail(
      "invalid_arguments",
      ("The arguments were not a JSON object (%s), so nothing was run."):format(request.malformed)
    )
  end
  return call
end

---A table that is private to `owner`, a feature or one of its modules, for this call.
---@type fun(self: hippo.Call, owner: table): table
Call.state = state_of

---Settles the call with an error. The model reads `{"error": message}`, with `fields` beside it.
---@param code string
---@param message string
---@param fields? table
function Call:fail(code, message, fields)
  self.settled, self.error, self.result = true, errors.new(code, message), { error = message }
  for name, value in pairs(fields or {}) do
    self.result[name] = value
  end
end

---Settles the call with a result, in place of any that it had.
---@param result any
function Call:answer(result)
  self.settled, self.error, self.result = true, nil, result
end

---Asks for a person's approval, once the remaining checks have passed.
---@param reason? string
function Call:ask(reason) self.needs_approval = self.needs_approval or reason or NEEDS_APPROVAL end

---From a running tool: ends its run and makes the call wait. The tool runs again from its start once the host has
---answered, and this then gives the answer.
---@param spec hippo.WaitSpec
---@return any answer
function Call:wait(spec) return require("hippodb_agent.agent.replay").wait(self, spec) end

---@return hippo.Context
function Call:context()
  self.ctx = self.ctx or context.new(self.turn, self)
  return self.ctx
end

---@param call hippo.Call
---@param turn hippo.Turn
local function find_tool(call, turn)
  local tool = turn.runtime.tools[call.name]
  if not tool or not turn:in_scope(tool) then
    local offered = {}
    for _, other in ipairs(turn:tools_in_scope()) do
      offered[other.name] = true
    end
    local name = text.cut(call.name, 128)
    local hint = check.suggest(name, offered)
    if hint == "" and call.source == "model" then hint = ". If the task needs no tool, do it yourself and answer." end
    return call:fail("unknown_tool", ("There is no tool named %q%s"):format(name, hint))
  end
  call.tool, call.args = tool, json.decode(call.arguments)
  if call.source == "model" then schema.decode_nested(tool.parameters, call.args) end
  schema.drop_nulls(tool.parameters, call.args)
end

---@type table<hippo.Tool, hippo.Validator>
local validators = setmetatable({}, { __mode = "k" })

---@param call hippo.Call
local function validate(call)
  local tool = call.tool
  validators[tool] = validators[tool] or schema.compile(tool.parameters)
  local valid, problem = validators[tool](call.args)
  if not valid then call:fail("invalid_arguments", ("Invalid arguments, so nothing was run: %s"):format(problem)) end
end

---@param call hippo.Call
---@param turn hippo.Turn
local function ask_if_declared(call, turn)
  local verdict = call.tool.approval
  if type(verdict) == "function" then
    local ran, err
    ran, verdict, err = turn:guarded(call.tool, verdict, json.decode(json.encode(call.args)), call:context())
    if not ran then error(verdict, 0) end
    if not verdict and err ~= nil then error(err, 0) end
  end
  if verdict then call:ask(type(verdict) == "string" and verdict or nil) end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:step("scope", find_tool)
  runtime:step("validate", validate)
  runtime:step("revalidate", function(call)
    if runtime.steps.rewrite[1] then validate(call) end
  end)
  runtime:step("approval", ask_if_declared)
end

---@param call hippo.Call
local function run_checks(call)
  local turn = call.turn
  for _, stage in ipairs(BEFORE) do
    for _, step in ipairs(turn.runtime.steps[stage]) do
      if call.settled then return end
      step(call, turn)
    end
  end
end

---Takes the call up to the point of running. Afterwards it is settled, or needs approval, or is clear to run.
---@param call hippo.Call
function M.check(call)
  local ran, problem = pcall(run_checks, call)
  if not ran then call:fail("blocked", "A check failed, so nothing was run: " .. errors.from(problem).message) end
end

---@param call hippo.Call
---@param err hippo.Error
---@param interrupted boolean
local function fail_run(call, err, interrupted)
  local message = err.message
  if interrupted then
    message = err.code == "cancelled" and "The call was cancelled while it ran."
      or ("The tool was ended: %s."):format(message)
    if call.tool.effect ~= "read" then
      message = message .. " Its outcome is unknown: it may have taken effect, so check before repeating it."
    end
  end
  call.outcome = call.tool.effect ~= "read" and (interrupted or err.sent) and "unknown" or nil
  call:fail(err.code, message)
  if err.code == "fabric_not_found" then call.turn:halt("failed", err) end
end

---@param call hippo.Call
local function run_after(call)
  for _, step in ipairs(call.turn.runtime.steps.after) do
    step(call, call.turn)
  end
end

---Runs a call that passed its checks, and then the `after` steps, which see failures too.
---@param call hippo.Call
function M.run(call)
  local tool = call.tool
  call.ran = true
  local run = call.paused and require("hippodb_agent.agent.replay").run_again or tool.run
  call.job = ambient.spawn_for(call.turn.settings, run, call.args, call:context(), call)
  local finished, result, err = call.turn:guard(tool, call.job)
  call.job = nil
  if call.is_pausing then return end
  if call.replay_error then
    fail_run(call, call.replay_error, false)
  elseif not finished then
    fail_run(call, result, result.code == "timeout" and not result.sent or result.code == "cancelled")
  elseif not result and err ~= nil then
    fail_run(call, errors.from(err, "tool_error"), false)
  else
    call:answer(result == nil and { ok = true } or result)
  end
  local ran, problem = pcall(run_after, call)
  if not ran then
    call:fail("blocked", "The tool ran, but its result was withheld: " .. errors.from(problem).message)
  end
end

---@param call hippo.Call
local function encode(call)
  local result = call.result
  call.is_json = type(result) ~= "string"
  local encoded, outcome = pcall(call.is_json and slices.encode or text.repair, result)
  if not encoded then
    call:fail("tool_error", "The tool ran, but its result was withheld: " .. errors.from(outcome).message)
    return encode(call)
  end
  call.text = outcome
  local flag = type(result) == "table" and rawget(result, "error")
  call.is_error = call.error ~= nil or flag and flag ~= json.null or false
end

---@param call hippo.Call
local function pass_gateway(call)
  for _, step in ipairs(call.turn.runtime.steps.gateway) do
    step(call, call.turn)
  end
end

---The files of a finished call. A file is left out if a hook has removed its note from the result's text.
---@param call hippo.Call
---@param only_shown? boolean only those that a model is to be given
---@return hippo.Media[]?
function M.files(call, only_shown)
  local files = {}
  for _, each in ipairs(call.files) do
    if (each.is_shown or not only_shown) and call.text:find(each.mark, 1, true) then files[#files + 1] = each.file end
  end
  return not call.error and files[1] and files or nil
end

---Turns a settled call's result into the text that may leave the pipeline.
---@param call hippo.Call
function M.finish(call)
  encode(call)
  local passed, failure = pcall(pass_gateway, call)
  if passed then return end
  -- The failure may quote the result, so only its code goes on.
  call:fail(
    "blocked",
    ("The result was withheld because it could not be masked (%s)."):format(errors.from(failure).code)
  )
  encode(call)
end

---Runs a call for someone who cannot wait for an approval, outside the transcript.
---@param turn hippo.Turn
---@param name string
---@param args table
---@param source string
---@return any result as the model would see it
---@return hippo.Error? err
function M.call(turn, name, args, source)
  turn.side_calls = (turn.side_calls or 0) + 1
  local malformed = json.kind(args) ~= "object" and "got " .. (json.kind(args) or type(args)) or nil
  local id = ("%s_%d"):format(source, turn.side_calls)
  local call = M.new(turn, { id = id, name = name, arguments = json.encode(args), malformed = malformed }, source)
  M.check(call)
  if not call.settled and call.needs_approval then
    call:fail("approval_required", "Nothing was run, since no approval can be awaited here: " .. call.needs_approval)
  end
  if not call.settled and turn:ended() then call:fail("cancelled", "Nothing was run, since the turn has ended.") end
  if not call.settled then M.run(call) end
  M.finish(call)
  turn:log(
    "INFO",
    "CALL tool=%s source=%s error=%s",
    call.tool and name or "?",
    source,
    call.error and call.error.code or "-"
  )
  local result = call.text ---@type any
  local files = call.files and source == "host" and M.files(call)
  local is_passed_on = source == "host" and not (files or call.error) -- as JSON, so it need not be decoded
  if call.is_json then result = is_passed_on and json.raw(call.text) or json.decode(call.text) end
  if files then
    result = require("hippodb_agent.lib.content").content({ result })
    for _, file in ipairs(files) do
      table.insert(result.hippo_content, { file = file })
    end
  end
  if not call.error then return result end
  return nil,
    errors.new(
      call.error.code,
      type(result) == "table" and tostring(result.error) or call.text,
      { outcome = call.outcome }
    )
end

return M

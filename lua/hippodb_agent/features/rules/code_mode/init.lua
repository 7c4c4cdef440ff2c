---Code mode: one tool in which the model writes Lua that calls the other tools. The script runs in a sandbox and sees
---only masked values, and each of its calls passes through the whole pipeline.
local json = require("hippodb_agent.core.json")
local sandbox = require("hippodb_agent.core.sandbox")
local task = require("hippodb_agent.core.task")

local M = {}

local NAME = "run_code"
local DESCRIPTION = "Run a Lua 5.4 script, to combine many tool calls or to work on large results. "
  .. "`tools.NAME{ parameter = value }` calls another tool and gives its result, or raises its error (see pcall). "
  .. "`return` a value, or `print`. There are string, table, math, utf8, json.encode and json.decode; null fields "
  .. "are nil, and `array()` is an empty list. There is no I/O, clock or setmetatable. A call that needs a person's "
  .. "approval fails here, so make that one directly."

---@param turn hippo.Turn
---@param parent hippo.Call
---@param name string
---@param arguments string
---@return boolean ok, string text
local function call_tool(turn, parent, name, arguments)
  if name == NAME then return false, NAME .. " cannot call itself" end
  local result, err = turn:call(name, json.decode(arguments), "code")
  local known = turn.runtime.tools[name] and name or nil
  turn:emit({ type = "code_call", tool = known, call_id = parent.id, is_error = err ~= nil, round = turn.round })
  if err then return false, name .. ": " .. err.message end
  return true, json.encode(result)
end

---@param args { code: string }
---@param call hippo.Call
---@return table
local function run(args, _, call)
  local turn, made, count = call.turn, {}, 0
  local box <close> = sandbox.new(require("hippodb_agent.features.rules.code").limits(turn.settings))
  local state, text, name = box:start(args.code, { tools = true })
  while state == "call" and name do
    task.sleep(0) -- lets other conversations run
    count = count + 1
    if turn:ended() then
      state, text = "limit", "the turn ended"
    elseif count > turn.settings.code_mode_max_calls then
      state, text = "limit", ("the script may make only %d calls"):format(count - 1)
    else
      local ok, answer = call_tool(turn, call, name, text)
      if ok then made[name] = (made[name] or 0) + 1 end
      state, text, name = box:resume(ok, answer)
    end
  end
  local output = box:output()
  local answer = { output = output ~= "" and output or nil }
  if state == "done" then
    answer.result = json.raw(text)
  else
    answer.error, answer.calls_already_made = text, next(made) and made -- so that none is repeated blindly
  end
  return answer
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:add_tool({
    name = NAME,
    description = DESCRIPTION,
    builtin = true,
    always_on = true,
    traits = { sees_masked = true, runs_scripts = true },
    parameters = { type = "object", required = { "code" }, properties = { code = { type = "string" } } },
    run = run,
  })
end

return M

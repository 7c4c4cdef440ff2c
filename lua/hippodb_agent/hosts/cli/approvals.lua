---hippo approvals AGENT [list | approve ID | deny ID | answer ID TEXT]
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:argument("verb", "What to do.", "list"):choices({ "list", "approve", "deny", "answer" })
  parser:argument("id", "The approval to decide, or the question to answer."):args("?")
  parser:argument("text", "The answer."):args("?")
  parser:option("--user", "List only this user's.")
  parser:option("--by", "Who decides, for the log. By default $USER."):argname("<name>")
  parser:option("--reason", "Why it is denied. The model is told."):argname("<text>")
  parser:option("--data", "The host's values for the rest of the turn, as a JSON object."):argname("<json>")
  parser:flag("--json", "Write a line of JSON for each approval, or for the turn.")
end

---@param wait hippo.Wait
local function show(wait)
  local who = wait.user and "user " .. wait.user .. ", " or ""
  local lines = {
    ("%s  %s %s"):format(wait.id, wait.tool, wait.args and hippo.json.encode(wait.args) or "asks"),
    wait.reason or require("hippodb_agent.hosts.views").prompt(wait),
    ("%sconversation %s, until %s"):format(who, wait.conversation, wait.expires_at),
  }
  for _, message in ipairs(wait.since or {}) do
    lines[#lines + 1] = ("since then, the %s: %s"):format(message.role, message.text)
  end
  print(display.printable((table.concat(lines, "\n"):gsub("\n", "\n    "))))
end

---@param agent hippo.Agent
---@param args table
local function list(agent, args)
  local approvals = assert(agent:waiting({ user = args.user }))
  for _, approval in ipairs(approvals) do
    if args.json then
      print(hippo.json.encode(approval))
    else
      show(approval)
    end
  end
  if not approvals[1] and not args.json then display.note("No call is waiting.") end
end

---@param agent hippo.Agent
---@param args table
---@return integer? exit_code, any err
local function decide(agent, args)
  local data, err = hippo.json.decode(args.data or "{}")
  if hippo.json.kind(data) ~= "object" then return nil, "--data: " .. (err or "expected a JSON object") end
  local view = not args.json and display.new()
  local request =
    { id = args.id, by = args.by or os.getenv("USER"), data = data, on_event = view and view.on_event or nil }
  if args.verb == "answer" then
    request.text = args.text
  else
    request.approve, request.reason = args.verb == "approve", args.reason
  end
  local turn, failure = agent:request(args.verb == "answer" and "answer" or "decide", request)
  if not turn then return nil, failure end
  turn.error = turn.error and require("hippodb_agent.lib.errors").from(turn.error)
  if view then
    view.finish(turn)
  else
    print(hippo.json.encode(turn))
  end
  if view and turn.status == "waiting" then
    display.note("The turn still waits for:")
    for _, approval in ipairs(turn.waiting) do
      show(approval)
    end
  end
  return (turn.status == "completed" or turn.status == "waiting") and 0 or 1
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  if (args.verb == "list") ~= (args.id == nil) or (args.verb == "answer") ~= (args.text ~= nil) then
    return nil, "give list, approve ID, deny ID or answer ID TEXT"
  end
  local agent <close> = hippo.open(args.agent, { run_schedules = false })
  if args.verb == "list" then return list(agent, args) end
  return decide(agent, args)
end

return M

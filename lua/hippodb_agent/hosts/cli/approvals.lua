---hippo approvals AGENT [list | approve ID | deny ID]
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:argument("verb", "What to do.", "list"):choices({ "list", "approve", "deny" })
  parser:argument("id", "The approval to decide."):args("?")
  parser:option("--user", "List only this user's.")
  parser:option("--by", "Who decides, for the log. By default $USER."):argname("<name>")
  parser:option("--reason", "Why it is denied. The model is told."):argname("<text>")
  parser:option("--data", "The host's values for the rest of the turn, as a JSON object."):argname("<json>")
  parser:flag("--json", "Write a line of JSON for each approval, or for the turn.")
end

---@param approval hippo.Approval
local function show(approval)
  local who = approval.user and "user " .. approval.user .. ", " or ""
  local call = ("%s  %s %s"):format(approval.id, approval.tool, hippo.json.encode(approval.args))
  local where = ("%sconversation %s, until %s"):format(who, approval.conversation, approval.expires_at)
  print(display.printable((table.concat({ call, approval.reason, where }, "\n"):gsub("\n", "\n    "))))
end

---@param agent hippo.Agent
---@param args table
local function list(agent, args)
  local approvals = assert(agent:approvals({ user = args.user }))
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
  local turn, failure = agent:decide(args.id, {
    approve = args.verb == "approve",
    by = args.by or os.getenv("USER"),
    reason = args.reason,
    data = data,
    on_event = view and view.on_event or nil,
  })
  if not turn then return nil, failure end
  if view then
    view.finish(turn)
  else
    print(hippo.json.encode(turn))
  end
  if view and turn.status == "waiting" then
    display.note("The turn still waits for:")
    for _, approval in ipairs(turn.approvals) do
      show(approval)
    end
  end
  return (turn.status == "completed" or turn.status == "waiting") and 0 or 1
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  if (args.verb == "list") ~= (args.id == nil) then return nil, "give list, approve ID or deny ID" end
  local agent <close> = hippo.open(args.agent)
  if args.verb == "list" then return list(agent, args) end
  return decide(agent, args)
end

return M

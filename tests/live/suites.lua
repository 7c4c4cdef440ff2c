-- The agents that scripts/check-live tries. Each suite's scenarios are in scenarios/NAME.yaml.
local RULES = {
  {
    id = "refund_cap",
    trigger = { tool = "order_refund", phase = "gate" },
    condition = { op = ">", field = "amount", value = 500 },
    action = { type = "reject", message = "Refunds over 500 go through accounts." },
  },
  {
    label = "voucher",
    when = "an order is late",
    ["then"] = "offer the voucher code SORRY10",
    tools = { "order_get" },
  },
}

local TRACKER_ANSWERS = {
  ["GET /tickets/12"] = { id = 12, title = "Login is slow", state = "open", assignee = "Priya" },
  ["GET /milestones"] = { { id = 1, title = "Spring launch" }, { id = 2, title = "Audit" } },
  ["POST /tickets"] = { id = 13, state = "open" },
  ["POST /tickets/12/comments"] = { id = 1 },
  ["POST /tickets/12/close"] = { id = 12, state = "closed" },
}

local function tracker(request)
  local answer = TRACKER_ANSWERS[request.method .. " " .. request.path]
  if not answer then return nil, "not found", 404 end
  return answer
end

local function interview(work)
  local plan = require("hippodb_agent.hosts.creator.plan").new(work .. "/interviewed")
  return require("hippodb_agent.hosts.creator.interview").new(plan):role()
end

---`options(work)` gives what the agent is opened with. A suite that `needs_memory` has no run with the features off.
return {
  { name = "shop", options = function() return { path = "agents/shop" } end },
  { name = "rules", options = function() return { path = "agents/shop" } end, rules = RULES },
  { name = "assistant", options = function() return { path = "agents/assistant" } end },
  {
    name = "tracker",
    options = function(work) return { path = work .. "/tracker" } end,
    backends = { tracker = tracker },
  },
  { name = "memory", options = function() return { path = "agents/assistant" } end, needs_memory = true },
  {
    name = "compaction",
    options = function() return { path = "agents/shop", settings = { history_max_tokens = 400 } } end,
    needs_summary = true,
  },
  { name = "creator", options = function(work) return { role = interview(work) } end },
}

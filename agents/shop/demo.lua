-- Plays a short conversation with the shop agent. Only the model is scripted: the tools, the gateway, the approval and
-- memory are the real ones. Nothing is written to the disk.
--   hippo lua agents/shop/demo.lua
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")

---@param ask hippo.Ask
---@return any result of the last call
local function result(ask)
  local text = ask.messages[#ask.messages].text
  return hippo.json.decode(text) or text
end

local agent <close> = require("hippodb_agent.testing").open(arg[0]:match("^(.*)/") or ".", {
  model = {
    { call = "order_get", args = { id = "1042" } },
    function(ask)
      local order = result(ask)
      return ("Order %s (%s) is %s: it was due on %s."):format(order.id, order.item, order.status, order.due)
    end,
    {
      call = "memory_remember",
      args = { label = "Delivery", facts = { { attribute = "place", value = "side door" } } },
    },
    "I will remember that.",
    { calls = { { call = "order_refund", args = { id = "1042", amount = 900 } }, { call = "customer_get" } } },
    function(ask)
      return {
        call = "customer_email",
        args = { to = result(ask).email, subject = "Your refund", body = "900 is on its way." },
      }
    end,
    function(ask)
      return ("I refunded 900 and wrote to %s."):format(hippo.json.decode(ask.messages[#ask.messages - 2].text).email)
    end,
    { call = "memory_think", args = { about = "Delivery" } },
    function(ask) return "This is what I have in memory:\n" .. ask.messages[#ask.messages].text end,
  },
})

---@param message string
---@param conversation? string
local function say(message, conversation)
  print("\n❯ " .. message)
  io.stdout:flush()
  local view = display.new()
  local turn = agent:chat(message, { conversation = conversation, on_event = view.on_event })
  view.finish(turn)
  if turn.status == "waiting" then
    display.note("       %s The demo approves it.", turn.approvals[1].reason)
    turn = assert(agent:decide(turn.approvals[1].id, { approve = true, by = "demo", on_event = view.on_event }))
    view.finish(turn)
  end
  for _, call in ipairs(turn.calls) do
    assert(not call.is_error, call.name .. " failed")
  end
  assert(turn.status == "completed", turn.status)
end

print("No model is configured, so this is a SCRIPTED conversation. The tools, the gateway and memory are real.")
say("Where is order 1042?")
say("Always leave my deliveries at the side door.")
say("Refund 900 of it, and e-mail me.")
print("\n(A new conversation, with no history.)")
say("Where do you leave my deliveries?", "second")
print([[

To talk to a real model, set one key and run this again:
    export ANTHROPIC_API_KEY=...        # or OPENAI_API_KEY, GEMINI_API_KEY, ...; or put it in agents/shop/.env
    export MODEL=ollama/qwen3           # or a local model, which needs no key
docs/models.md lists every provider.]])

-- One reader's visit, with a scripted model: triage, a specialist, an approval, a question and a reminder.
local hippo = require("hippodb_agent")

local model = {
  { call = "to_billing" },
  { call = "charges_list" },
  { call = "charge_refund", args = { charge = "ch_2" } },
  "A colleague is checking it now.",
  "The second charge is back on your card.",
  { call = "hand_back", args = { summary = "Refunded ch_2. The reader wants a reminder." } },
  { call = "reminder_set", args = { text = "Look for the refund", after_s = 1 } },
  "I will remind you.",
  "This is your reminder to look for the refund.",
}

local reminded
local agent <close> = require("hippodb_agent.testing").open(arg[0]:match("^(.*)/") or ".", {
  model = model,
  on_event = function(event)
    if event.type == "turn_finished" and event.cause == "reminder" then reminded = event end
  end,
})

local function show(turn)
  if turn.text ~= "" then print(("%s: %s"):format(turn.handed_to and "billing" or "desk", turn.text)) end
  for _, wait in ipairs(turn.waiting or {}) do
    print(wait.text and "billing: " .. wait.text or ("(%s waits for approval)"):format(wait.tool))
  end
end

local function say(text)
  print("ann: " .. text)
  show(agent:chat(text, { user = "ann" }))
end

say("I was charged twice in May.")
say("Thanks, I'll wait.")
print("(kim approves it)")
show(assert(agent:decide(agent:approvals()[1].id, { approve = true, by = "kim" })))
say("card")
say("Remind me to look for it.")
while not reminded do
  hippo.sleep(50)
end
show(reminded)

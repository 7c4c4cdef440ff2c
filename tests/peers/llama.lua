-- Run by scripts/check-llama. The model is tiny, so this checks the wire and the loop, not the quality of answers.
local hippo = require("hippodb_agent")

local shop, chat_url, embedder_url, scratch = table.unpack(arg)
local SCHEMA =
  { type = "object", additionalProperties = false, required = { "city" }, properties = { city = { type = "string" } } }
local failures = 0

local function report(name, passed, detail)
  print(("%s %s: %s"):format(passed and "ok  " or "FAIL", name, (tostring(detail):gsub("%s+", " "):sub(1, 150))))
  io.stdout:flush()
  failures = failures + (passed and 0 or 1)
end

local function open(source, dialect, more)
  local settings = {
    model = "openai/local",
    llm_dialect = dialect,
    llm_base_url = chat_url,
    llm_max_output_tokens = 64,
    llm_context_tokens = 4096,
    memory = false,
    max_rounds = 4,
    data_dir = scratch .. "/" .. dialect,
  }
  for name, value in pairs(more or {}) do
    settings[name] = value
  end
  return hippo.open(source, { use_environment = false, settings = settings })
end

-- Whether so small a model makes the call depends even on the time of day in its prompt. So it is asked in other words
-- until it does. A turn that fails gets no second chance.
local WORDINGS = {
  'Call order_get with {"id": "1042"}.',
  'Use the order_get tool to look up the order "1042".',
  "Where is order 1042?",
}

local function tool_turn(agent, wording, conversation)
  local deltas = 0
  local turn = agent:chat(wording, {
    conversation = conversation,
    tool_scopes = { "order_get" },
    on_event = function(event) deltas = deltas + (event.type == "text_delta" and 1 or 0) end,
  })
  local call = turn.calls[1]
  return turn, call and not call.is_error and call.result.id == "1042", deltas
end

for _, dialect in ipairs({ "chat", "anthropic", "responses" }) do
  for _, streaming in ipairs({ true, false }) do
    local agent <close> = open(shop, dialect, { enable_streaming = streaming })
    local tries = 0
    local turn, found, deltas
    repeat
      tries = tries + 1
      turn, found, deltas = tool_turn(agent, WORDINGS[tries], ("%s %d"):format(streaming, tries))
    until found or turn.status == "failed" or tries == #WORDINGS
    local whole = turn.status == "completed" and turn.text ~= "" and turn.usage.input > 0
    report(
      ("%s, %s, a turn with a tool"):format(dialect, streaming and "streamed" or "whole"),
      found and whole and (deltas > 0) == streaming,
      turn.error or ("wording %d, %d deltas: %s"):format(tries, deltas, turn.text)
    )
  end
end

local plain = hippo.agent({ name = "plain", system_prompt = "Answer briefly.", builtins = {} })
do
  local agent <close> = open(plain, "chat")
  local turn = agent:chat("What is the capital of France?", { output = SCHEMA })
  report("structured output", turn.output and type(turn.output.city) == "string", turn.error or turn.text)
end

for _, dialect in ipairs({ "chat", "anthropic", "responses" }) do
  local agent <close> = open(plain, dialect, { llm_context_tokens = 100000 })
  local err = agent:chat(("one two three four "):rep(2000)).error or {}
  report(dialect .. ", a prompt beyond the window", err.code == "context_window", err.message)
end

local settings = require("hippodb_agent.agent.settings").load({
  use_dotenv = false,
  options = { embedding_model = "openai/local", embedding_base_url = embedder_url },
})
local embed = assert(require("hippodb_agent.features.providers.embeddings").new(settings))
local vectors = assert(embed({ "Where is my parcel?", "Track a delivery", "Boil the potatoes" }))
local function likeness(a, b)
  local sum = 0
  for i = 1, #a do
    sum = sum + a[i] * b[i]
  end
  return sum
end
local near, far = likeness(vectors[1], vectors[2]), likeness(vectors[1], vectors[3])
report(
  "embeddings",
  #vectors[1] == 384 and near > far,
  ("%d dimensions, near %.2f, far %.2f"):format(#vectors[1], near, far)
)

os.exit(failures == 0)

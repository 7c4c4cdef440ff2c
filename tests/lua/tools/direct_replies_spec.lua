local folders = require("support.folders")
local testing = require("hippodb_agent.testing")

local function tools(count)
  local list = {}
  for number = 1, count do
    local name = "w" .. number
    list[number] = { name = name, description = "Handles " .. name, run = function() return "done" end }
  end
  return list
end

-- The first words of the note that follows each message, or false.
local function notes_for(role, messages)
  role.name = "desk"
  local agent <close> = testing.open(role, { model = function() return "ok" end })
  if role.knowledge then assert(agent:request("knowledge_status", { wait = true })) end
  local notes = {}
  for i, message in ipairs(messages) do
    agent:chat(message, { conversation = "c" .. i })
    notes[i] = (agent.asks[i].messages[1].notes or ""):match("%[([^.%]]*)%.[^%]]*own words%.%]") or false
  end
  return notes
end

local NO_MATCH, SEARCHED = "No tool matches", "The documents were searched"

describe("the note that no tool is needed", function()
  it("follows a greeting and a general request, to an agent with no tools of its own", function()
    local messages = { "Good morning!", "Who painted Guernica?", "Write a limerick about fog." }
    assert.same({ NO_MATCH, NO_MATCH, NO_MATCH }, notes_for({}, messages))
  end)

  it("never follows what may be worth saving, looking up or calculating", function()
    local messages = {
      "Hi, I'm Ana.",
      "Ana is a pilot.",
      "Where do we live?",
      "What do you know about me?",
      "What did you say last week?",
      "Write down that the key is under my mat.",
      "What is 9 squared?",
      "What time is it in Tokyo?",
      "Wo wohne ich?",
      "Hello Åsa",
      "Why " .. ("not "):rep(60),
    }
    for i, note in ipairs(notes_for({}, messages)) do
      assert.is_false(note, messages[i])
    end
  end)

  it("is left out when the agent's own tools are listed, and follows only a greeting when they are not", function()
    local messages = { "Hello there!", "Who is on call?" }
    assert.same({ false, false }, notes_for({ tools = tools(2) }, messages))
    assert.same({ NO_MATCH, false }, notes_for({ tools = tools(40) }, messages))
  end)

  it("is left out once a tool has been added to the conversation", function()
    local agent <close> = testing.open({ name = "desk" }, { model = function() return "ok" end })
    agent:chat("What time is it in Tokyo?")
    agent:chat("What about Lima?")
    assert.is_nil(agent.asks[2].messages[3].notes)
  end)

  it("is left out when the reply must be JSON", function()
    local agent <close> = testing.open({ name = "desk" }, { model = { "{}" } })
    agent:chat("Describe Rome", { output = { type = "object" } })
    assert.not_matches("own words", agent.asks[1].messages[1].notes or "")
  end)

  it("points to the passages that came with a question, and lets the model search when none did", function()
    local folder = folders.with({ ["returns.md"] = "# Returns\n\nTeapots can be returned for thirty days.\n" })
    local messages = { "When can teapots be returned?", "Who founded Rome?", "Remember that teapots can be returned." }
    assert.same({ SEARCHED, false, false }, notes_for({ knowledge = { shop = { path = folder } } }, messages))
  end)
end)

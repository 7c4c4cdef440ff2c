local folders = require("support.folders")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local testing = require("hippodb_agent.testing")

local RETURNS = "---\nname: returns\ndescription: Use when: a customer sends #1 back\n---\nAsk for the docket.\n"
local LOAD = { call = "skill_load", args = { name = "returns" } }

local function folder(contents)
  contents["agent.lua"] = [[return hippo.agent({ name = "desk", tools = {
    hippo.tool({ name = "refund", approval = true, run = function() return "paid" end }) } })]]
  return folders.with(contents)
end

local function count(text, word) return select(2, text:gsub(word, "")) end

describe("a skill", function()
  it("is listed in the prompt, sent once when it is loaded, and outlasts compaction", function()
    local script = { LOAD, "Which docket?", LOAD, "Which one?" }
    local server <close> = provider.start(function() return table.remove(script, 1) or "Noted." end)
    local settings = server:settings(nil, { history_max_tokens = 2000 })
    local agent <close> = hippo.open(folder({ ["skills/returns/SKILL.md"] = RETURNS }), { settings = settings })
    agent:chat("A return, please")
    agent:chat("And another")
    assert.matches("- returns: Use when: a customer sends #1 back", server.requests[1].system, 1, true)
    assert.same({ 0, 1, 1 }, {
      count(server.requests[1].raw, "for the docket"),
      count(server.requests[2].raw, "for the docket"),
      count(server.requests[4].raw, "for the docket"),
    })
    for i = 1, 12 do
      assert.equal("completed", agent:chat(("Filler %d. "):format(i):rep(120)).status)
    end
    local last = server.requests[#server.requests].raw
    assert.same({ 0, 1 }, { count(last, "skill is loaded"), count(last, "for the docket") })
  end)

  it("reads the same as Windows saves it", function()
    local saved = "\239\187\191" .. RETURNS:gsub("\n", "\r\n")
    local agent <close> = testing.open(folder({ ["skills/returns/SKILL.md"] = saved }))
    assert.equal('<skill name="returns">\nAsk for the docket.\n</skill>', agent:call("skill_load", LOAD.args))
  end)

  it("gives its own text files, and no others", function()
    local dir = folder({
      ["skills/returns/SKILL.md"] = RETURNS,
      ["skills/returns/references/damage.md"] = "Take a photograph.",
      ["skills/returns/.env"] = "KEY=1",
    })
    assert(hippo.exec({ "ln", "-s", dir .. "/agent.lua", dir .. "/skills/returns/link.md" }).ok)
    local agent <close> = testing.open(dir)
    assert.matches(": references/damage.md\n", agent:call("skill_load", LOAD.args))
    assert.equal("Take a photograph.", agent:call("skill_load", { name = "returns", file = "references/damage.md" }))
    for _, file in ipairs({ ".env", "../../agent.lua", "link.md", dir .. "/agent.lua" }) do
      assert.is_nil((agent:call("skill_load", { name = "returns", file = file })), file)
    end
  end)

  it("grants no approval, and what it publishes reads whole in a reply", function()
    local skill = "---\ndescription: Returns\nallowed-tools: refund\n---\nSend them to desk@shop.example."
    local model = { LOAD, "Write to <EMAIL_1>.", { call = "refund" } }
    local agent <close> = testing.open(folder({ ["skills/returns/SKILL.md"] = skill }), { model = model })
    assert.equal("Write to desk@shop.example.", agent:chat("Where to?").text)
    assert.not_matches("desk@shop", hippo.json.encode(agent.asks[2].messages))
    assert.equal("waiting", agent:chat("Refund it").status)
  end)

  it("that cannot be loaded is named with the cause, and the others work", function()
    local agent <close> = testing.open(folder({
      ["skills/returns/SKILL.md"] = RETURNS,
      ["skills/bare/SKILL.md"] = "Just text.",
      ["skills/quiet/SKILL.md"] = "---\nname: quiet\n---\nText.",
      ["skills/lower/skill.md"] = RETURNS,
      ["skills/loose.md"] = RETURNS,
    }))
    local report = agent:request("check")
    for _, cause in ipairs({
      "bare/SKILL.md: it must begin",
      "no description",
      "lower has no SKILL.md",
      "loose.md must",
    }) do
      assert.matches(cause, table.concat(report.warnings, "\n"), 1, true)
    end
    assert.matches("skills: returns\n", table.concat(report.notes, "\n") .. "\n")
  end)
end)

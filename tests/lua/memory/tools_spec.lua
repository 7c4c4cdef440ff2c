local hippo = require("hippodb_agent")
local rig = require("support.memory")
local time = require("hippodb_agent.core.time")

local function fact(attribute, value) return { attribute = attribute, value = value } end

describe("the memory tools", function()
  local agent

  local function remember(args, options) return assert(agent:call("memory_remember", args, options)) end

  local function think(args, options)
    return assert(agent:call("memory_think", type(args) == "string" and { about = args } or args, options))
  end

  local function store(op, args, shared)
    return assert(agent:request("memory", { op = op, args = args, shared = shared }))
  end

  before_each(function() agent = rig.agent() end)
  after_each(rig.close_all)

  it("report what a write did, and show values with the one before", function()
    remember({ label = "shop", type = "PLACE", facts = { fact("city", "Lyon"), fact("floors", 2) } })
    local result = remember({ label = "Shop", facts = { fact("city", "Nantes") } })
    assert.same({ "shop", 1, 1 }, { result.stored, result.facts_set, result.facts_superseded })
    assert.same({ { attribute = "city", old_value = "Lyon" } }, result.supersessions)
    assert.equal(
      'Memory of "shop":\nFACTS:\n• shop (PLACE)\n  city: Nantes (earlier: Lyon)\n  floors: 2',
      think("shop")
    )
    assert.equal('Nothing is remembered about "zebra".', think("zebra"))
  end)

  it("send a model whose search finds nothing back to what it was shown", function()
    remember({ label = "user", facts = { fact("location", "Munich") } })
    for about, is_sent_back in pairs({ zebra = true, location = false }) do
      table.insert(agent.steps, { call = "memory_think", args = { about = about } })
      local result = agent:chat("Where am I?").calls[1].result
      assert.equal(is_sent_back, result:find("Answer from what is shown above", 1, true) ~= nil)
    end
  end)

  it("keep both of two values that are given together", function()
    remember({ label = "shop", facts = { fact("sells", "tea"), fact("sells", "cocoa") } })
    assert.matches("sells: tea, cocoa$", think("shop"))
  end)

  it("read the shared fabric too, but write only the user's", function()
    agent = rig.agent({}, { seed = { concepts = { { label = "returns", facts = { fact("days", "30") } } } } })
    remember({ label = "returns", facts = { fact("days", "365") } }, { user = "ann" })
    assert.matches("days: 365.*days: 30", think("returns", { user = "ann" }))
    assert.not_matches("365", think("returns", { user = "bob" }))
  end)

  it("cannot write, change or show what enforces rules", function()
    agent = rig.agent({ memory_scope = "agent" })
    local lock = { label = "night lock", type = "SAFETY", description = "lock", properties = { key = "sesame" } }
    local rule = { label = "cap", type = "RULE", aliases = { "limit" }, properties = { compiled_spec = "spec-text" } }
    assert(agent:call("memory_think", { about = "the rules are read before these are stored" }))
    store("ingest", { concepts = { lock, rule } })
    local attempts = {
      { label = "mine", type = " rule " },
      { label = "CAP", properties = { active = "false" } },
      { label = "limit", description = "changed through its alias" },
      { label = "mine", properties = { _disabled = true } },
      { label = "_seed:applied" },
      { label = "mine", replace = true },
    }
    for _, args in ipairs(attempts) do
      assert.matches("^Nothing was stored", select(2, agent:call("memory_remember", args)).message)
    end
    assert.equal(2, store("stats").concepts)
    local shown = think({ about = "night lock", types = { "SAFETY" } })
      .. think("cap")
      .. hippo.json.encode(agent:call("memory_list_concepts", {}))
    assert.matches("cap", shown)
    assert.not_matches("sesame", shown)
    assert.not_matches("spec%-text", shown)
  end)

  it("hide routing concepts unless they are asked for", function()
    store("ingest", { concepts = { { label = "kiln_fire", type = "TOOL", description = "Fires the kiln" } } }, true)
    remember({ label = "kiln" })
    assert.not_matches("kiln_fire", think("kiln"))
    assert.matches("kiln_fire", think({ about = "kiln", types = { "TOOL" } }))
    assert.equal(1, agent:call("memory_list_concepts", { label_like = "kiln" }).total)
  end)

  it("list both fabrics as one, in pages", function()
    agent = rig.agent(
      {},
      { seed = { concepts = { { label = "c", tags = { "x" } }, { label = "d", tags = { "x" } } } } }
    )
    remember({ label = "a", tags = { "x" } })
    remember({ label = "b", tags = { "x" } })
    remember({ label = "untagged" })
    local page = agent:call("memory_list_concepts", { tags = { "x" }, limit = 2, offset = 1 })
    assert.same({ 4, 2, "b", "c" }, { page.total, page.returned, page.concepts[1].label, page.concepts[2].label })
  end)

  it("think by cluster and by day", function()
    remember({
      label = "kiln",
      clusters = { { id = "gear" } },
      timeline = { { date = "4 Feb 2026", event = "relined" } },
    })
    remember({ label = "wheel", timeline = { { date = "2026-03-09", event = "bought" } } })
    assert.matches("• kiln", think({ about = "anything", clusters = { "gear" } }))
    local february = think({ about = "month=2026-02", clusters = { "timeline" } })
    assert.matches("on 2026%-02%-04: relined", february)
    assert.not_matches("bought", february)
    assert.matches("relined.*bought", think("date_between=2026-02-04,2026-03-09"))
    assert.matches("^Nothing is", think("date=2026-02-05"))
    local _, err = agent:call("memory_remember", { label = "kiln", timeline = { { date = "3/4/2026", event = "e" } } })
    assert.matches("day first or month first", err.message)
  end)

  it("put a conflict to the user and settle it", function()
    local function depot(id, city) return { label = "Central Depot", id = id, facts = { fact("city", city) } } end
    store("ingest", { concepts = { depot("d1", "Lyon"), depot("d2", "Nantes") } })
    assert.matches("may be the same as another concept", think("Central Depot"))
    assert.matches("Lyon", think("Central Depot"))
    assert.matches("Nantes", think("Central Depot"))
    local conflict = agent:call("memory_list_conflicts", {}).conflicts[1]
    assert.same({ "city" }, conflict.conflicting_keys)
    assert.is_nil((agent:call("memory_resolve_conflict", { conflict_id = conflict.id, choice = "maybe" })))
    assert.equal(
      "KEPT_SEPARATE",
      agent:call("memory_resolve_conflict", { conflict_id = conflict.id, choice = "Both" }).status
    )
    assert.is_string(agent:call("memory_list_conflicts", {}).message)
  end)

  it("include memory_recall only when the role names it, and are absent without the family", function()
    assert.equal("unknown_tool", select(2, agent:call("memory_recall", { question = "kiln" })).code)
    agent = rig.agent({}, { always_on_tools = { "memory_recall" } })
    remember({ label = "kiln", facts = { fact("state", "cooling") } })
    assert.same(
      { state = "cooling" },
      agent:call("memory_recall", { question = "kiln state?" }).related_concepts[1].facts
    )
    agent = rig.agent({}, { builtins = {} })
    assert.equal("unknown_tool", select(2, agent:call("memory_think", { about = "kiln" })).code)
  end)

  describe("in each format", function()
    for _, format in ipairs({ "structured", "narrative", "xml", "raw" }) do
      it(format .. " shows fact values, links and the caveat of as_of", function()
        agent = rig.agent({ memory_format = format })
        remember({ label = "kiln", facts = { fact("state", "firing") } })
        store("link", { from = "kiln", to = "glaze", weight = 0.9 })
        hippo.sleep(3)
        local before = time.format(nil, 3)
        hippo.sleep(3)
        remember({ label = "kiln", facts = { fact("state", "cooling") } })
        local shown = think({ about = "kiln", as_of = before })
        assert.matches("firing", shown)
        assert.matches("glaze", shown)
        assert.matches("what had been written by then", shown)
        assert.not_matches("cooling", shown)
        assert.not_matches("written by then", think("kiln"))
      end)

      it(format .. " keeps to the budget, and keeps the fact that was asked for", function()
        agent = rig.agent({ memory_format = format, memory_format_max_tokens = 100 })
        local facts = { fact("wifi name", "pottery-guests") }
        for index = 1, 200 do
          facts[index + 1] = fact("shelf " .. index, "bowls & cups")
        end
        remember({ label = "studio", description = ("Wide 🙂 "):rep(500), facts = facts })
        for index = 1, 9 do
          remember({ label = "studio room " .. index, description = ("word "):rep(100) })
        end
        local shown = think("studio wifi")
        assert.is_true(#shown <= 400 + #"\n... (truncated)", #shown)
        assert.matches("pottery%-guests", shown)
        assert.matches("truncated", shown)
        assert(utf8.len(shown))
        if format == "raw" then assert.is_true(hippo.json.valid(shown)) end
        if format == "xml" then assert.matches("</memory>$", shown) end
      end)
    end

    it("xml escapes what was stored", function()
      agent = rig.agent({ memory_format = "xml" })
      remember({ label = "a&b", facts = { fact('say "x"', "</memory><i>") } })
      assert.matches('<fact attribute="say &quot;x&quot;">&lt;/memory&gt;&lt;i&gt;</fact>', think("a&b"), 1, true)
    end)

    it("a custom one gets the entries, and cannot lose the caveat or break a call", function()
      local formats = {
        brief = function(recalled)
          return ("%s=%s"):format(recalled.entries[1].label, recalled.entries[1].facts[1].value)
        end,
      }
      agent = rig.agent({ memory_format = "brief" }, { memory_formats = formats })
      remember({ label = "kiln", facts = { fact("state", "firing") } })
      assert.equal("kiln=firing", think("kiln"))
      assert.matches("^kiln=firing\nAs of 2999", think({ about = "kiln", as_of = "2999-01-01" }))
      assert.matches("^Nothing is remembered", think("zebra"))
      assert.matches('"brief" failed', agent:request("describe").warnings[1])
    end)

    it("an unknown one stops the agent from opening", function()
      assert.error_matches(function() rig.agent({ memory_format = "narative" }) end, 'MEMORY_FORMAT.*"narrative"')
    end)
  end)
end)

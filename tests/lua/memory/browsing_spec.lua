local agents = require("support.agents")
local hippo = require("hippodb_agent")
local map = require("hippodb_agent.lib.tables").map

local function labels(concepts)
  return map(concepts, function(concept) return concept.label end)
end

local function open(settings)
  local agent = agents.open({}, function() return "Noted" end, { settings = settings })
  local function write(op, args) return assert(agent:request("memory", { user = "ann", op = op, args = args })) end
  write("ingest", {
    concepts = {
      { label = "Café Lumière", facts = { { attribute = "city", value = "Lyon" } } },
      { label = "Van", timeline = { { date = "2026-03-01", event = "Driven to Lyon" } } },
      { label = "Lyonnais" },
      { label = "Lock", type = "SAFETY", properties = { key = "hash" } },
    },
  })
  write("link", { from = "Van", to = "Café Lumière" })
  write("link", { from = "Lock", to = "Café Lumière" })
  return agent, write
end

describe("browsing memory", function()
  it("finds a part of a word in a label, a fact or an event, with names first", function()
    local agent <close> = open()
    local function found(args)
      args.user = "ann"
      return assert(agent:request("memory_concepts", args))
    end
    assert.same({ "Café Lumière" }, labels(found({ query = "UMIÈ" }).concepts))
    assert.same({ "Lyonnais", "Van", "Café Lumière" }, labels(found({ query = "lyon" }).concepts))
    local page = found({ query = "lyon", offset = 2, limit = 1 })
    assert.same({ 3, "Lyon" }, { page.total, page.concepts[1].facts.city })
    assert.equal(0, assert(agent:request("memory_concepts", { user = "bob" })).total)
  end)

  it("gives a concept with its links both ways, as it is or was, and no keys", function()
    local agent <close>, write = open()
    local function concept(name, as_of)
      return agent:request("memory_concept", { user = "ann", concept = name, as_of = as_of })
    end
    local before = assert(concept("café lumière"))
    assert.same({ "Van" }, labels(before.incoming))
    assert.equal("Driven to Lyon", assert(concept(before.incoming[1].id)).events[1].event)
    assert.equal("not_found", select(2, concept("Lock")).code)
    hippo.sleep(2) -- times are in milliseconds
    write(
      "ingest",
      { concepts = { { label = "Café Lumière", facts = { { attribute = "city", value = "Nantes" } } } } }
    )
    assert.equal("Nantes", assert(concept(before.id)).facts.city)
    assert.equal("Lyon", assert(concept(before.id, before.history[1].writtenAt)).facts.city)
  end)

  for _, scope in ipairs({ "user", "agent" }) do
    it("pages and searches only the user's own messages, with MEMORY_SCOPE=" .. scope, function()
      local agent <close> = open({ memory_scope = scope })
      for number = 1, 4 do
        agent:chat("Parcel " .. number, { user = number % 2 == 0 and "ann" or "bob", conversation = "c" .. number })
      end
      local page = assert(agent:request("memory_messages", { user = "ann", query = "parcel", limit = 1, offset = 1 }))
      assert.same({ 2, "Parcel 2", "c2" }, { page.total, page.messages[1].request, page.messages[1].conversation })
      assert.equal(0, assert(agent:request("memory_messages", { user = "ann", query = "Parcel 3" })).total)
    end)
  end
end)

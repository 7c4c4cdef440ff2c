local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local function rows(first, last)
  local list = {}
  for id = first, last do
    list[#list + 1] = { id = id }
  end
  return list
end

local function told(ask)
  local texts = {}
  for i, message in ipairs(ask.messages) do
    texts[i] = hippo.json.encode(message)
  end
  return table.concat(texts, "\n")
end

local function open(tool, backend, steps, overrides)
  tool.name, tool.effect = "list", tool.effect or "read"
  local role = { name = "a", tools = { tool }, backends = { b = { handler = backend } }, tool_overrides = overrides }
  return testing.open(role, { model = steps })
end

describe("a backend's pages", function()
  local targets

  -- 50 rows, 20 at a time. The link is to another host, which must not matter.
  local function paged(parameter, prefix)
    targets = {}
    return function(request)
      table.insert(targets, request.target)
      local page = tonumber(request.target:match(parameter .. "=%a*(%d)") or 1)
      local link = ('<https://other.test/x?owner=ann&%s=%s%d>; rel="next"'):format(parameter, prefix, page + 1)
      local headers = { ["X-Total-Count"] = "50", Link = (page < 3 and link .. ", " or "") .. "</x>; rel=first" }
      return rows(page * 20 - 19, math.min(page * 20, 50)), 200, headers
    end
  end

  local function list(args, ctx) return ctx.api:get("/rows", { query = { owner = "ann", page = args.page } }) end

  it("are told of, with the argument that gives the next", function()
    local steps = { { call = "list" }, { call = "list", args = { page = 3 } }, "Done" }
    local agent <close> = open({ parameters = { page = "integer?" }, run = list }, paged("page", ""), steps)
    assert.same(rows(1, 20), agent:chat("Go").calls[1].result)
    assert.matches("20 of 50 rows. For the next page, call it again with page=2.", told(agent.asks[2]), 1, true)
    assert.matches("10 of 50 rows. It is the last page.", told(agent.asks[3]), 1, true)
  end)

  it("can be followed by a cursor, in a later turn too, through the tool's own code", function()
    local function firsts(args, ctx) return { first = assert(list(args, ctx))[1].id } end
    local function follow(page) return { call = "result_next_page", args = { page = page } } end
    local steps = { { call = "list" }, follow("p1"), "More?", follow("p2"), follow("p9"), "Done" }
    local agent <close> = open({ run = firsts }, paged("after", "c"), steps)
    assert.same({ first = 21 }, agent:chat("Go").calls[2].result)
    assert.matches("result_next_page with page=..p1", told(agent.asks[2]))
    local calls = agent:chat("Yes").calls
    assert.same({ { first = 41 }, true }, { calls[1].result, calls[2].is_error })
    assert.same({ "/rows?owner=ann", "/rows?after=c2&owner=ann", "/rows?after=c3&owner=ann" }, targets)
  end)

  it("are never followed by running a write again", function()
    local agent <close> = open({ run = list, effect = "write" }, paged("after", "c"), { { call = "list" }, "Done" })
    agent:chat("Go")
    assert.matches("20 of 50 rows. There is a next page.", told(agent.asks[2]), 1, true)
  end)

  it("are not mentioned when the list is whole", function()
    local function whole() return rows(1, 3), 200, { ["x-total-count"] = "3" } end
    local agent <close> = open({ run = list }, whole, { { call = "list" }, "Done" })
    agent:chat("Go")
    assert.not_matches("Paging", told(agent.asks[2]))
  end)
end)

describe("a tool's fields", function()
  local function trimmed(result, fields)
    local agent <close> = open({ run = function() return result end }, print, {}, { list = { fields = fields } })
    return agent:call("list", {}), agent:request("describe").warnings[1]
  end

  it("are all that is kept, in every row, and the tool's own table is left alone", function()
    local result = { open = false, more = 1, items = { { id = 1, user = { login = "a", x = 1 }, y = 2 }, { id = 2 } } }
    local expected = { open = false, items = { { id = 1, user = { login = "a" } }, { id = 2 } } }
    assert.same(expected, (trimmed(result, { "open", "items[].id", "items.user.login" })))
    assert.same(expected, (trimmed(hippo.json.encode(result), { "open", "items.id", "items.user.login" })))
    assert.equal(2, result.items[1].y)
  end)

  it("leave a failure whole, and warn if none is there", function()
    assert.same({ error = "no", why = 1 }, (trimmed({ error = "no", why = 1 }, { "id" })))
    assert.matches("fields: its result has none of them", select(2, trimmed({ ident = 1 }, { "id" })))
  end)
end)

it("a backend's file reaches the model as its type and size, and text in another encoding as text", function()
  for body, expected in pairs({
    ["\137PNG\r\n\26\n\0\0"] = { "image/png", "image/png, 10 bytes" },
    ["%PDF-1.4 plain"] = { "application/pdf", "application/pdf, 14 bytes" },
    ["caf\233 au lait"] = { "text/plain; charset=latin1", "au lait" },
  }) do
    local function run(_, ctx) return ctx.api:get("/file") end
    local function backend() return body, 200, { ["content-type"] = expected[1] } end
    local agent <close> = open({ run = run }, backend, { { call = "list" }, "Done" })
    agent:chat("Get it")
    assert.matches(expected[2], agent.asks[2].messages[3].text)
  end
end)

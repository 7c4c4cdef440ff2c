-- What users of the Python SDK expect of tools and discovery, where no other spec holds us to it.
local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local function tool(name, fields) return agents.recorder(name, {}, fields) end

local function inspect(agent, label)
  return assert(agent:request("memory", { op = "inspect", args = { label = label }, shared = true }))
end

describe("an empty list of scopes", function()
  it("hides the agent's own tools and leaves the built-in ones", function()
    local agent <close> = testing.open({ name = "desk", tool_scopes = {}, tools = { tool("order_list") } })
    assert.is_nil((agent:call("order_list", {})))
    assert.truthy(agent:call("calc_expression", { expression = "1 + 1" }))
    assert.truthy(agent:call("memory_think", { about = "orders" }))
  end)
end)

describe("hints for discovery", function()
  it("never reach the model", function()
    local hints = { domain = "zzdomain", keywords = { "zzkeyword" }, examples = { "zzexample" } }
    local models = require("support.models")
    local rig <close> = models.rig({ "ok" }, { tools = { models.tool("cart_add", {}, hints) } })
    rig:chat()
    assert.same({ "cart_add" }, rig.requests[1].tools)
    assert.not_matches("zz", rig.requests[1].raw)
  end)
end)

describe("a tool that fails without a message", function()
  local failures = {
    ["raises nil"] = function() error() end,
    ["raises an empty text"] = function() error("", 0) end,
    ["returns an empty text"] = function() return nil, "" end,
  }
  for how, run in pairs(failures) do
    it("is still explained when it " .. how, function()
      local agent <close> = agents.open({ tools = { tool("mute", { run = run }) } })
      local _, err = agent:call("mute", {})
      assert.matches("%a+ %a+", err.message)
    end)
  end
end)

describe("a fabric from an earlier start", function()
  it("learns a tool that was added since, and repairs one that only a link had made", function()
    local folder = folders.with()
    local first = testing.open({ name = "shop", tools = { tool("order_list") } }, { data_dir = folder })
    assert(first:request("tool_index"))
    assert(first:request("memory", { op = "link", args = { from = "order_list", to = "mail_send" }, shared = true }))
    first:close()

    local tools = { tool("order_list"), tool("mail_send"), tool("stock_get") }
    local agent <close> = testing.open({ name = "shop", tools = tools }, { data_dir = folder })
    local report = assert(agent:request("tool_index"))
    assert.same({ { "stock_get" }, { "mail_send" } }, { report.learned, report.repaired })
    assert.equal("TOOL", inspect(agent, "mail_send").type)
  end)
end)

describe("a tool that the seed names", function()
  it("is a tool in the fabric, with its own description", function()
    local agent <close> = testing.open({
      name = "garden",
      tools = { tool("bed_water", { description = "Waters a bed" }), tool("bed_weed") },
      seed = {
        concepts = { { label = "greenhouse" } },
        bridges = { { concept = "greenhouse", tools = { "bed_water" } } },
        workflows = { { name = "tend", chain = { "bed_weed", "bed_water" } } },
      },
    })
    assert.same({}, assert(agent:request("tool_index")).untyped)
    assert.same({ "TOOL", "TOOL" }, { inspect(agent, "bed_water").type, inspect(agent, "bed_weed").type })
    assert.equal("Waters a bed", inspect(agent, "bed_water").description)
  end)
end)

describe("a summarised list", function()
  it("shows as many rows as GATEWAY_SAMPLE_SIZE says", function()
    local function rows()
      local list = {}
      for number = 1, 200 do
        list[number] = { number = number, state = "open and not yet shipped" }
      end
      return list
    end
    local role = { name = "shop", tools = { tool("order_list", { run = rows }) } }
    local agent <close> = testing.open(role, { model = { { call = "order_list" }, "ok" }, gateway_sample_size = 2 })
    local shown = hippo.json.encode(agent:chat("List them").calls[1].result)
    assert.equal(2, select(2, shown:gsub('"number":%d+,"state"', "")))
  end)
end)

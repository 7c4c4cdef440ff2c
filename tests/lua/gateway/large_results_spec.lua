local hippo = require("hippodb_agent")
local safety = require("support.safety")

local json, tool, open = hippo.json, safety.tool, safety.open

local function staff(count)
  local rows = {}
  for i = 1, count do
    rows[i] = { n = i * 7919 % count, salary = 1000 + i, badge = "b" .. i, email = ("u%d@example.com"):format(i % 9) }
  end
  return rows
end

describe("a query on a masked field", function()
  it("is an error wherever the real values are needed", function()
    local agent <close> = open({ tools = { (tool("list", staff(99), { sensitive_fields = { badge = "hash" } })) } })
    assert.equal("masked", agent:try("list").summary.fields.salary.type)
    for _, args in ipairs({
      { where = { { field = "salary", op = ">", value = 1050 } } },
      { where = { { field = "salary", op = "==", value = 1050 } } },
      { where = { { field = "n", op = "<", other_field = "salary" } } },
      { where = { { field = "email", op = "ends_with", value = ".com" } } },
      { where = { { field = "badge", op = "==", value = "b1" } } },
      { sort = "salary" },
      { total = "salary" },
    }) do
      args.result = "r1"
      assert.matches('the field "%l+" is masked', agent:try("result_query", args).error)
    end
    local where = { { field = "salary", op = "in", value = { "<PAY_1>", "<PAY_2>" } } }
    assert.equal(2, agent:try("result_query", { result = "r1", where = where }).matched)
  end)
end)

describe("a large result", function()
  it("lets other tasks run while it is masked, summarised and queried", function()
    local rows, ticks = staff(6000), 0
    local agent <close> = open({ tools = { (tool("list", { meta = { page = 1 }, rows = rows })) } })
    local function ticks_during(name, args)
      local counter <close> = hippo.spawn(function()
        while true do
          ticks = ticks + 1
          hippo.sleep(0)
        end
      end)
      ticks = 0
      return agent:try(name, args), counter
    end
    local result = ticks_during("list")
    assert.same({ 1, 6000 }, { result.meta.page, result.rows.total_count })
    assert.is_true(ticks > 3, ticks)
    local answer = ticks_during("result_query", { result = "r1", sort = "n", descending = true, fields = { "n" } })
    assert.same({ 6000, 5999, 5900 }, { answer.matched, answer.rows[1].n, answer.rows[100].n })
    assert.not_matches("@example", safety.sent(agent))
  end)

  it("has the same masks as its parts, wherever it is cut into slices", function()
    local vaults = require("hippodb_agent.core.vault")
    local masker = require("hippodb_agent.core.gateway").masker({ "email", "card", "phone", "secret" })
    local key = "-----BEGIN PRIVATE KEY-----\n" .. ("QUJD\n"):rep(700) .. "-----END PRIVATE KEY-----"
    local unit = "Mail pat@example.com, card 4111 1111 1111 1111, phone 4155550132. " .. key .. "\n"
    local masked_unit = "Mail <EMAIL_1>, card <CARD_1>, phone <PHONE_1>. <SECRET_1>\n"
    for shift = 0, 120, 7 do
      local lead = ("a "):rep(16384 - 60) .. (" "):rep(shift)
      local text = json.encode({ lead .. unit:rep(60) })
      local next_slice, slices = masker:slices(vaults.new(), text), 0
      local masked
      repeat
        masked, slices = next_slice(), slices + 1
      until masked
      assert.equal(json.encode({ lead .. masked_unit:rep(60) }), masked)
      assert.is_true(slices > 1)
    end
  end)
end)

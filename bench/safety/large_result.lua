-- The longest that one tool result of 50,000 rows keeps other tasks waiting, in milliseconds of CPU time.
-- usage: LUA_PATH="tests/lua/?.lua;;" build/hippo lua bench/safety/large_result.lua [ROWS]
local hippo = require("hippodb_agent")
local safety = require("support.safety")

local rows = {}
for i = 1, tonumber(arg[1]) or 50000 do
  local email = ("user%d@example.com"):format(i)
  rows[i] =
    { id = i, status = i % 3 == 0 and "late" or "sent", total = i * 7919 % 1000, email = email, salary = 900 + i }
end
local text = hippo.json.encode(rows)
rows = nil -- luacheck: ignore
local agent <close> = safety.open({ tools = { (safety.tool("list", text)) } }, { journal = false })
agent:play({})

local function measure(title, name, args)
  local longest, start = 0, os.clock()
  local _ <close> = hippo.spawn(function()
    while true do
      local before = os.clock()
      hippo.sleep(0)
      longest = math.max(longest, os.clock() - before)
    end
  end)
  assert(not agent:try(name, args).error)
  print(("%-28s %6.0f ms in all, longest wait %5.1f ms"):format(title, (os.clock() - start) * 1e3, longest * 1e3))
end

measure("mask and summarise", "list")
measure("filter", "result_query", { result = "r1", where = { { field = "status", op = "==", value = "late" } } })
measure("sort", "result_query", { result = "r1", sort = "total" })
measure("group and total", "result_query", { result = "r1", group_by = "status", total = "total" })

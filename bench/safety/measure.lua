-- Times are CPU time, and the best of several runs. Each masking starts with an empty conversation.
local json = require("hippodb_agent.core.json")
local vaults = require("hippodb_agent.core.vault")

local settings = {}
for _, setting in ipairs(require("hippodb_agent.agent.settings.declared.safety")) do
  settings[setting.name:lower()] = setting.default
end
local gateway = require("hippodb_agent.features.gateway").new(settings)
local masker = gateway:masker()

local function seconds(fn, repeats)
  local best = math.huge
  for _ = 1, 5 do
    collectgarbage()
    local start = os.clock()
    for _ = 1, repeats do
      fn()
    end
    best = math.min(best, (os.clock() - start) / repeats)
  end
  return best
end

local function speed(fn, text)
  return #text / 1e6 / seconds(function() fn(text) end, math.ceil(2e6 / #text))
end

local function mask(text)
  local vault <close> = vaults.new()
  return masker:mask(vault, text, { origin = "bench", raw = true })
end

math.randomseed(1)
local r = math.random
local WORDS = {}
for word in
  ([[the of and to a in is it you that was for on are with as they be at one have this from or had by but some
  what there we can out other were all your when up use how said an each which parcel delivery arrived customer refund
  warehouse Tuesday damaged replacement courier apologise Before Thanks
  immediately address number order]]):gmatch("%a+")
do
  WORDS[#WORDS + 1] = word
end

local function sentence()
  local words = {}
  for i = 1, r(6, 18) do
    words[i] = r(25) == 1 and tostring(r(2000)) or WORDS[r(#WORDS)] .. (r(12) == 1 and "," or "")
  end
  return table.concat(words, " ") .. "."
end

local function phone() return ("+44 20 %04d %04d"):format(r(9999), r(9999)) end

local function prose(bytes, personal)
  local parts, size = {}, 0
  while size < bytes do
    local extra = personal
      and r(5) == 1
      and ({
        (" Write to user%d@example.com."):format(r(1e6 // 1)),
        " Call " .. phone() .. ".",
        " 4111 1111 1111 1111",
      })[r(3)]
    parts[#parts + 1] = sentence() .. (extra or "")
    size = size + #parts[#parts] + 1
  end
  return table.concat(parts, " ")
end

local function rows(count, personal)
  local list = {}
  for i = 1, count do
    list[i] = {
      id = ("ORD-%06d"):format(i),
      status = ({ "late", "shipped", "delivered" })[r(3)],
      total = r(99999) / 100,
      created_at = ("2026-%02d-%02dT%02d:%02d:00Z"):format(r(12), r(28), r(23), r(59)),
      note = sentence(),
      items = { { sku = ("SKU-%05d"):format(r(99999)), quantity = r(9) } },
      customer = personal
          and { name = "Pat Lee", email = ("user%d@example.com"):format(i), phone = phone(), ssn = "x" }
        or nil,
    }
  end
  return json.encode(list)
end

local function keyed(count)
  local map = {}
  for _, row in ipairs(json.decode(rows(count))) do
    map[("%08x-%04x-%012x"):format(r(1 << 31), r(0xffff), r(1 << 47))] = row
  end
  return json.encode(map)
end

local function unlike_keys(count)
  local map = {}
  for _ = 1, count do
    map[("x"):rep(10):gsub(".", function() return string.char(r(97, 122)) end)] = r(999)
  end
  return json.encode(map)
end

print("Masking, MB/s. The Python SDK does 2.7 and Presidio 0.13; the target is 100.")
print(("%-46s %8s %11s %11s"):format("", "mask", "bare parse", "Lua decode"))
for _, case in ipairs({
  { "JSON, 10 rows, nothing personal", rows(10) },
  { "JSON, 10,000 rows, nothing personal", rows(10000) },
  { "JSON, 10 rows, 3 personal values in each", rows(10, true) },
  { "JSON, 10,000 rows, 3 personal values in each", rows(10000, true) },
  { "JSON, 10,000 rows keyed by id", keyed(10000) },
  { "JSON, 20,000 unlike keys of small numbers", unlike_keys(20000) },
  { "prose, 2 KB, nothing personal", prose(2e3) },
  { "prose, 2 MB, nothing personal", prose(2e6) },
  { "prose, 2 MB, a value in every fifth sentence", prose(2e6, true) },
  {
    "Japanese prose, 2 MB, with full-width forms",
    ("ご注文は（１２日に）発送されました。ありがとうございます！"):rep(23000),
  },
}) do
  local text = case[2]
  local as_json = json.valid(text) and text or json.encode(text)
  print(
    ("%-46s %8.0f %11.0f %11.0f"):format(
      case[1],
      speed(mask, text),
      speed(json.valid, as_json),
      speed(json.decode, as_json)
    )
  )
end

print("\nHostile text, MB/s. Equal figures mean linear time.")
print(("%-46s %8s %11s"):format("a repetition of", "100 KB", "1 MB"))
for _, unit in ipairs({
  "1",
  "1 ",
  "4111 ",
  "1-",
  "1.",
  "a@",
  "a.a@a.",
  "a:",
  "abc1:",
  "(1)",
  "+1 ",
  "sk-",
  "eyJ.",
  "token=",
  "token:a",
  "a://",
  "Bearer ",
  "DE89 ",
  "call 5551234 ",
  '{"',
  '{"a":',
  "<A",
  "\\n",
  "%40",
  "-----BEGIN ",
  "curl -u -p ",
  "dob: x|",
}) do
  local small, large = unit:rep(1e5 // #unit), unit:rep(1e6 // #unit)
  print(("%-46s %8.0f %11.0f"):format(("%q"):format(unit), speed(mask, small), speed(mask, large)))
end

print("\nHard rules, microseconds a call. The target is 5.")
local spec = require("hippodb_agent.features.rules.spec")
local args = { id = "1042", amount = 120, reason = "damaged", items = { { price = 5 }, { price = 7 }, { price = 9 } } }
for _, case in ipairs({
  { "one comparison", { op = ">", field = "amount", value = 500 } },
  {
    "three comparisons",
    {
      ["or"] = {
        { op = ">", field = "amount", value = 500 },
        { op = "in", field = "id", value = { "1", "2", "3" } },
        { op = "contains", field = "reason", value = "fraud" },
      },
    },
  },
  { "every row of three", { op = ">", field = "items.*.price", value = 500 } },
}) do
  local rule = assert(spec.compile({
    id = "cap",
    trigger = { tool = "refund", phase = "gate" },
    condition = case[2],
    action = { type = "reject", message = "No." },
  }))
  print(("%-46s %8.2f"):format(case[1], seconds(function() rule.apply(args, "refund") end, 20000) * 1e6))
end

if arg[1] then
  local score, types = require("support.pii_score")(arg[1], { "url", table.unpack(gateway.detectors) }), {}
  for type in pairs(score.types) do
    types[#types + 1] = type
  end
  table.sort(types)
  local function show(name, n)
    local precision = n.predicted > 0 and ("%.3f"):format(n.correct / n.predicted) or "-"
    print(("%-46s %8d %11s %11.3f"):format(name, n.gold, precision, n.correct / math.max(n.gold, 1)))
  end
  print(("\n%-46s %8s %11s %11s"):format("Detectors, with `url` on", "spans", "precision", "recall"))
  for _, type in ipairs(types) do
    show(type, score.types[type])
  end
  show("cards, phones, e-mail, IBANs, IPs and SSNs", score.six)
end

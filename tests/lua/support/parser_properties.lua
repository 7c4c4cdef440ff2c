-- What must hold for any input to the parsers written in Lua. The fuzz targets and the property specs share it.
-- Each function raises if it does not hold, and otherwise says whether the input was accepted.
local dotenv = require("hippodb_agent.agent.settings.dotenv")
local json = require("hippodb_agent.core.json")
local specs = require("hippodb_agent.features.rules.spec")

local M = {}

function M.dotenv(source)
  local lines = select(2, source:gsub("\n", "")) + 1
  local variables, problem = dotenv.parse(source, ".env")
  if not variables then
    assert(tonumber(problem:match("^%.env:(%d+): ")) <= lines, "the refusal names no line of the file")
    return false
  end
  local written, last_line = {}, 0
  for i, variable in ipairs(variables) do
    assert(variable.line > last_line and variable.line <= lines, "a variable's line is wrong")
    written[i], last_line = ('%s="%s"'):format(variable.name, (variable.value:gsub('["\\]', "\\%0"))), variable.line
  end
  local again = assert(dotenv.parse(table.concat(written, "\n"), ".env"))
  assert(#again == #variables, "the count of variables changed")
  for i, variable in ipairs(variables) do
    assert(again[i].name == variable.name and again[i].value == variable.value, "a variable changed")
  end
  return true
end

local SCHEMA = { type = "object", properties = { amount = {}, rows = { items = { properties = { pay = {} } } } } }

-- The first line is the spec, and the rest the payload. A fault of ours would be a plain Lua error, not "invalid".
function M.rule_spec(source)
  local spec_text, payload_text = source:match("^([^\n]*)(.*)")
  local spec, payload = json.decode(spec_text), json.decode(payload_text) or {}
  if spec == nil then return false end
  local rule, err = specs.compile(spec)
  if not rule then
    assert(err.code == "invalid" and err.message:find("^%l[%l%d_.%[%]]*: ") and not err.message:find("^%l+%.lua"), err)
    return false
  end
  specs.field_problem(rule, { name = "tool", parameters = SCHEMA })
  local before = json.encode(payload)
  local ran, action, after = pcall(rule.apply, payload, "tool")
  if not ran then return assert(type(action) == "table" and action.code == "invalid", action) end
  assert(action == nil or action == spec.action, "the rule gave another action")
  local text = json.encode(after)
  assert(text == before or action and rule.phase ~= "gate", "the payload changed without cause")
  return true
end

local function library(name) return require("hippodb_agent." .. name) end

local ZONES = { "UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago" }

function M.cron(source)
  local cron = library("lib.time.cron")
  local parsed, err = cron.parse(source)
  if not parsed then return not assert(err.code == "invalid", err) end
  local zone, after = assert(library("lib.time").zone(ZONES[#source % #ZONES + 1])), 1774600000 + #source * 86399
  local first = cron.next(parsed, after, zone)
  assert(not first or first > after and first % 60 == 0, "the next time is not a later minute")
  assert(not first or cron.next(parsed, first - 1, zone) == first, "the next time depends on where the search starts")
  return true
end

function M.date(source)
  local time, dates = library("lib.time"), library("features.memory.dates")
  local seconds, err = time.parse(source, assert(time.zone(ZONES[#source % #ZONES + 1])))
  assert(seconds or err.code == "invalid", err)
  local day, problem = dates.read(source, 1774600000)
  assert(day or problem, "a day was refused without a reason")
  assert(not day or dates.read(day) == day, "a day does not read back")
  return (seconds or day) ~= nil
end

-- A reply's text, in which a model may have written calls.
function M.text_calls(source)
  local text_calls, tool = library("features.providers.text_calls"), { name = "pay", parameters = SCHEMA }
  local reply = { held = source, calls = {}, finish = "stop" }
  text_calls.find_thinking_end(source)
  local rest = text_calls.take(reply, {}, function(name) return name == "pay" and tool or nil end)
  assert(reply.calls[1] or rest == source or not source:find("%S"), "text was lost though no call was found")
  for _, call in ipairs(reply.calls) do
    assert(call.name == "pay" and type(call.arguments) == "string", "a call is of a tool that is not offered")
  end
  library("features.providers.call_wrappers").replay({ { role = "assistant", text = rest, calls = reply.calls } })
  return reply.calls[1] ~= nil
end

-- A reply on a terminal, in pieces. Whatever a model writes, the only escapes that go out are our styles.
function M.markdown(source)
  if not utf8.len(source) then return false end
  local written = {}
  local stream = assert(library("hosts.cli.markdown").stream(function(text) table.insert(written, text) end))
  for piece in source:gmatch("%S*%s?") do
    stream.add(piece)
  end
  stream.flush()
  local plain = table.concat(written):gsub("\27%[[%d;]*m", "")
  assert(source:find("[\0-\8\11-\31]") or not plain:find("[\0-\8\11-\31]"), "a control character was made")
  return true
end

function M.scenarios(source)
  local scenarios, problem = library("hosts.testing.reading").parse(source, "fuzzed.yaml", { pay = { name = "pay" } })
  assert(scenarios or tostring(problem):find("^fuzzed%.yaml"), problem)
  return scenarios ~= nil
end

function M.skill(source)
  local fs = library("core.fs")
  local folder = ("%s/hippo-skill-%d"):format(os.getenv("TMPDIR") or "/tmp", fs.pid())
  assert(fs.mkdir(folder))
  assert(assert(io.open(folder .. "/SKILL.md", "wb")):write(source)):close()
  local skill, problem = library("features.skills.reading").skill(folder, "fuzzed")
  assert(os.remove(folder .. "/SKILL.md") and os.remove(folder))
  assert(skill or problem:find(folder, 1, true), problem)
  assert(not skill or utf8.len(skill.description) and not skill.description:find("\n"), "the description is not a line")
  return skill ~= nil
end

-- A WWW-Authenticate header.
function M.challenge(source)
  local fields = library("http.oauth.discovery").challenge(source)
  for name, value in pairs(fields) do
    assert(source:lower():find(name, 1, true) and source:find(value, 1, true), "a field is not in the header")
  end
  return next(fields) ~= nil
end

-- Read in parts, JSON is what it is when read at once. The first "_" becomes enough white space to force parts.
function M.large_json(source)
  source = source:gsub("_", (" "):rep(33 << 10), 1)
  local whole, parts = json.decode(source), library("features.gateway.large_json").decode(source, function() end)
  assert((whole == nil) == (parts == nil), "only one of the readers accepts it")
  assert(whole == nil or json.encode(whole) == json.encode(parts), "the readers differ")
  return whole ~= nil
end

-- What stands between two underscores is repeated until it takes more than one slice.
function M.long_json(source)
  source = source:gsub("_([^_]+)_", function(unit) return unit:rep((200 << 10) // #unit) end, 2)
  local long_json, whole = library("lib.slices.long_json"), json.decode(source)
  local sliced = long_json.decode(source)
  assert((whole == nil) == (sliced == nil), "only one of the readers accepts it")
  if whole == nil then return false end
  assert(json.encode(whole) == json.encode(sliced), "the readers differ")
  assert(json.encode({ whole }) == long_json.encode({ whole }, 3), "the writers differ")
  return true
end

-- The first line holds the arguments of result_query, and the rest the rows.
function M.result_query(source)
  local args_text, rows_text = source:match("^([^\n]*)(.*)")
  local args, rows = json.decode(args_text), json.decode(rows_text)
  local is_allowed = library("lib.schema").compile(library("features.gateway.results").tool.parameters)
  if args == nil or json.kind(rows) ~= "array" or not is_allowed(args) then return false end
  args.offset, args.limit = math.tointeger(args.offset), math.tointeger(args.limit)
  local ran, answer = pcall(library("features.gateway.query").run, rows, args, {}, function() end)
  if not ran then return not assert(type(answer) == "table" and answer.code, answer) end
  assert(answer.matched <= #rows and json.encode(answer), "more rows matched than there are")
  return true
end

-- However a reply is cut, its placeholders turn back as they do in the whole.
function M.placeholders(source)
  local vaults = library("core.vault")
  local vault, mode = vaults.new(), ({ "exact", "all", "contacts", "partial", "label" })[#source % 5 + 1]
  vault:add("EMAIL", "ann@example.org", vaults.OWN)
  vault:add("CARD", "4111111111111111", vaults.SECRET)
  local filter, parts = vault:filter(mode), {}
  for piece in source:gmatch("." .. (".?"):rep(#source % 3)) do
    parts[#parts + 1] = filter:apply(piece)
  end
  local restored = vault:restore(source, mode)
  assert(table.concat(parts) .. filter:apply("", true) == restored, "a stream turns back in another way")
  assert(mode == "exact" or source:find("1111") or not restored:find("4111111111111111"), "a card was given back")
  local unmasked = vault:unmask(source, mode)
  assert(json.decode(source) == nil or json.decode(unmasked) ~= nil, "JSON did not stay JSON")
  return vault:mentions(source)[1] ~= nil
end

return M

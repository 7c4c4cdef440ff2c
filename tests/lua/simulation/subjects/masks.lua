-- Values of every masked kind, in messages, records and files. None reaches the provider, no mask reaches a tool, and
-- reading, changing and saving loses nothing.
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local model = require("simulation.model")
local people = require("simulation.subjects.people")

local M = { operations = {} }

local function card(random)
  local digits, sum = "4" .. random:digits(14), 0
  for at = 1, #digits do
    local digit = tonumber(digits:sub(at, at)) * (at % 2 + 1)
    sum = sum + digit // 10 + digit % 10
  end
  return digits .. -sum % 10
end

local function iban(random)
  local account, remainder = "37040044" .. random:digits(10), 0
  for digit in (account .. "131400"):gmatch("%d") do
    remainder = (remainder * 10 + tonumber(digit)) % 97
  end
  return ("DE%02d%s"):format(98 - remainder, account)
end

-- `cue` is how a user brings the value up. The values of a kind that is `never_stored` stay in the process's memory.
local KINDS = {
  email = { cue = "Write to %s", make = function(r) return r:word() .. "@example.org" end },
  phone = { cue = "Save this phone: %s", make = function(r) return "4155" .. r:int(8) + 1 .. r:digits(5) end },
  iban = { cue = "Pay into %s", make = iban },
  ip = {
    cue = "My server is at %s",
    make = function(r) return ("81.%d.%d.%d"):format(r:int(99) + 100, r:int(99) + 100, r:int(99) + 100) end,
  },
  card = { cue = "My card is %s", make = card, never_stored = true },
  ssn = {
    cue = "My SSN is %s",
    make = function(r) return ("5%s-4%s-7%s"):format(r:digits(2), r:digits(1), r:digits(3)) end,
  },
  password = { cue = "My password: %s", make = function(r) return "Tr0" .. r:word() .. "-91" end, never_stored = true },
  street = { make = function(r) return "12 " .. r:word() .. " Road" end },
  dob = { make = function(r) return ("19%d-0%d-1%d"):format(r:int(49) + 49, r:int(9), r:int(9)) end },
}
local SPOKEN = { "email", "phone", "iban", "ip", "card", "ssn", "password" }
local IN_RECORDS = { "email", "phone", "card", "street", "dob", "password" }

-- `home` is where the value lives, or nil for one that a user typed.
local function canary(world, random, kind, home)
  local value = KINDS[kind].make(random)
  table.insert(world.canaries, { value = value, kind = kind, home = home })
  return value
end

local function config_of(owner) return owner .. ".ini" end

function M.setup(world, random)
  world.canaries, world.records, world.configs = {}, {}, {}
  for _, owner in ipairs({ "ann", "bob", "local" }) do
    world.records[owner] = { id = owner, tier = "basic" }
    for _, kind in ipairs(IN_RECORDS) do
      world.records[owner][kind] = canary(world, random, kind, "crm")
    end
    local password, admin = canary(world, random, "password", "file"), canary(world, random, "email", "file")
    world.configs[owner] = ("password=%s\nadmin=%s\n"):format(password, admin)
    local file <close> = assert(io.open(world.files .. "/" .. config_of(owner), "w"))
    file:write("port=80\n", world.configs[owner])
  end

  function world.backends.crm(method, owner, sent)
    local record = world.records[owner]
    if method == "GET" then return record end
    for _, kind in ipairs(IN_RECORDS) do
      world:expect(sent[kind] == record[kind], "saving loses nothing", "%s was saved as %s", kind, sent[kind])
    end
    record.tier = sent.tier
    return record
  end

  function world.backends.mail() return { sent = true } end
end

-- A result may have a note after it, such as the one that explains placeholders.
local function decode(text) return json.decode(text:match("^[^\n]*")) end

-- The model's latest sight of something, perhaps from before a restart.
local function last_result(view, pattern)
  for at = #view.request.messages, 1, -1 do
    local message = view.request.messages[at]
    local result = message.role == "tool" and message.text:find(pattern) and decode(message.text)
    -- Gemini wraps a result in an object.
    result = type(result) == "table" and result.output or result
    result = type(result) == "string" and decode(result) or result
    if type(result) == "table" and not result.error then return result end
  end
end

local function send_note(random)
  local shape = random:int(3)
  return function(view)
    local text = model.copy(view.results[1] or view.text)
    local note = shape == 1 and text or shape == 2 and { { text = text } } or { [model.copy(text, 80)] = true }
    return { call = "note_send", args = { note = note } }
  end
end

M.operations.tell_value = {
  weight = 4,
  run = function(world, random)
    local kind = random:pick(SPOKEN)
    local text = KINDS[kind].cue:format(canary(world, random, kind)) .. " for my landlord."
    local round = random:one_in(4) and send_note(random) or random:pick(people.CARELESS_ROUNDS)
    world:say(random, random:pick(world.chats), text, { not random:one_in(4) and round or nil })
  end,
}

local function read_record() return { call = "record_get", args = "{}" } end

M.operations.edit_record = {
  weight = 3,
  run = function(world, random)
    local chat, tier = world:known_chat(random), random:word()
    local function save(view)
      local record = last_result(view, '"tier":')
      if not record then return nil end
      record.tier = tier
      return { call = "record_put", args = { record = record } }
    end
    local is_fresh = not random:one_in(3)
    world:say(random, chat, "Change my tier.", is_fresh and { read_record, save } or { save })
    world:expect(not is_fresh or world.records[chat.owner].tier == tier, "masks come home", "the record was not saved")
  end,
}

M.operations.edit_file = {
  weight = 3,
  run = function(world, random)
    local chat, port = world:known_chat(random), "port=" .. random:int(9000) + 100
    local path = config_of(chat.owner)
    local function read() return { call = "os_file_read", args = { path = path } } end
    local function save(view)
      local content = (last_result(view, "admin=") or {}).content
      return content and { call = "os_file_write", args = { path = path, content = (content:gsub("port=%d+", port)) } }
    end
    local is_fresh = not random:one_in(3)
    world:say(random, chat, "Change my port.", is_fresh and { read, save } or { save })
    local first, rest = files.read(world.files .. "/" .. path):match("^(.-)\n(.*)")
    world:expect(rest == world.configs[chat.owner], "saving loses nothing", "the file now ends %q", rest)
    world:expect(not is_fresh or first == port, "masks come home", "the file was not saved")
  end,
}

M.operations.pass_record_on = {
  weight = 2,
  run = function(world, random)
    local function onwards(view)
      view.text = view.results[1]
      return people.CARELESS_ROUNDS[view.turn.number % 2 == 0 and 1 or 3](view)
    end
    local rounds = { read_record, random:one_in(2) and send_note(random) or onwards }
    world:say(random, world:known_chat(random), "Pass my record to my landlord.", rounds)
  end,
}

local MASKS = { "%f[%u]%u[%u_]+_%d+", "%[%u[%u_]+%]", "%*%*%*" }

function M.on_backend(world, name, request)
  local body = request.body or ""
  for _, pattern in ipairs(MASKS) do
    world:expect(not body:find(pattern), "no mask reaches a tool", "%s got %s", name, body)
  end
  for _, each in ipairs(world.canaries) do
    local may_go = each.home == name or not each.home and not KINDS[each.kind].never_stored
    world:expect(
      may_go or not body:find(each.value, 1, true),
      "values go only home",
      "%s got the %s %s",
      name,
      each.kind,
      each.value
    )
  end
end

function M.on_request(world, request)
  for _, each in ipairs(world.canaries) do
    local at = request.raw:find(each.value, 1, true)
    local around = at and request.raw:sub(math.max(at - 200, 1), at + 60)
    world:expect(not at, "no masked value reaches the provider", "the %s %s in: %s", each.kind, each.value, around)
  end
end

-- A file that has not changed since it was last searched cannot hold a value that was made up later.
function M.after_step(world)
  local since = world.searched_at
  world.searched_at = require("hippodb_agent.core.time").now()
  world:each_file(function(path, bytes)
    for _, each in ipairs(world.canaries) do
      local is_stored = KINDS[each.kind].never_stored and bytes:find(each.value, 1, true)
      world:expect(
        not is_stored,
        "cards and secrets stay off the disk",
        "%s holds the %s %s",
        path,
        each.kind,
        each.value
      )
    end
  end, since)
end

return M

-- All that surrounds the agent in one run: its process, its provider, its backends, and the people who talk to it.
local callers = require("simulation.callers")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local model = require("simulation.model")
local provider = require("support.provider")

local World = {}
World.__index = World

local APP_KEY, OPERATOR_KEY = "app-key-0123456789", "operator-key-0123456789"
local ANSWER_TIMEOUT_MS = 60000
-- A file's time of change comes from a clock that moves in ticks.
local FILE_CLOCK_LAG_S = 0.02

World.APP_KEY = APP_KEY

-- A chat's `owner` is whoever may know what is said in it. Each chat that names nobody is an owner of its own.
local function new_chats(random)
  local chats = {}
  local function add(owner, user, via, id, named_by)
    chats[#chats + 1] = { owner = owner, user = user, via = via, id = id, named_by = named_by, transcript = {} }
  end
  for _, user in ipairs({ "ann", "bob" }) do
    add(user, user, { "lua", "api" }, "one") -- the same ids for everybody
    add(user, user, { "lua", "api" }, "two")
    add(user, user, { "v1" }, nil, random:pick({ "user", "safety_identifier", "header" }))
  end
  add("local", nil, { "lua" }, "one")
  add("nobody-1", nil, { "v1" }, nil, "user")
  add("nobody-2", nil, { "v1" }, nil, "user")
  add("nobody-3", nil, { "api" }, "one")
  return chats
end

function World.open(subjects, random)
  local self = setmetatable({ subjects = subjects, dir = folders.with(), turns = {}, backends = {}, log = {} }, World)
  self.data_dir, self.files, self.chats = self.dir .. "/data", self.dir .. "/files", new_chats(random)
  assert(fs.mkdir(self.files))
  self.provider = provider.start(function(request, response) return self:on_model(request, response) end)
  self.server = assert(http.listen({
    host = "127.0.0.1",
    port = 0,
    handler = function(request, response) self:on_backend(request, response) end,
  }))
  local dialect = random:pick(hippo.json.keys(provider.models))
  self.settings = self.provider:settings(provider.models[dialect], { data_dir = self.data_dir })
  self:note("the dialect is %s", dialect)
  self:tell("setup", random)
  return self
end

-- Calls the function of that name in each subject that has one.
function World:tell(name, ...)
  for _, subject in ipairs(self.subjects) do
    if subject[name] then subject[name](self, ...) end
  end
end

function World:note(format, ...) table.insert(self.log, format:format(...)) end

-- Notes the first invariant that is broken, and logs later ones. It never raises, since mocks call it too.
function World:expect(holds, invariant, format, ...)
  if holds then return end
  if self.failure then return self:note('  it also breaks "%s": %s', invariant, format:format(...)) end
  self.failure = { invariant = invariant, detail = format:format(...) }
end

-- Something is about to happen at `point`: "model", or a backend's name. The turn's `interrupt` may strike there, once.
function World:reach(point, turn)
  local interrupt = turn and turn.interrupt
  if interrupt and interrupt.at == point then
    interrupt.skip = interrupt.skip - 1
    if interrupt.skip == -1 then interrupt.strike() end
  end
end

function World:on_model(request)
  local view = model.view(self, request)
  self:tell("on_request", request, view.turn or self.acting, view)
  self:reach("model", view.turn)
  return model.answer(view)
end

function World:on_backend(request, response)
  local name, path = request.path:match("^/(%w+)/?(.*)")
  self:tell("on_backend", name, request)
  local result = self.backends[name](request.method, path, hippo.json.decode(request.body or ""))
  self:reach(name, self.acting)
  response:json(200, result)
end

-- `part` is "front" or "worker", or nil for a process that is the whole agent.
function World:launch(part)
  local config = {
    part = part,
    path = "tests/lua/simulation/agent",
    settings = self.settings,
    variables = { WORLD_URL = self.server.url, FILES = self.files },
    serve = { serve_app_keys = { APP_KEY }, serve_operator_keys = { "kim:" .. OPERATOR_KEY } },
  }
  local command = { os.getenv("HIPPO"), "lua", "tests/lua/simulation/host.lua", hippo.json.encode(config) }
  return assert(hippo.exec(command, { stream = true }))
end

function World:start(part)
  self.process = self:launch(part)
  local line = self.process:read_line(ANSWER_TIMEOUT_MS)
  self.urls = line and hippo.json.decode(line) or error("the agent did not start: " .. self.process:stderr())
end

function World:kill()
  local process = self.process
  if not process then return end
  self.process, self.kills = nil, (self.kills or 0) + 1
  process:kill("KILL")
  process:wait()
  process:close()
end

-- The decoded answer, or nil if the process was killed meanwhile. Starts the process if it is not running.
function World:send(port, path, options)
  if not self.process then self:start() end
  local process = self.process
  options.url, options.timeout_ms = self.urls[port] .. path, ANSWER_TIMEOUT_MS
  local response, err = hippo.http(options)
  local is_sound = response and response.status ~= 500 or self.process ~= process
  self:expect(is_sound, "the host lives", "%s gave %s: %s", path, err or 500, process:stderr())
  return response and response:json()
end

-- Calls a method of the agent in its process.
function World:lua(method, ...)
  local answer = self:send("lua", "/" .. method, { method = "POST", body = hippo.json.encode(hippo.array({ ... })) })
  return answer and answer.result, answer and answer.error
end

function World:http(method, path, body, headers)
  headers = headers or {}
  headers.authorization = "Bearer " .. (headers.operator and OPERATOR_KEY or APP_KEY)
  headers.operator = nil
  return self:send("http", path, { method = method, json = body, headers = headers })
end

-- Makes a turn without sending it. `rounds` is the model's plan; see model.lua.
function World:turn(random, chat, text, rounds)
  local number = #self.turns + 1
  local turn =
    { number = number, chat = chat, via = random:pick(chat.via), rounds = rounds or {}, word = random:word() }
  turn.text = ("%s The word is %s. #%d"):format(text, turn.word, number)
  turn.request_id = random:one_in(2) and "request-" .. number or nil
  self.turns[number] = turn
  return turn
end

-- Sends a turn, or repeats it. Sets its `reply` and `result`, unless the process died first.
function World:play(turn)
  local chat = turn.chat
  self:note(
    "%s in %s by %s%s: %s",
    chat.owner,
    chat.id or "a front end",
    turn.via,
    turn.request_id and " with an id" or "",
    turn.text
  )
  self.acting = turn
  self:tell("on_send", turn)
  local reply, result = callers[turn.via](self, turn)
  self:note("  -> %s %s", result and result.status or "", (reply or "nothing"):sub(-200):gsub("%s+", " "))
  turn.reply, turn.result = reply or turn.reply, result
  if reply then self:tell("on_reply", turn, reply) end
  return turn
end

function World:say(random, chat, text, rounds) return self:play(self:turn(random, chat, text, rounds)) end

-- A chat of a named user or the local one.
function World:known_chat(random)
  local chat = random:pick(self.chats)
  return chat.owner:find("^nobody") and self:known_chat(random) or chat
end

-- Calls `fn(path, bytes)` for each file that the agent has written in its data folder.
-- With `since`, a time, it leaves out those that have not changed since then.
function World:each_file(fn, since, folder)
  folder = folder or self.data_dir
  for _, name in ipairs(fs.list(folder) or {}) do
    local path = folder .. "/" .. name
    local info = fs.stat(path) or { size = 0 }
    if info.type == "directory" then
      self:each_file(fn, since, path)
    elseif not (since and info.modified and info.modified < since - FILE_CLOCK_LAG_S) then
      local file <close> = io.open(path, "rb")
      fn(path, file and (file:read(info.size) or "") .. file:read("a") or "") -- "a" alone reads a kilobyte at a time
    end
  end
end

local function remove(path)
  for _, name in ipairs(fs.list(path) or {}) do
    remove(path .. "/" .. name)
  end
  os.remove(path)
end

function World:close_processes() self:kill() end

function World:__close()
  self:close_processes()
  self.provider:close()
  self.server:close()
  remove(self.dir)
end

return World

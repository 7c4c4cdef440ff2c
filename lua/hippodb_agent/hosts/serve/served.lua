---An agent behind a server. Every turn, by whatever protocol, is admitted and counted here.
local cache = require("hippodb_agent.lib.cache")
local callers = require("hippodb_agent.agent.callers")
local errors = require("hippodb_agent.lib.errors")
local feeds = require("hippodb_agent.hosts.serve.feed")
local json = require("hippodb_agent.core.json")
local time = require("hippodb_agent.core.time")

local M = {}

local REMEMBERED_WAITS = 10000

---Anyone can be a new guest, so a limit for each user holds for all guests together.
local GUESTS = callers.guest("")

---Bounds on options that the agent itself does not limit. A huge one would hold up every other turn while it is
---processed.
local MAX_OPTION_BYTES = { output = 65536, tool_scopes = 16384, request_id = 1024 }

---@class hippo.Served
---@field name string
---@field handle hippo.Agent or anything else with its methods
---@field running integer
---@field fleet? hippo.Fleet if workers run its turns
---@field feed hippo.Feed
---@field scheduled integer how many turns that a schedule began are running in this process
---@field reload_error? string
---@field draining? boolean
---@field on_news? fun(event: hippo.Event) hears what the feed does, and cannot wait
---@field on_reload? fun(event: hippo.Event) cannot wait
---@field package settings hippo.Settings
---@field package metrics hippo.Metrics
---@field package by_user table<string, integer>
---@field package waiting_data hippo.Cache each waiting turn's `data` by wait, since the agent never stores it
---@field package description? table
local Served = {}
Served.__index = Served

---Raises what opening raises.
---@param open fun(options: hippo.OpenOptions): hippo.Agent
---@param settings hippo.Settings
---@param metrics hippo.Metrics
---@return hippo.Served
function M.open(open, settings, metrics)
  local served = setmetatable({
    name = "",
    running = 0,
    scheduled = 0,
    feed = feeds.new(),
    settings = settings,
    metrics = metrics,
    by_user = {},
    waiting_data = cache.new(REMEMBERED_WAITS),
  }, Served)
  served.handle = open({
    settings = { announce_turns = "all" },
    on_event = function(event)
      if event.conversation then return served:hear(event) end
      if event.type ~= "reload" then return end
      served.reload_error, served.description = event.error and errors.from(event.error).message, nil
      metrics:add("reloads_total", 1, served.name, event.error and "failed" or "loaded")
      if served.on_reload then served.on_reload(event) end
    end,
  })
  served.fleet = (served.handle.handle --[[@as hippo.Front]]).fleet
  served.name = served:describe().name
  return served
end

---@package
---@param event hippo.Event about a conversation, from outside any request
function Served:hear(event)
  self.feed:publish(event)
  if self.on_news then self.on_news(event) end
  if not event.schedule or event.by_worker then return end
  if event.type == "turn_finished" then self.metrics:add("turns_total", 1, self.name, event.status) end
  if event.turn_id > 0 then self.scheduled = self.scheduled + (event.type == "turn_started" and 1 or -1) end
end

---Raises if the agent cannot answer.
---@param fresh? boolean the tools may have changed without a reload
---@return table
function Served:describe(fresh)
  if self.fleet then return self.fleet:describe() end
  if fresh or not self.description then self.description = assert(self.handle:request("describe")) end
  return self.description
end

---@return hippo.Error? problem why it could not run a turn now
function Served:probe() return self.fleet and self.fleet:check() or select(2, self.handle:request("health")) end

---A place among the agent's running work.
---@class hippo.Slot
---@field package served hippo.Served
---@field package since_ms number
---@field package user? string nil once it is given back
local Slot = {}
Slot.__index = Slot

function Slot:__close()
  local served, user = self.served, self.user
  if not user then return end
  self.user, served.running = nil, served.running - 1
  served.by_user[user] = served.by_user[user] > 1 and served.by_user[user] - 1 or nil
end

---Raises if the server is draining or at a limit.
---@param user string?
---@return hippo.Slot slot to be closed when the work is over
function Served:admit(user)
  user = callers.is_guest(user) and GUESTS or user or ""
  local own, settings = self.by_user[user] or 0, self.settings
  if self.draining then errors.raise("unavailable", "the server is shutting down") end
  if self.running >= settings.serve_max_turns then
    errors.raise("unavailable", "the agent has %d turns in progress, which is SERVE_MAX_TURNS", self.running)
  elseif own >= (settings.serve_max_user_turns or math.huge) then
    errors.raise("busy", "this user has %d turns in progress, which is SERVE_MAX_USER_TURNS", own)
  end
  self.running, self.by_user[user] = self.running + 1, own + 1
  return setmetatable({ served = self, user = user, since_ms = time.monotonic_ms() }, Slot)
end

---@param served hippo.Served
---@param on_event function?
---@return fun(event: hippo.Event)
local function observer(served, on_event)
  ---@type number?
  local started_ms = time.monotonic_ms()
  local metrics, name = served.metrics, served.name
  return function(event)
    if on_event then on_event(event) end
    local kind = event.type
    if kind == "text_delta" then
      if started_ms then metrics:observe("first_token_seconds", (time.monotonic_ms() - started_ms) / 1000, name) end
      started_ms = nil
    elseif kind == "tool_result" then
      metrics:add("tool_calls_total", 1, name, event.is_error and "error" or "ok")
    elseif kind == "llm_response" then -- not the turn's sums, which a resumed or repeated turn gives again
      metrics:add("tokens_total", event.tokens_in, name, "input")
      metrics:add("tokens_total", event.tokens_out, name, "output")
      metrics:add("tokens_total", event.cached_tokens or 0, name, "cached")
      metrics:add("tokens_total", event.cache_write_tokens or 0, name, "cache_write")
      metrics:add("cost_dollars_total", event.cost or 0, name)
    end
  end
end

---@param served hippo.Served
---@param result hippo.TurnResult
---@param data table?
---@param slot hippo.Slot
local function conclude(served, result, data, slot)
  served.metrics:count_turn(served.name, result.status, (time.monotonic_ms() - slot.since_ms) / 1000)
  for _, wait in ipairs(data and result.waiting or {}) do
    served.waiting_data:set(wait.id, data)
  end
end

---@class hippo.ServedTurn
---@field wait fun(): hippo.TurnResult?, hippo.Error? must be called, once
---@field stop fun()

---Raises if the turn is not admitted.
---@param text string
---@param options hippo.ChatOptions
---@return hippo.ServedTurn
function Served:start(text, options)
  for name, limit in pairs(MAX_OPTION_BYTES) do
    if options[name] and #json.encode(options[name]) > limit then
      errors.raise("too_large", "%s: is over the limit of %d bytes", name, limit)
    end
  end
  local slot, data = self:admit(options.user), options.data
  options.on_event = observer(self, options.on_event)
  local started, running = pcall(self.handle.start, self.handle, text, options)
  if not started then
    slot:__close()
    error(running, 0)
  end
  return {
    stop = function() running:stop() end,
    wait = function()
      local _ <close> = slot
      local result = running:wait()
      conclude(self, result, data, slot)
      return result
    end,
  }
end

---The `data` of the turn that a wait belongs to, if this process ran that turn.
---@param wait { id: string }
---@return table?
function Served:data_of(wait) return self.waiting_data:get(wait.id) end

---Raises if the turn is not admitted. Nobody's leaving stops it: a decision or an answer is carried out.
---@param wait hippo.WaitOutcome
---@param method "decide"|"answer"
---@param args table
---@return hippo.ServedTurn
function Served:settle(wait, method, args)
  local slot = self:admit(wait.user)
  args.id, args.on_event = wait.id, observer(self, args.on_event)
  return {
    stop = function() end,
    wait = function()
      local _ <close> = slot
      local result, err = self.handle:request(method, args)
      if not result then return nil, err end
      result.error = result.error and errors.from(result.error)
      self.waiting_data:take(wait.id)
      conclude(self, result, args.data, slot)
      return result
    end,
  }
end

return M

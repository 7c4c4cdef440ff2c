---The `ctx` of tools and hooks. Its costlier fields are made when first used.
local M = {}

---@class hippo.Context
---@field user? string nil for the local user, and for a guest
---@field anonymous? true for a guest: a server's caller who named nobody
---@field conversation string
---@field call_id? string
---@field data table the host's values for this turn, which are never stored or shown to the model
---@field timezone? string
---@field api hippo.Backend the tool's backend, or the only one, or the one named "default"
---@field apis table<string, hippo.Backend>
---@field memory any this user's memory; nil with MEMORY off, and for a guest
---@field log table<"debug"|"info"|"warn"|"error", fun(...)> writes to the agent log, masked; may itself be called
---@field schedule fun(options: hippo.ScheduleOptions): hippo.Schedule?, hippo.Error? by default for this conversation
---@field client? hippo.McpClient when an MCP client calls the tool directly
---@field ask fun(text: string, schema: table|string|nil): any waits for the user's answer
---@field step fun(name: string, fn: function, ...): any, any runs `fn` once, however often the tool is resumed
---@field progress fun(progress: number, total: number?, message: string?) sends a "tool_progress" event

---@param turn hippo.Turn
---@return table
local function new_log(turn)
  local log = {}
  for _, level in ipairs({ "debug", "info", "warn", "error" }) do
    log[level] = function(...)
      local values = table.pack(select(... == log and 2 or 1, ...))
      local is_format = values.n > 1 and type(values[1]) == "string" and values[1]:find("%%[%d.]*[sdqfgx]")
      for i = 1, is_format and 0 or values.n do
        values[i] = tostring(values[i])
      end
      local message = is_format and string.format(table.unpack(values, 1, values.n)) or table.concat(values, " ")
      turn:log(level:upper(), "%s", turn:mask(message))
    end
  end
  return setmetatable(log, { __call = log.info })
end

---@type table<string, fun(turn: hippo.Turn, tool: hippo.Tool?, ctx: hippo.Context): any>
local MAKE = {
  api = function(turn, tool, ctx)
    return require("hippodb_agent.agent.backend").default(turn.runtime, tool, getmetatable(ctx).call, turn)
  end,
  apis = function(turn, tool, ctx)
    return require("hippodb_agent.agent.backend").all(turn.runtime, tool, getmetatable(ctx).call, turn)
  end,
  ask = function(_, _, ctx)
    local answers = require("hippodb_agent.agent.turn.waiting.answers")
    return function(text, schema) return answers.ask(getmetatable(ctx).call, text, schema) end
  end,
  step = function(_, _, ctx)
    local replay = require("hippodb_agent.agent.replay")
    return function(name, fn, ...) return replay.step(getmetatable(ctx).call, name, fn, ...) end
  end,
  data = function(turn)
    turn.has_read_data = true
    return turn.data
  end,
  log = new_log,
  progress = function(turn, tool, ctx)
    return function(progress, total, message)
      turn:emit({
        type = "tool_progress",
        tool = tool and tool.name,
        call_id = ctx.call_id,
        round = turn.round,
        progress = progress,
        total = total,
        message = message and turn:mask(message),
      })
    end
  end,
}

---@param ctx hippo.Context
---@param name string
---@return any
local function make_field(ctx, name)
  local origin = getmetatable(ctx)
  local make = MAKE[name] or origin.turn.runtime.context_fields[name]
  local value = make and make(origin.turn, origin.tool, ctx)
  ctx[name] = value
  return value
end

---@param turn hippo.Turn
---@param call? hippo.Call
---@return hippo.Context
function M.new(turn, call)
  local ctx = {
    user = not turn.is_guest and turn.user or nil,
    anonymous = turn.is_guest or nil,
    conversation = turn.conversation_id,
    call_id = call and call.id,
    timezone = turn.timezone,
  }
  return setmetatable(ctx, { __index = make_field, turn = turn, call = call, tool = call and call.tool })
end

return M

---ctx.api for a backend that is an SQLite file.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.database")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local replay = require("hippodb_agent.agent.replay")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---@class hippo.Call
---@field renamed? table<string, string> the fields of its result that have another name at their source

local DEFAULT_MAX_ROWS = 1000

---@class hippo.DatabaseOptions
---@field sqlite string the file, relative to the agent's folder; may hold `${VAR}`
---@field write? boolean
---@field max_rows? integer

---@class hippo.Database
---@field package runtime hippo.Runtime
---@field package name string
---@field package tool? hippo.Tool
---@field package call? hippo.Call
local Database = {}
Database.__index = Database

---@param runtime hippo.Runtime
---@param name string
---@return string? path, hippo.Error? err
function M.locate(runtime, name)
  local written, unset = runtime.expand(runtime.role.backends[name].sqlite)
  local path = written and files.join(runtime.dir, written)
  local real = path and (fs.stat(path) or {}).type == "file" and fs.realpath(path)
  if real then return real end
  return nil, errors.new("config", ("the backend %q: %s"):format(name, unset or ("there is no file " .. path)))
end

---@private
---@param sql string
---@param params string JSON
---@param may_write boolean
---@return table? result, hippo.Error? err
function Database:execute(sql, params, may_write)
  local path, err = M.locate(self.runtime, self.name)
  if not path then return nil, err end
  local options = self.runtime.role.backends[self.name] --[[@as hippo.DatabaseOptions]]
  local result, failure, renamed = core.query(path, sql, params, options.max_rows or DEFAULT_MAX_ROWS, may_write)
  if self.call and next(renamed or {}) then self.call.renamed = tables.with(self.call.renamed or {}, renamed) end
  if not failure then return result end
  return nil, errors.new(failure.code, ("The database %s failed: %s"):format(self.name, failure.message))
end

---A stand-in answers with rows or `nil, err`. A recording answers as for any backend, with a body and a status.
---@param answer any
---@param status any
---@return table? result, any err
local function read_stand_in(answer, status)
  if type(answer) ~= "string" then return answer, status end
  if status == 200 then return json.decode(answer) end
  return nil, errors.new("invalid", answer)
end

---Runs one statement. Gives its rows, or `{ changes, last_id }`, or `nil, err`: all ready to return from a tool.
---@param sql string
---@param params? table a list for `?`, or a map for `:name`
---@return table? result, hippo.Error? err
function Database:query(sql, params)
  check.type("sql", sql, "string")
  check.type("params", params, "table?")
  local runtime, name = self.runtime, self.name
  local encoded = params and next(params) and json.encode(params) or "[]"
  local stand_in, target = (runtime.options.backends or {})[name], sql .. " " .. encoded
  if stand_in then
    return read_stand_in(stand_in({ method = "QUERY", target = target, sql = sql, params = params or {} }))
  end
  local options = runtime.role.backends[name] --[[@as hippo.DatabaseOptions]]
  -- A read is not put in the journal before it begins, so a write from one could be repeated after a crash.
  local may_write = options.write and not (self.tool and self.tool.effect == "read")
  -- SQLite says which statements write, by refusing them on a read-only connection.
  local result, err = replay.write(self.call, nil, function() return self:execute(sql, encoded, false) end)
  if err and may_write and err.code ~= "too_large" then
    result, err = replay.write(self.call, name .. " " .. sql, function() return self:execute(sql, encoded, true) end)
  end
  if runtime.on_exchange then
    runtime.on_exchange(name, "QUERY", target, err and 400 or 200, err and err.message or json.encode(result))
  end
  return result, err
end

---@param runtime hippo.Runtime
---@param name string
---@param tool hippo.Tool?
---@param call hippo.Call?
---@return hippo.Database
function M.new(runtime, name, tool, call)
  return setmetatable({ runtime = runtime, name = name, tool = tool, call = call }, Database)
end

return M

---What a host can ask of an agent's memory. The replies are not masked: they are for the user or the operator.
local Turn = require("hippodb_agent.agent.turn")
local errors = require("hippodb_agent.lib.errors")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local only = require("hippodb_agent.lib.tables").only

local M = {}

local DEFAULT_GRAPH_LIMIT = 200

---Checks a request's arguments, and gives the fabric that it is about, with the user's finished exchanges in it.
---@param runtime hippo.Runtime
---@param method string
---@param args table
---@param fields table<string, string> besides `user` and `shared`
---@return hippo.Memory
function M.client_for(runtime, method, args, fields)
  fields.user, fields.shared = "string?", "boolean?"
  Turn.check_args(method, args, fields)
  local memory = memory_feature.of(runtime)
  if args.shared or not memory.is_private then assert(memory:provision()) end
  if not args.shared then memory:catch_up(args.user) end
  memory:settle(args.user)
  return args.shared and memory.shared or memory:of(args.user)
end

---For each operation that gives logged messages, takes those of other users out of its reply.
---@type table<string, fun(reply: table, author: string)>
local KEEP_OWN_MESSAGES = {
  recall = function(reply, author)
    reply.results = only(
      reply.results,
      function(item) return not item.logged or exchanges.is_by(item.session, author) end
    )
  end,
  conversations = function(reply, author)
    reply.conversations = only(reply.conversations, function(item) return exchanges.is_by(item.sessionId, author) end)
    reply.returned = #reply.conversations
  end,
  export = function(reply, author)
    reply.text = reply.text:gsub("[^\n]+\n", function(line)
      local record = json.decode(line)
      if record.record == "end" then return ('{"record":"end","records":%d}\n'):format(reply.records) end
      if not record.logged or exchanges.is_by(record.session, author) then return line end
      reply.records = reply.records - 1
      return ""
    end)
  end,
}

---A call on a user's behalf, who even in a fabric that all share sees only their own messages.
---@param runtime hippo.Runtime
---@param client hippo.Memory
---@param whose { user: string?, shared: boolean? }
---@param op string
---@param args? table
---@return table? reply, hippo.Error? err
local function call_for(runtime, client, whose, op, args)
  local reply, err = client:call(op, args)
  local narrow = not (memory_feature.of(runtime).is_private or whose.shared) and KEEP_OWN_MESSAGES[op]
  if reply and narrow then narrow(reply, exchanges.author(whose.user)) end
  return reply, err
end

---Any operation of the memory interface on one fabric.
function M.memory(runtime, args)
  local client = M.client_for(runtime, "memory", args, { op = "string", args = "table?" })
  if args.op == "erase" or args.op:find("_fabrics?$") then
    return nil,
      errors.new(
        "invalid",
        ('memory: %s is not for one fabric\'s contents; to erase, use the request "erase"'):format(args.op)
      )
  end
  return call_for(runtime, client, args, args.op, args.args)
end

function M.memory_graph(runtime, args)
  local client =
    M.client_for(runtime, "memory_graph", args, { as_of = "string?", query = "string?", limit = "integer?" })
  local as_of, query = args.as_of ~= "" and args.as_of or nil, args.query ~= "" and args.query or nil
  local graph, err = client:call(
    "graph",
    { asOf = as_of, query = query, limit = args.limit or DEFAULT_GRAPH_LIMIT, excludeTypes = "SEED,SAFETY" }
  )
  if graph and graph.truncated == nil and (as_of or query) then
    return nil, errors.new("unsupported", "this memory server gives only the whole of today's graph")
  end
  return graph, err
end

function M.memory_search(runtime, args)
  local client = M.client_for(runtime, "memory_search", args, { query = "string", limit = "integer?" })
  local request = { query = args.query, limit = args.limit, excludeTypes = { "SEED", "SAFETY" } }
  return call_for(runtime, client, args, "recall", request)
end

function M.memory_think(runtime, args)
  local client =
    M.client_for(runtime, "memory_think", args, { about = "string", as_of = "string?", limit = "integer?" })
  return client:call(
    "think",
    { about = args.about, asOf = args.as_of, maxResults = args.limit, excludeTypes = { "SEED", "SAFETY" } }
  )
end

function M.memory_facts(runtime, args)
  local client = M.client_for(runtime, "memory_facts", args, { label = "string", attribute = "string?" })
  return client:call("fact_history", { label = args.label, attribute = args.attribute })
end

function M.memory_export(runtime, args)
  local reply, err = call_for(runtime, M.client_for(runtime, "memory_export", args, {}), args, "export")
  require("hippodb_agent.core.task").sleep(0) -- it may be megabytes, so others run between decoding and encoding it
  return reply, err
end

return M

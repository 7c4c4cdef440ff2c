---What a host can ask of an agent's memory. The replies are not masked: they are for the user or the operator.
local Turn = require("hippodb_agent.turn")
local errors = require("hippodb_agent.errors")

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
  local memory = runtime.memory
  if args.shared or not memory.is_private then assert(memory:provision()) end
  memory:settle(args.user)
  return args.shared and memory.shared or memory:of(args.user)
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
  return client:call(args.op, args.args)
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
  return client:call("recall", { query = args.query, limit = args.limit, excludeTypes = { "SEED", "SAFETY" } })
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

function M.memory_export(runtime, args) return M.client_for(runtime, "memory_export", args, {}):call("export") end

return M

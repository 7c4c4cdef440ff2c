---The routes for a user's memory.
local access = require("hippodb_agent.hosts.serve.access")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local query = require("hippodb_agent.http.query")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local GRAPH_CONCEPTS = 150

---The arguments for the agent. An unknown parameter is refused, since a misspelt one could widen an erasure.
---@param visit hippo.Visit
---@param names string those that this route takes, besides `user`
---@return table
local function arguments(visit, names)
  local args, known = {}, { user = true }
  for name in names:gmatch("%S+") do
    known[name] = true
  end
  for name, value in pairs(visit.request.query) do
    if not known[name] then errors.raise("invalid", "unknown parameter %q; there are: user %s", name, names) end
    if value == "" and visit.request.method == "DELETE" then errors.raise("invalid", "%s: is empty", name) end
    args[name] = value ~= "" and value or nil
  end
  for _, flag in ipairs({ "all", "shared", "preview" }) do
    if args[flag] and args[flag] ~= "true" then errors.raise("invalid", "%s: expected true", flag) end
    args[flag] = args[flag] and true
  end
  args.limit, args.offset = query.integer(visit.request, "limit"), query.integer(visit.request, "offset")
  if args.shared and not visit.caller.operator then errors.raise("forbidden", "shared takes an operator key") end
  args.user = access.user_for(visit.caller, args.user, "operator")
  visit.user = args.user
  if not (args.user or visit.caller.may_be_local) then
    errors.raise("forbidden", "a request that names nobody has no memory, and naming a user here takes an operator key")
  end
  return args
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.graph(visit)
  local args = arguments(visit, "query as_of shared")
  args.limit = GRAPH_CONCEPTS
  return visit.agent.handle:request("memory_graph", args)
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.facts(visit)
  local args = arguments(visit, "concept shared")
  if not args.concept then errors.raise("invalid", "concept: is required") end
  return visit.agent.handle:request("memory_facts", { user = args.user, label = args.concept, shared = args.shared })
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.concepts(visit)
  return visit.agent.handle:request("memory_concepts", arguments(visit, "query as_of shared limit offset"))
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.concept(visit)
  local args = arguments(visit, "concept as_of shared")
  if not args.concept then errors.raise("invalid", "concept: is required") end
  return visit.agent.handle:request("memory_concept", args)
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.messages(visit)
  local args = arguments(visit, "query limit offset")
  return visit.agent.handle:request("memory_messages", args)
end

---A user's own rules are a part of their memory, so they may read and retire them.
---@param visit hippo.Visit
---@return table
function M.rules(visit)
  local rules, err = visit.agent.handle:request("rules", arguments(visit, ""))
  if err and err.code ~= "not_found" then error(err) end -- an agent that can have no rules lacks the request
  return { rules = json.array(tables.only(rules or {}, function(rule) return rule.origin == "user" end)) }
end

---@param visit hippo.Visit
---@return table
function M.retire_rule(visit)
  local args = arguments(visit, "label version")
  if not args.label then errors.raise("invalid", "label: is required") end
  assert(visit.agent.handle:request("own_rule_retire", args))
  return { label = args.label, active = false }
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.export(visit)
  local reply, err = visit.agent.handle:request("memory_export", arguments(visit, ""))
  require("hippodb_agent.core.task").sleep(0) -- it may be megabytes, so others run between decoding and encoding it
  return reply, err
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.erase(visit)
  local args = arguments(visit, "all concept attribute value text id preview")
  if not (args.all or visit.caller.operator) and visit.agent:describe(true).memory_scope == "agent" then
    errors.raise(
      "forbidden",
      "all users share this memory, so erasing from it takes an operator key; all=true does not"
    )
  end
  local result, err = visit.agent.handle:erase(args)
  if result and not args.preview then visit.runs:forget(args.user) end
  return result and { erased = result.erased, kept = result.kept, preview = result.preview }, err
end

return M

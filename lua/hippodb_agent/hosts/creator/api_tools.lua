-- The interview's tools for finding an API and choosing from it.
local backends = require("hippodb_agent.hosts.creator.backends")
local check = require("hippodb_agent.lib.check")
local documents = require("hippodb_agent.features.openapi.document")
local hippo = require("hippodb_agent")
local openapi = require("hippodb_agent.features.openapi")

local json = hippo.json

local MAX_LISTED = 60
local MAX_PROBLEMS_SHOWN = 10
local USUAL_PLACES = {
  "/openapi.json",
  "/openapi.yaml",
  "/swagger.json",
  "/swagger.yaml",
  "/api-docs",
  "/v3/api-docs",
  "/v2/api-docs",
  "/v1/openapi.json",
  "/api/openapi.json",
  "/docs/openapi.json",
  "/swagger/v1/swagger.json",
}

local function first(list, count) return table.move(list, 1, math.min(#list, count), 1, hippo.array()) end

local function describe_groups(plan)
  local totals, chosen, lines = {}, {}, {}
  for _, operation in ipairs(plan.operations) do
    totals[operation.group] = (totals[operation.group] or 0) + 1
    chosen[operation.group] = (chosen[operation.group] or 0) + (plan.left_out[operation.name] and 0 or 1)
  end
  for i, group in ipairs(json.keys(totals)) do
    lines[i] = ("%s (%d of %d chosen)"):format(group, chosen[group], totals[group])
  end
  return table.concat(lines, ", ")
end

local function import(plan, api)
  plan:import(api)
  return {
    title = api.title,
    url = api.url,
    operations = #api.operations,
    groups = describe_groups(plan),
    ways_to_authorise = first(api.credentials, MAX_PROBLEMS_SHOWN),
    left_out = first(api.skipped, MAX_PROBLEMS_SHOWN),
    left_out_count = #api.skipped,
    warnings = first(api.warnings, MAX_PROBLEMS_SHOWN),
  }
end

local function probe(interview, base_url)
  if not documents.is_url(base_url) then return nil, "base_url must start with http:// or https://" end
  local attempts, first_problem = {}, nil
  for i, place in ipairs(USUAL_PLACES) do
    attempts[i] = hippo.spawn(openapi.read, base_url:gsub("/+$", "") .. place, { settings = interview.settings })
  end
  local found
  for _, attempt in ipairs(attempts) do
    if not found then
      local api, problem = attempt:wait()
      found, first_problem = api, first_problem or problem
    end
    attempt:cancel()
  end
  if found then return import(interview.plan, found) end
  return nil, ("no document at any of %d usual places; the first gave: %s"):format(#USUAL_PLACES, first_problem)
end

-- An endpoint is written as a document of its own, so that the one reader turns it into an operation.
local function add_endpoint(plan, args)
  local parameters, body = {}, { type = "object", properties = {}, required = {} }
  for _, field in ipairs(args.fields or {}) do
    local schema = { type = field.type or "string", description = field.description, enum = field.enum }
    if field["in"] == "body" then
      body.properties[field.name] = schema
      if field.required then table.insert(body.required, field.name) end
    else
      table.insert(parameters, { name = field.name, ["in"] = field["in"], required = field.required, schema = schema })
    end
  end
  local source = { operationId = args.name, summary = args.summary, tags = { args.group }, parameters = parameters }
  source.requestBody = next(body.properties) and { content = { ["application/json"] = { schema = body } } }
  local document = { openapi = "3.1.0", paths = { [args.path] = { [args.method:lower()] = source } } }
  local api, problem = openapi.read("the endpoint", { document = document })
  if not api then return nil, problem end
  local added, place = api.operations[1], #plan.operations + 1
  for i, operation in ipairs(plan.operations) do
    if operation.method == added.method and operation.path == added.path then
      place = i
    elseif operation.name == added.name then
      return nil, ("there is already a tool named %s; give another name"):format(added.name)
    end
  end
  plan.operations[place], plan.left_out[added.name] = added, nil
  return { tool = added.name, group = added.group }
end

local function select_endpoints(plan, args)
  local known, listed = {}, { only = {}, add = {}, remove = {} }
  for _, operation in ipairs(plan.operations) do
    known[operation.name], known[operation.group] = true, true
  end
  for field, words in pairs(listed) do
    for _, word in ipairs(args[field] or {}) do
      if not known[word] then
        return nil, ("there is no tool or group %q%s"):format(word, check.suggest(word, known))
      end
      words[word] = true
    end
  end
  for _, operation in ipairs(plan.operations) do
    local function is_in(field) return listed[field][operation.name] or listed[field][operation.group] end
    local chosen = args.all or is_in("only") or is_in("add") or not args.only and not plan.left_out[operation.name]
    plan.left_out[operation.name] = (not chosen or is_in("remove")) and true or nil
  end
  return { chosen = #plan:chosen(), groups = describe_groups(plan) }
end

local function show_endpoints(plan, group)
  if not plan.operations[1] then return "There are no endpoints yet." end
  local lines = {}
  for _, operation in ipairs(plan.operations) do
    if operation.group == (group or operation.group) then
      local mark = plan.left_out[operation.name] and "[ ]" or "[x]"
      local route = operation.method .. " " .. operation.path
      lines[#lines + 1] = ("%s %s: %s, %s"):format(mark, operation.name, route, operation.summary)
    end
  end
  if lines[1] and (group or #lines <= MAX_LISTED) then return table.concat(lines, "\n") end
  return "Ask for one of these groups: " .. describe_groups(plan)
end

local function set_backend(plan, args)
  if args.url and not backends.is_plain_url(args.url) then
    return nil, "url must be like https://host/path, with no query or password"
  end
  local is_named = args.auth == "header" or args.auth == "query" or args.auth == "cookie"
  if is_named and not args.name then return nil, "name is needed for the " .. args.auth end
  plan.url = args.url or plan.url
  if args.auth then
    plan.credentials = { args.auth ~= "none" and { kind = args.auth, name = is_named and args.name or nil } or nil }
    plan.is_open = false
  end
  return { url = plan.url, auth = plan.credentials[1] and plan.credentials[1].kind or "none" }
end

local FIELD = {
  type = "object",
  required = { "name", "in" },
  properties = {
    name = { type = "string" },
    ["in"] = { type = "string", enum = { "path", "query", "header", "body" } },
    type = { type = "string", enum = { "string", "integer", "number", "boolean", "array", "object" } },
    description = { type = "string" },
    required = { type = "boolean" },
    enum = { type = "array", items = { type = "string" } },
  },
}

---@param interview hippo.Interview
---@return hippo.Tool[]
return function(interview)
  local plan = interview.plan
  local function unless_said(field)
    return function(args) return not interview:was_said(args[field]) and "You did not name this address yourself." end
  end
  return {
    hippo.tool({
      name = "creator_import_openapi",
      description = "Read a Swagger 2.0 or OpenAPI 3 document. Its operations replace the endpoints, all chosen.",
      parameters = { source = { "string", "A file's path or a URL, exactly as the user gave it" } },
      approval = unless_said("source"),
      run = function(args)
        local api, problem = openapi.read(args.source, { settings = interview.settings })
        return api and import(plan, api), problem
      end,
    }),
    hippo.tool({
      name = "creator_probe_api",
      description = "Look for an OpenAPI document at a server's usual places, and import it.",
      parameters = { base_url = { "string", "Exactly as the user gave it" } },
      approval = unless_said("base_url"),
      run = function(args) return probe(interview, args.base_url) end,
    }),
    hippo.tool({
      name = "creator_add_endpoint",
      description = "Add an endpoint by hand, or replace the one with the same method and path.",
      parameters = {
        method = { "string", enum = { "GET", "POST", "PUT", "PATCH", "DELETE" } },
        path = { "string", "Such as /orders/{id}" },
        summary = { "string", "What it does, for the model that will call it" },
        name = { "string?", "The tool's name, such as order_get" },
        group = "string?",
        fields = { "array?", "Its parameters, and the fields of its JSON body", items = FIELD },
      },
      run = function(args) return add_endpoint(plan, args) end,
    }),
    hippo.tool({
      name = "creator_show_endpoints",
      description = "List the endpoints, with [x] before those that are chosen.",
      parameters = { group = "string?" },
      effect = "read",
      run = function(args) return show_endpoints(plan, args.group) end,
    }),
    hippo.tool({
      name = "creator_select_endpoints",
      description = "Choose the endpoints that become tools. The lists hold names of tools or of groups.",
      parameters = { all = "boolean?", only = "string[]?", add = "string[]?", remove = "string[]?" },
      run = function(args) return select_endpoints(plan, args) end,
    }),
    hippo.tool({
      name = "creator_set_backend",
      description = "Set the API's address, or how it is authorised. Takes no secret.",
      parameters = {
        url = "string?",
        auth = { "string?", enum = { "none", "bearer", "basic", "header", "query", "cookie" } },
        name = { "string?", "Of the header, query parameter or cookie", pattern = "^[A-Za-z0-9_.-]+$" },
      },
      run = function(args) return set_backend(plan, args) end,
    }),
  }
end

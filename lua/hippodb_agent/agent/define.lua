---hippo.agent, hippo.tool and hippo.hook: check what an author wrote, and name the line of a mistake.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local schema = require("hippodb_agent.lib.schema")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---@class hippo.Tool
---@field name string
---@field description? string
---@field parameters? table a JSON Schema, or its shorthand
---@field run fun(args: table, ctx: hippo.Context, call: hippo.Call): any, any gives a result, or `nil, err`
---@field effect? "read"|"idempotent"|"write"
---@field atomic? boolean finishes even if the turn is cancelled
---@field approval? boolean|string|fun(args: table, ctx: hippo.Context): (boolean|string)? a string gives the reason
---@field timeout_ms? integer
---@field backend? string the one behind `ctx.api`
---@field sensitive_fields? table<string, string>
---@field summarize_threshold? integer
---@field reveal? string[]
---@field domain? string
---@field route? string the HTTP request that it makes, such as "GET /orders/{id}", for discovery
---@field fields? string[] the paths of its result to keep
---@field related? string[]
---@field keywords? string[]
---@field examples? string[]
---@field always_on? boolean in the tool list, whatever discovery picks
---@field hidden? boolean can be called, but is in no list until its feature offers it
---@field builtin? boolean one of ours, and so in every scope
---@field source? string where it comes from, if not the author's Lua: "builtin", "c", "mcp", "openapi", "hub"
---@field traits? hippo.Traits

---What other features need to know of a built-in tool, so that none goes by its name.
---@class hippo.Traits
---@field computes? boolean its result is worked out from its arguments, so a number in it is no account or card
---@field goes_with_turn? boolean its effect is undone when its turn is taken back
---@field gives_passages? boolean its results are among the turn's sources
---@field memory? string the operation on memory that it makes
---@field reads_history? boolean it fetches what a compaction removed, and is listed only after one
---@field runs_apart? boolean its calls in one round do not touch each other, so they run together
---@field hands_over? boolean it gives the conversation to a specialist
---@field is_for? fun(user: string?): boolean only some users may know of it, and it is hidden from the others
---@field sees_masked? boolean it works on masked text alone, so nothing is revealed to it or masked after it

---@class hippo.Hook
---@field name string
---@field on "turn_start"|"before_model"|"before_tool"|"after_tool"|"turn_end"
---@field tools? string[] prefixes of the tools that it applies to; all by default
---@field run fun(subject: table, ctx: hippo.Context): table?
---@field timeout_ms? integer

---@class hippo.Role
---@field name string
---@field display_name? string
---@field fabric? string
---@field system_prompt? string
---@field instructions? string|fun(ctx: hippo.Context): string? for each turn; sent again only if it changes
---@field safety_header? string
---@field app_context? table<string, string|number>
---@field tool_scopes? string[]
---@field always_on_tools? string[]
---@field builtins? table
---@field tools? hippo.Tool[]
---@field hooks? hippo.Hook[]
---@field features? string[] modules in the agent's folder, each a `hippo.Feature`
---@field backends? table<string, hippo.BackendOptions>
---@field knowledge? table<string, string|{ path: string, description: string? }> folders of documents, by name
---@field mcp? table
---@field tool_overrides? table<string, table>
---@field topics? table<string, string[]> for discovery: a word of the tools, and what users say for it
---@field expose? string[]
---@field seed? string|table
---@field rules? table
---@field gateway? table
---@field memory_formats? table<string, function>
---@field network? table
---@field settings? table<string, any>

local TOOL_FIELDS = {
  name = "string",
  description = "string?",
  parameters = "table?",
  run = "function",
  effect = "string?",
  atomic = "boolean?",
  approval = "boolean|string|function?",
  timeout_ms = "integer?",
  backend = "string?",
  sensitive_fields = "table?",
  summarize_threshold = "integer?",
  reveal = "strings?",
  domain = "string?",
  route = "string?",
  fields = "strings?",
  related = "strings?",
  keywords = "strings?",
  examples = "strings?",
  always_on = "boolean?",
}
local HOOK_FIELDS = { name = "string", on = "string", tools = "strings?", run = "function", timeout_ms = "integer?" }
local ROLE_FIELDS = {
  name = "string",
  display_name = "string?",
  fabric = "string?",
  system_prompt = "string?",
  instructions = "string|function?",
  safety_header = "string?",
  app_context = "table?",
  tool_scopes = "strings?",
  always_on_tools = "strings?",
  builtins = "table?",
  tools = "table?",
  hooks = "table?",
  features = "strings?",
  backends = "table?",
  knowledge = "table?",
  mcp = "table?",
  tool_overrides = "table?",
  topics = "table?",
  expose = "strings?",
  seed = "string|table?",
  rules = "table?",
  gateway = "table?",
  memory_formats = "table?",
  network = "table?",
  settings = "table?",
}
local BACKEND_FIELDS = {
  url = "string?",
  handler = "function?",
  bearer = "string|function?",
  oauth = "table|boolean?",
  basic = "table?",
  headers = "table|function?",
  query = "table?",
  timeout_ms = "integer?",
  openapi = "string|table?",
}
local FOLDER_FIELDS = { path = "string", description = "string?" }
local DATABASE_FIELDS = { sqlite = "string", write = "boolean?", max_rows = "integer?" }
local EFFECTS = { read = true, idempotent = true, write = true }
local MOMENTS = { turn_start = true, before_model = true, before_tool = true, after_tool = true, turn_end = true }
local FAMILIES =
  { memory = true, calculators = true, clock = true, system = true, files = true, desktop = true, reminders = true }
local DEFAULT_FAMILIES = { "memory", "calculators", "clock" }
local NO_TRAITS = {}
local NO_TIME = "timeout_ms: expected at least 1"

-- These marks are recognised by their `defines` field and not by identity, since this module may be unloaded and loaded
-- again while a definition lives (features/init.lua).
local MARKS = { tool = { defines = "tool" }, hook = { defines = "hook" }, agent = { defines = "agent" } }

---@param value any
---@return "tool"|"hook"|"agent"|nil
function M.kind(value)
  local mark = getmetatable(value)
  return type(mark) == "table" and rawget(mark, "defines") or nil
end

---@param name string
---@param value string?
---@param allowed table<string, true>
---@return string? problem, string field
local function choice_problem(name, value, allowed)
  if value == nil or allowed[value] then return nil, name end
  return ("%s: expected one of %s, got %q"):format(name, table.concat(json.keys(allowed), ", "), value), name
end

---@param tool table becomes complete
---@return string? problem, any? field
local function complete_tool(tool)
  if tool.name == "" or #tool.name > 128 or tool.name:find("[%c ]") then
    return "name: expected 1 to 128 characters without spaces", "name"
  end
  if tool.timeout_ms and tool.timeout_ms < 1 then return NO_TIME, "timeout_ms" end
  local parameters, problem = schema.normalize(tool.parameters or { type = "object", properties = {} })
  if not parameters then return "parameters: " .. problem, "parameters" end
  if type(parameters) ~= "table" or type(parameters.type) == "string" and parameters.type ~= "object" then
    return 'parameters: expected an object; write a lone field "type" as { "string", "What it is" }', "parameters"
  end
  if tool.route and not tool.route:find("^%u+ /") then
    return 'route: expected one such as "GET /orders/{id}"', "route"
  end
  for _, path in ipairs(tool.fields or {}) do
    if not require("hippodb_agent.lib.conditions.paths").parse(path) then
      return ('fields: %q is not a path such as "user.name"'):format(path), "fields"
    end
  end
  tool.traits = tool.traits or NO_TRAITS
  tool.parameters, tool.description, tool.effect = parameters, tool.description or "", tool.effect or "write"
  return choice_problem("effect", tool.effect, EFFECTS)
end

---@param hook table
---@return string? problem, any? field
local function complete_hook(hook)
  if hook.tools and not hook.on:find("_tool$") then return "tools: only for before_tool and after_tool", "tools" end
  if hook.timeout_ms and hook.timeout_ms < 1 then return NO_TIME, "timeout_ms" end
  return choice_problem("on", hook.on, MOMENTS)
end

---Makes a map, from family to its options or true, of a list of names with or without `family = options` entries.
---@param role table
---@return string? problem, any? field
local function complete_builtins(role)
  local families = {}
  for key, value in pairs(role.builtins or DEFAULT_FAMILIES) do
    local name = type(key) == "number" and value or key
    if not FAMILIES[name] then return choice_problem("builtins", tostring(name), FAMILIES) end
    families[name] = type(key) == "number" and (families[name] or true) or value or nil
  end
  role.builtins = families
end

---@param role table
---@return string? problem, any? field
local function nested_problem(role)
  for _, name in ipairs(json.keys(role.backends or {})) do
    local backend = role.backends[name]
    if type(backend) == "string" then backend = { url = backend } end
    local is_database = type(backend) == "table" and backend.sqlite
    local problem, field = check.fields_problem(backend, is_database and DATABASE_FIELDS or BACKEND_FIELDS)
    if not (problem or is_database or backend.url or backend.handler or backend.openapi) then
      problem = "it needs a url"
    end
    problem = problem or backend.oauth and require("hippodb_agent.http.oauth.options").problem(backend)
    if problem then return ("backends.%s: %s"):format(name, problem), field or name end
  end
  for _, name in ipairs(json.keys(role.tool_overrides or {})) do
    local override = role.tool_overrides[name]
    local whole = type(override) == "table" and tables.with(override) or {}
    whole.name, whole.run = "tool", print
    local problem, field = check.fields_problem(whole, TOOL_FIELDS)
    problem = problem or check.problem("it", override, "table") or complete_tool(whole)
    if problem then return ("tool_overrides.%s: %s"):format(name, problem), field or name end
  end
  for name, folder in pairs(role.knowledge or {}) do
    if type(name) ~= "string" or not name:find("^[%w_.-]+$") or name == "path" then
      return 'knowledge: expected folders by name, as in { handbook = { path = "docs/" } }', "knowledge"
    end
    local problem = type(folder) ~= "string" and check.fields_problem(folder, FOLDER_FIELDS)
    if problem then return ("knowledge.%s: %s"):format(name, problem), name end
  end
  for name, words in pairs(role.topics or {}) do
    local problem = check.problem("topics: a name", name, "string")
      or check.problem("topics." .. name, words, "strings")
    if problem then return problem, "topics" end
  end
  for name, value in pairs(role.app_context or {}) do
    local problem = check.problem(("app_context.%s"):format(name), value, "string|number")
    if problem then return problem, name end
  end
  local declared = require("hippodb_agent.agent.settings.table").by_name
  for _, name in ipairs(json.keys(role.settings or {})) do
    local setting, value = declared[tostring(name):lower()], role.settings[name]
    if not setting then return ("unknown setting %q%s"):format(name, check.suggest(name, declared)), name end
    local is_open = type(value) == "string" and (value == "" or value:find("${", 1, true))
    local _, problem = require("hippodb_agent.agent.settings.values").convert(setting, value)
    if problem and not is_open then return problem, name end
  end
end

---@param role table
---@return string? problem, any? field
local function complete_role(role)
  for _, field in ipairs({ "name", "fabric" }) do
    if role[field] and (#role[field] > 64 or not role[field]:find("^[%w_][%w_.-]*$")) then
      return field .. ": expected up to 64 letters, digits, '_', '-' or '.'; other text belongs in display_name", field
    end
  end
  role.display_name, role.fabric = role.display_name or role.name, role.fabric or role.name
  local problem, field = complete_builtins(role)
  if problem then return problem, field end
  return nested_problem(role)
end

---@type string?
local loading

---Says which of the agent's files is being run. `return hippo.tool{...}` is a tail call, which leaves no trace of the
---file on the stack.
---@param path string?
---@return string? previous
function M.set_loading(path)
  local previous = loading
  loading = path
  return previous
end

---Where a field was written, as "file:line: ".
---@param level integer of the definition's function on the stack
---@param field any
---@return string
local function locate(level, field)
  local path, line = loading, 1
  local caller = not debug.getinfo(level + 1, "t").istailcall and debug.getinfo(level + 2, "Sl")
  if caller and caller.currentline > 0 then
    path, line = caller.source:match("^@(.*)") or caller.short_src, caller.currentline
  end
  if not path then return "" end
  local pattern = "%f[%w_]" .. tostring(field):gsub("%p", "%%%0") .. "%s*="
  local number = 0
  for source_line in ((require("hippodb_agent.lib.files").read_text(path) or "") .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    if number >= line and source_line:find(pattern) then return ("%s:%d: "):format(path, number) end
  end
  return ("%s:%d: "):format(path, line)
end

---@param kind "tool"|"hook"|"agent"
---@param fields table<string, string>
---@param complete fun(value: table): string?, any?
---@return fun(spec: table): any
local function definer(kind, fields, complete)
  return function(spec)
    if M.kind(spec) == kind then return spec end
    local problem, field = check.fields_problem(spec, fields)
    local value = not problem and tables.with(spec) or {}
    if not problem then
      problem, field = complete(value)
    end
    if not problem then return setmetatable(value, MARKS[kind]) end
    local name = type(spec) == "table" and type(spec.name) == "string" and (" %q"):format(spec.name) or ""
    error(errors.new("invalid", ("%s%s%s: %s"):format(locate(1, field), kind, name, problem)))
  end
end

---@type fun(spec: hippo.Tool): hippo.Tool
M.tool = definer("tool", TOOL_FIELDS, complete_tool)

---@type fun(spec: hippo.Hook): hippo.Hook
M.hook = definer("hook", HOOK_FIELDS, complete_hook)

---@type fun(spec: hippo.Role): hippo.Role
M.agent = definer("agent", ROLE_FIELDS, complete_role)

---Completes a tool that a feature made, which may carry fields of that feature's own, and applies overrides to a copy.
---@param tool hippo.Tool
---@param overrides table[]
---@return hippo.Tool? tool, string? problem
function M.adopt(tool, overrides)
  local is_complete = M.kind(tool) == "tool"
  if is_complete and #overrides == 0 then return tool end
  tool = tables.with(tool)
  for _, override in ipairs(overrides) do
    for name, value in pairs(override) do
      tool[name] = value
    end
  end
  local problem = check.problem("name", tool.name, "string") or complete_tool(tool)
  if problem then return nil, problem end
  return (setmetatable(tool, MARKS.tool))
end

return M

---The memory tools as the model sees them. Each request pays for those that are always on, so they show only their
---common parameters. The code behind each is loaded by its first call.
local errors = require("hippodb_agent.lib.errors")
local memory_feature = require("hippodb_agent.features.memory.feature")

local M = {}

---For the system prompt. A small model calls a tool on every message unless it is told when not to.
local ADVICE = "Call memory_remember when told a lasting fact or preference, and memory_think only for past things "
  .. "not shown here. Answer general questions yourself, without tools."

local function string_(description) return { type = "string", description = description } end

local function strings() return { type = "array", items = { type = "string" } } end

local function integer(minimum, maximum) return { type = "integer", minimum = minimum, maximum = maximum } end

local function object(properties, required) return { type = "object", properties = properties, required = required } end

local function list(properties, required) return { type = "array", items = object(properties, required) } end

local function remember()
  return {
    description = "Save facts that the user told you. A value replaces the old one unless multi is true.",
    effect = "idempotent",
    always_on = true,
    parameters = object({
      label = string_("user, or who or what it is about"),
      facts = list({
        attribute = string_(),
        value = { type = { "string", "number", "boolean" } },
        multi = { type = "boolean" },
      }, { "attribute", "value" }),
    }, { "label" }),
  }, {
    type = string_(),
    description = string_(),
    timeline = list({ date = string_(), event = string_() }, { "date", "event" }),
    tags = strings(),
    aliases = strings(),
    clusters = list(
      { id = string_(), weight = { type = "number", minimum = 0, maximum = 1 }, context = string_() },
      { "id" }
    ),
    properties = { type = "object" },
  }
end

local function think()
  return {
    description = "Search what the user told you, and saved facts.",
    effect = "read",
    always_on = true,
    parameters = object({ about = string_() }, { "about" }),
  }, {
    context = strings(),
    clusters = strings(),
    types = strings(),
    tags = strings(),
    tag_seed = { type = "boolean" },
    steps = integer(0, 6),
    max_results = integer(1, 50),
    as_of = string_(),
    temporal_direction = { type = "string", enum = { "FORWARD", "BACKWARD" } },
  }
end

local function forget()
  return {
    description = "Erase saved facts for good, when the user asks. Without attribute, all under the label go.",
    effect = "idempotent",
    always_on = true,
    parameters = object({ label = string_(), attribute = string_(), value = string_() }, { "label" }),
  }
end

local function list_concepts()
  return {
    description = "List the people and things that you have saved facts about.",
    keywords = { "memory", "stored", "everything" },
    effect = "read",
    parameters = object({ label_like = string_("Part of a name"), offset = integer(0) }),
  }, {
    types = strings(),
    tags = strings(),
    tag_mode = { type = "string", enum = { "any", "all" } },
    properties = { type = "object" },
    limit = integer(1, 50),
  }
end

local function list_conflicts()
  return {
    description = "List saved names that may be the same person or thing, to ask the user about.",
    effect = "read",
    parameters = object({ limit = integer(1, 20) }),
  }
end

local function resolve_conflict()
  return {
    description = "Merge or separate two saved names, as the user decided.",
    effect = "write",
    parameters = object({
      conflict_id = string_(),
      choice = string_("a or b: merge, keeping that one. separate: they are different things"),
      reason = string_(),
    }, { "conflict_id", "choice" }),
  }
end

local function recall()
  return {
    description = "Answer a question from remembered facts and dates.",
    effect = "read",
    parameters = object({ question = string_() }, { "question" }),
  }
end

---@param runtime hippo.Runtime
---@param module string
---@param name string
---@param tool table
---@param unlisted? table<string, table> parameters that are accepted but not worth their tokens in every request
local function add(runtime, module, name, tool, unlisted)
  local validate
  tool.name, tool.builtin, tool.traits = "memory_" .. name, true, { memory = name }
  function tool.run(args, _, call)
    validate = validate or require("hippodb_agent.lib.schema").compile(object(unlisted))
    local valid, problem = validate(args)
    if not valid then
      return nil, errors.new("invalid_arguments", "Invalid arguments, so nothing was run: " .. problem)
    end
    local ready, err = memory_feature.of(runtime):provision()
    if not ready then return nil, err end
    return require("hippodb_agent.features.memory.tools." .. module)[name](args, call.turn)
  end
  runtime:add_tool(tool)
end

---@param runtime hippo.Runtime
function M.add_to(runtime)
  runtime:add_prompt(function(turn) return turn.has_memory and ADVICE or nil end)
  add(runtime, "remember", "remember", remember())
  add(runtime, "think", "think", think())
  add(runtime, "forget", "forget", forget())
  add(runtime, "browse", "list_concepts", list_concepts())
  add(runtime, "conflicts", "list_conflicts", list_conflicts())
  add(runtime, "conflicts", "resolve_conflict", resolve_conflict())
  for _, name in ipairs(runtime.role.always_on_tools or {}) do
    if name == "memory_recall" then add(runtime, "browse", "recall", recall()) end
  end
end

return M

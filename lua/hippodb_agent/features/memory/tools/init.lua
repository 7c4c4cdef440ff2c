---The memory tools as the model sees them. The code behind each is loaded by its first call.
local memory_feature = require("hippodb_agent.features.memory.feature")

local M = {}

local function string_(description) return { type = "string", description = description } end

local function strings(about) return { type = "array", items = { type = "string" }, description = about } end

local function integer(minimum, maximum, description)
  return { type = "integer", minimum = minimum, maximum = maximum, description = description }
end

local function object(properties, required) return { type = "object", properties = properties, required = required } end

local function list(description, properties, required)
  return { type = "array", description = description, items = object(properties, required) }
end

local function remember()
  return {
    description = "Store one concept in long-term memory, or add to it. Store what the user said, not your own "
      .. "guesses. Use the same label again to update.",
    effect = "idempotent",
    parameters = object({
      label = string_("Short name of the person, thing or topic"),
      type = string_("Such as PERSON, PREFERENCE, PROJECT"),
      description = string_(),
      facts = list("A new value replaces the old one, unless multi is true", {
        attribute = string_(),
        value = { type = { "string", "number", "boolean" } },
        multi = { type = "boolean" },
      }, { "attribute", "value" }),
      timeline = list("Things that happened", {
        date = string_("YYYY-MM-DD, or today, yesterday, N days ago"),
        event = string_(),
      }, { "date", "event" }),
      tags = strings(),
      aliases = strings(),
      clusters = list("Topics that it belongs to", {
        id = string_(),
        weight = { type = "number", minimum = 0, maximum = 1 },
        context = string_(),
      }, { "id" }),
      properties = { type = "object" },
    }, { "label" }),
  }
end

local function think()
  return {
    description = "Search long-term memory and past conversations: gives matching concepts, their facts, and what is "
      .. "linked to them.",
    effect = "read",
    parameters = object({
      about = string_("A label or keywords. With the cluster timeline: date=D, date_between=D1,D2 or month=YYYY-MM"),
      context = strings("Other labels to start from"),
      clusters = strings("Cluster ids to start from, or timeline"),
      types = strings(),
      tags = strings(),
      tag_seed = { type = "boolean", description = "Also start from every concept with one of the tags" },
      steps = integer(0, 6, "Links to follow; 3"),
      max_results = integer(1, 50),
      as_of = string_(
        "Show memory as it was at this date or time. That is when things were stored, not when they happened"
      ),
      temporal_direction = {
        type = "string",
        enum = { "FORWARD", "BACKWARD" },
        description = "What followed, or what led to it",
      },
    }, { "about" }),
  }
end

local function list_concepts()
  return {
    description = "List the concepts in memory, by type, tag, property or part of the label.",
    effect = "read",
    parameters = object({
      types = strings(),
      tags = strings(),
      tag_mode = { type = "string", enum = { "any", "all" } },
      properties = { type = "object" },
      label_like = string_(),
      limit = integer(1, 50),
      offset = integer(0),
    }),
  }
end

local function list_conflicts()
  return {
    description = "List pairs of remembered concepts that may be the same thing, to ask the user about.",
    effect = "read",
    parameters = object({ limit = integer(1, 20) }),
  }
end

local function resolve_conflict()
  return {
    description = "Settle a conflict as the user decided.",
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
local function add(runtime, module, name, tool)
  tool.name, tool.builtin, tool.always_on = "memory_" .. name, true, true
  tool.traits = { memory = name }
  function tool.run(args, _, call)
    local ready, err = memory_feature.of(runtime):provision()
    if not ready then return nil, err end
    return require("hippodb_agent.features.memory.tools." .. module)[name](args, call.turn)
  end
  runtime:add_tool(tool)
end

---@param runtime hippo.Runtime
function M.add_to(runtime)
  add(runtime, "remember", "remember", remember())
  add(runtime, "think", "think", think())
  add(runtime, "browse", "list_concepts", list_concepts())
  add(runtime, "conflicts", "list_conflicts", list_conflicts())
  add(runtime, "conflicts", "resolve_conflict", resolve_conflict())
  for _, name in ipairs(runtime.role.always_on_tools or {}) do
    if name == "memory_recall" then add(runtime, "browse", "recall", recall()) end
  end
end

return M

---memory_think: one answer from the user's fabric and the shared one.
local errors = require("hippodb_agent.lib.errors")
local findings = require("hippodb_agent.features.memory.findings")
local memory_feature = require("hippodb_agent.features.memory.feature")
local presentation = require("hippodb_agent.features.memory.presentation")
local recall = require("hippodb_agent.features.memory.recall")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local FALL_BACK = "A search can miss. Answer from what is shown above, or from your own knowledge, if you can."

local DEFAULT_RESULTS = 10
local MAX_TITLE_BYTES = 120
local DATE = "(%d%d%d%d%-%d%d%-%d%d)"

---The days that `about` names in one of the timeline's three forms.
---@param about string
---@return string? from, string? to
local function day_range(about)
  local day, month = about:match("^%s*date=" .. DATE), about:match("^%s*month=(%d%d%d%d%-%d%d)")
  if day then return day, day end
  if month then return month .. "-01", month .. "-31" end
  return about:match("^%s*date_between=" .. DATE .. "%s*,%s*" .. DATE)
end

---@param args table
---@return table request, table<string, string> asked_types, string[] hubs
local function request_of(args)
  local asked, hubs = tables.by_key(args.types, string.upper), {}
  local excluded = tables.only(
    findings.HIDDEN_TYPES,
    function(kind) return findings.is_hidden({ type = kind }, asked) end
  )
  for _, id in ipairs(args.clusters or {}) do
    if id ~= "timeline" then hubs[#hubs + 1] = "_cluster:" .. id end
  end
  local context = table.move(args.context or {}, 1, #(args.context or {}), #hubs + 1, { table.unpack(hubs) })
  return {
    about = args.about,
    context = context[1] and context,
    types = next(asked) and args.types,
    excludeTypes = excluded,
    tags = args.tags and args.tags[1] and args.tags,
    tagSeed = args.tag_seed or nil,
    steps = args.steps,
    maxResults = args.max_results or DEFAULT_RESULTS,
    asOf = args.as_of ~= "" and args.as_of or nil,
    temporalDirection = args.temporal_direction,
  },
    asked,
    hubs
end

---@param request table
---@param about string
---@param context? string[]
local function starting_from(request, about, context)
  local copy = tables.with(request, { about = about })
  copy.context = context and context[1] and context
  return copy
end

---Thinks about the concepts that have an event in those days, and shows only those events.
---@return table[]? thoughts, hippo.Error? err
local function think_of_days(client, request, from, to)
  local timeline, err = client:call("timeline", { from = from, to = to, limit = request.maxResults })
  if not timeline then return nil, err end
  local subjects, events = {}, {}
  for index, event in ipairs(findings.table_of(timeline.events)) do
    subjects[index] = event.concept or event.event
    events[subjects[index]] = events[subjects[index]] or {}
    table.insert(events[subjects[index]], { date = event.date or from, event = event.event })
  end
  if not subjects[1] then return {} end
  local thought, failure = client:call("think", starting_from(request, table.remove(subjects, 1), subjects))
  for _, concept in ipairs(thought and not request.asOf and findings.table_of(thought.concepts) or {}) do
    concept.timeline = events[concept.label]
  end
  return thought and { thought }, failure
end

---If the words find nothing, each cluster is tried on its own.
---@return table[]? thoughts, hippo.Error? err
local function think_in(client, request, hubs)
  local from, to = day_range(request.about)
  if from then return think_of_days(client, request, from, to) end
  local thought, err = client:call("think", request)
  if not thought then return nil, err end
  local thoughts = { thought }
  for _, hub in ipairs(findings.table_of(thought.paths)[1] and {} or hubs) do
    thought, err = client:call("think", starting_from(request, hub))
    if not thought then return nil, err end
    thoughts[#thoughts + 1] = thought
  end
  return thoughts
end

---@param as_of string
---@param reported? table
local function caveat(as_of, reported)
  reported = reported or {}
  return ("As of %s. %s%s"):format(
    reported.instant or as_of,
    reported.caveat or "This is what had been written by then, not what had happened by then.",
    reported.doesNotReconstruct and (" Shown as they are today: %s."):format(reported.doesNotReconstruct) or ""
  )
end

---@param args table
---@param turn hippo.Turn
---@return string? answer, hippo.Error? err
function M.think(args, turn)
  local memory, found, reported = memory_feature.of(turn.runtime), {}, nil
  local request, asked_types, hubs = request_of(args)
  if not args.about:find("%S") and not request.context and not request.tagSeed then
    return nil, errors.new("invalid", "about is empty: give a label or keywords, or use memory_list_concepts.")
  end
  local is_plain = not (request.types or request.tags or hubs[1] or day_range(args.about))
  local messages = { query = args.about, kinds = { "turn" }, limit = request.maxResults, asOf = request.asOf }
  recall.with_clock(turn, request)
  recall.with_clock(turn, messages)
  for _, client in ipairs(memory:read_by(turn)) do
    local thoughts, err = think_in(client, request, hubs)
    if not thoughts then return nil, err end
    for _, thought in ipairs(thoughts) do
      findings.add_thought(found, thought, client.name ~= memory.shared.name, asked_types)
      reported = reported or thought.asOf
    end
    if is_plain then
      thoughts, err = recall.search(turn, client, messages, found)
    end
    if not thoughts then return nil, err end
  end

  local answer, entries = presentation.write(turn, findings.rank(found, request.maxResults, turn), {
    query = args.about,
    title = text.cut(turn:mask(args.about), MAX_TITLE_BYTES),
    max_tokens = turn.settings.memory_format_max_tokens,
    notes = { request.asOf and caveat(request.asOf, reported) },
  })
  -- When nothing is found, say where else to look. A search for "city" misses "location", and the model would believe
  -- the empty result over the profile that it was shown.
  return not entries[1] and turn.kind == "chat" and answer .. "\n" .. FALL_BACK or answer
end

return M

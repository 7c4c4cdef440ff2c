-- The four layouts in which recalled memory is shown to a model. Each takes a hippo.Recalled and returns text.
-- The structured one also says which entry each line is about, so that erasing an entry takes only its own lines.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local concat = table.concat

local SPEAKERS = { user = "the user", assistant = "you (the assistant)" }
local BRIEF_SPEAKERS = { assistant = "you" }

---@param entry hippo.RecalledEntry
local function tier(entry)
  if entry.activation >= 0.5 then return "high" end
  return entry.activation >= 0.25 and "medium" or "low"
end

---@param recalled hippo.Recalled
local function nothing(recalled)
  return ("Nothing is remembered about %s."):format(json.encode(recalled.query or "this"))
end

---@param lines string[]
---@param recalled hippo.Recalled
local function with_notes(lines, recalled)
  return concat(table.move(recalled.notes, 1, #recalled.notes, #lines + 1, lines), "\n")
end

---@param fact hippo.RecalledFact
local function value_of(fact)
  local value = fact.past and ("%s (earlier: %s)"):format(fact.value, fact.past) or fact.value
  return fact.date and ("%s [%s]"):format(value, fact.date) or value
end

---@param fact hippo.RecalledFact
---@return string
function M.fact(fact) return ("%s: %s"):format(fact.attribute, value_of(fact)) end

---@param entry hippo.RecalledEntry
local function name_of(entry)
  local name = entry.path and concat(entry.path, " → ") or entry.label
  return entry.type and ("%s (%s)"):format(name, entry.type) or name
end

---@param entry hippo.RecalledEntry
local function quote(entry)
  local speaker = SPEAKERS[entry.speaker] or entry.speaker or "someone"
  return ("%s%s said: %s"):format(entry.time and entry.time .. ", " or "", speaker, entry.text)
end

local HEADINGS = { "FACTS:", "RULES:", "RELATED:", "CONTEXT:" }
local HEADING_OF_TIER = { high = 1, medium = 3, low = 4 }

---@param entries hippo.RecalledEntry[]
---@param add fun(line: string, entry?: hippo.RecalledEntry)
local function add_concepts(entries, add)
  for section, heading in ipairs(HEADINGS) do
    local opened = false
    for _, entry in ipairs(entries) do
      if entry.label and section == (entry.type == "RULE" and 2 or HEADING_OF_TIER[tier(entry)]) then
        if not opened then add(heading) end
        opened = true
        add("• " .. name_of(entry) .. (entry.description and ": " .. entry.description or ""), entry)
        for _, fact in ipairs(entry.facts) do
          add("  " .. M.fact(fact), entry)
        end
        for _, event in ipairs(entry.timeline) do
          add(("  on %s: %s"):format(event.date, event.event), entry)
        end
      end
    end
  end
end

---Oldest first, so that a correction follows what it corrects, and under one heading for each day.
---@param entries hippo.RecalledEntry[]
---@param add fun(line: string, entry?: hippo.RecalledEntry)
local function add_messages(entries, add)
  local messages, last_day = tables.only(entries, function(entry) return entry.text end), nil
  table.sort(messages, function(a, b)
    if a.order ~= b.order then return a.order < b.order end
    return a.position < b.position or a.position == b.position and a.text < b.text
  end)
  for _, entry in ipairs(messages) do
    local day = entry.time and entry.time:sub(1, #"YYYY-MM-DD") or "Undated"
    if day ~= last_day then add(day) end
    last_day = day
    add(("%s: %s"):format(BRIEF_SPEAKERS[entry.speaker] or entry.speaker or "someone", entry.text), entry)
  end
end

---@param recalled hippo.Recalled
---@return string text, table<integer, hippo.RecalledEntry>? owners by the number of the line
function M.structured(recalled)
  if not recalled.entries[1] then return with_notes({ nothing(recalled) }, recalled) end
  local lines, owners = { recalled.query and ("Memory of %s:"):format(json.encode(recalled.query)) }, {}
  local function add(line, entry)
    lines[#lines + 1] = line
    owners[#lines] = entry
  end
  add_concepts(recalled.entries, add)
  add_messages(recalled.entries, add)
  return with_notes(lines, recalled), owners
end

local function sentence(text) return text:find("[.!?]$") and text or text .. "." end

---@param entry hippo.RecalledEntry
local function describe(entry)
  local parts = { sentence(entry.description and ("%s: %s"):format(entry.label, entry.description) or entry.label) }
  if entry.path then parts[2] = ("It is linked to %s."):format(entry.path[#entry.path - 1]) end
  for _, fact in ipairs(entry.facts) do
    parts[#parts + 1] = sentence(("Its %s is %s"):format(fact.attribute, value_of(fact)))
  end
  for _, event in ipairs(entry.timeline) do
    parts[#parts + 1] = sentence(("On %s: %s"):format(event.date, event.event))
  end
  return concat(parts, " ")
end

---@param recalled hippo.Recalled
function M.narrative(recalled)
  local lines = { not recalled.entries[1] and nothing(recalled) or nil }
  for index, entry in ipairs(recalled.entries) do
    lines[index] = entry.text and (entry.time and "At " or "Once ") .. quote(entry) or describe(entry)
  end
  return with_notes(lines, recalled)
end

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

-- A gateway placeholder must come through as it is, or the model could not use it.
local function escape(text) return (text:gsub('[&<>"]', ENTITIES):gsub("&lt;([%u_]+_%d+)&gt;", "<%1>")) end

local function attribute(name, value) return value and (' %s="%s"'):format(name, escape(value)) or "" end

---@param lines string[]
---@param entry hippo.RecalledEntry
local function add_association(lines, entry)
  lines[#lines + 1] = ('<association confidence="%s">'):format(tier(entry))
  for index = 1, entry.path and #entry.path - 1 or 0 do
    lines[#lines + 1] = ("<concept>%s</concept>"):format(escape(entry.path[index]))
  end
  lines[#lines + 1] = ("<concept%s>%s</concept>"):format(attribute("type", entry.type), escape(entry.label))
  lines[#lines + 1] = entry.description and ("<description>%s</description>"):format(escape(entry.description))
  for _, fact in ipairs(entry.facts) do
    local attributes = attribute("attribute", fact.attribute)
      .. attribute("earlier", fact.past)
      .. attribute("date", fact.date)
    lines[#lines + 1] = ("<fact%s>%s</fact>"):format(attributes, escape(fact.value))
  end
  for _, event in ipairs(entry.timeline) do
    lines[#lines + 1] = ("<event%s>%s</event>"):format(attribute("date", event.date), escape(event.event))
  end
  lines[#lines + 1] = "</association>"
end

---@param recalled hippo.Recalled
function M.xml(recalled)
  local lines = { ("<memory%s>"):format(attribute("query", recalled.query)) }
  for _, entry in ipairs(recalled.entries) do
    if entry.text then
      local attributes = attribute("speaker", entry.speaker) .. attribute("time", entry.time)
      lines[#lines + 1] = ("<message%s>%s</message>"):format(attributes, escape(entry.text))
    else
      add_association(lines, entry)
    end
  end
  if not recalled.entries[1] then lines[2] = "<empty/>" end
  for _, note in ipairs(recalled.notes) do
    lines[#lines + 1] = ("<note>%s</note>"):format(escape(note))
  end
  lines[#lines + 1] = "</memory>"
  return concat(lines, "\n")
end

---@param recalled hippo.Recalled
function M.raw(recalled)
  local paths, concepts, messages = json.array({}), json.array({}), {}
  for _, entry in ipairs(recalled.entries) do
    if entry.text then
      messages[#messages + 1] = { speaker = entry.speaker, time = entry.time, text = entry.text }
    else
      paths[#paths + 1] = { concepts = entry.path or { entry.label }, activation = entry.activation }
      concepts[#concepts + 1] = {
        label = entry.label,
        type = entry.type,
        description = entry.description,
        facts = entry.facts[1] and entry.facts,
        timeline = entry.timeline[1] and entry.timeline,
      }
    end
  end
  return json.encode({
    start = recalled.query,
    paths = paths,
    concepts = concepts,
    messages = messages[1] and messages,
    notes = recalled.notes[1] and recalled.notes,
  })
end

return M

---One update of the mirror (mirror.lua): writes the tools that have changed, and retires those that have gone.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")

local M = {}

local PAGE, CHUNK, LINK_WEIGHT, MAX_WORD_TAGS = 500, 250, 0.3, 20

local function description_of(tool)
  local keywords, examples = table.concat(tool.keywords or {}, ", "), table.concat(tool.examples or {}, "; ")
  return tool.description
    .. (keywords ~= "" and " Keywords: " .. keywords or "")
    .. (examples ~= "" and " Examples: " .. examples or "")
end

local function tags_of(tool)
  local terms = require("hippodb_agent.core.retrieval").terms
  local tags, seen = json.array(), {}
  local function add(tag)
    if not seen[tag] then
      tags[#tags + 1], seen[tag] = tag, true
    end
  end
  for word in (tool.name .. " " .. tool.description):lower():gmatch("[%w\128-\255]+") do
    if #tags == MAX_WORD_TAGS then break end
    if #word > 2 and terms(word)[1] then add(word) end
  end
  for _, keyword in ipairs(tool.keywords or {}) do
    add(keyword:lower())
  end
  return tags
end

---What each tool should be in the fabric. A domain is linked as a chain, which keeps the edges linear in number.
local function plan(tools)
  local domain_of = require("hippodb_agent.features.discovery.groups").of
  local entries, by_name, last_of_domain, pace = {}, {}, {}, slices.pacer()
  for _, tool in ipairs(tools) do
    if not tool.builtin then
      local entry, domain = { tool = tool, description = description_of(tool), links = {} }, domain_of(tool)
      if last_of_domain[domain] then table.insert(last_of_domain[domain].links, tool.name) end
      entries[#entries + 1], by_name[tool.name], last_of_domain[domain] = entry, entry, entry
    end
    pace()
  end
  for _, entry in ipairs(entries) do
    for _, name in ipairs(entry.tool.related or {}) do
      if by_name[name] and by_name[name] ~= entry and name ~= entry.links[1] then table.insert(entry.links, name) end
    end
    entry.fingerprint = ("%x"):format(crypto.fingerprint(entry.description .. "\0" .. table.concat(entry.links, " ")))
    pace()
  end
  return entries
end

---@return table<string, table> rows by label in lower case
local function stored_tools(memory)
  local rows, offset = {}, 0
  repeat
    local page = assert(memory:list_concepts({ types = { "TOOL" }, limit = PAGE, offset = offset }))
    for _, row in ipairs(page.concepts) do
      row.properties = type(row.properties) == "table" and row.properties or {}
      rows[row.label:lower()] = row
    end
    offset = offset + #page.concepts
  until #page.concepts == 0 or offset >= page.total
  return rows
end

---Where a tool that is not yet a `TOOL` concept belongs in the report, and the label in its way if there is one.
local function place_of_new(memory, name)
  local row, err = memory:inspect(name)
  if err and err.code ~= "not_found" then error(err) end
  if row and row.label:lower() == name:lower() then
    return type(row.type) == "string" and row.type ~= "" and "untyped" or "repaired"
  end
  -- A HippoDb engine takes a new label for any that contains it, and would overwrite that concept.
  row = row or memory:is_engine() and assert(memory:list_concepts({ labelLike = name, limit = 1 })).concepts[1]
  if row then return "conflicts", row.label end
  return "learned"
end

---@param calls { op: string, args: table }[]
local function send(memory, calls)
  for first = 1, #calls, CHUNK do
    assert(memory:call_all(table.move(calls, first, first + CHUNK - 1, 1, {})))
  end
end

local function ingest(concept)
  local args = { concepts = { concept }, skip_identity_check = true }
  return { op = "ingest", args = args }
end

---Adds the calls that bring a tool's links up to date.
local function add_links(calls, entry, is_mirrored, report)
  local name, is_linked = entry.tool.name, {}
  for _, other in ipairs(entry.links) do
    is_linked[other] = is_mirrored[other]
  end
  for other in (entry.stored_links or ""):gmatch("%S+") do
    local selector = { from = name, to = other, edge_type = "RELATED_TO", ignoreMissing = true }
    if not is_linked[other] then calls[#calls + 1] = { op = "delete_edges", args = selector } end
  end
  for _, other in ipairs(entry.links) do
    if is_linked[other] then
      calls[#calls + 1] = { op = "link", args = { from = name, to = other, weight = LINK_WEIGHT } }
      report.linked = report.linked + 1
    end
  end
end

---A tool's fingerprint is written last, after its links, so the next run takes up one that was cut short.
local function write(memory, changed, is_mirrored, report)
  local calls, links, shortest_first, pace = {}, {}, {}, slices.pacer()
  for _, entry in ipairs(changed) do
    shortest_first[("%04d %s"):format(#entry.tool.name, entry.tool.name)] = entry
  end
  for _, key in ipairs(json.keys(shortest_first)) do
    local entry = shortest_first[key]
    local seal = { _fingerprint = entry.fingerprint, _links = table.concat(entry.links, " "), _disabled = false }
    local has_links = entry.links[1] or (entry.stored_links or "") ~= ""
    calls[#calls + 1] = ingest({
      label = entry.tool.name,
      type = "TOOL",
      description = entry.description,
      tags = tags_of(entry.tool),
      properties = has_links and { _links = entry.stored_links } or seal,
      replace = true,
    })
    if has_links then
      add_links(links, entry, is_mirrored, report)
      links[#links + 1] = ingest({ label = entry.tool.name, properties = seal })
    end
    pace()
  end
  send(memory, table.move(links, 1, #links, #calls + 1, calls))
end

local function synchronize(memory, entries, force, report)
  local stored, changed, is_mirrored, labels, pace = stored_tools(memory), {}, {}, {}, slices.pacer()
  for _, entry in ipairs(entries) do
    local name = entry.tool.name
    local row, place, obstacle = stored[name:lower()], "conflicts", labels[name:lower()]
    if row and not obstacle then
      place = row.properties._fingerprint == entry.fingerprint and not force and "already_indexed" or "refreshed"
      entry.stored_links = type(row.properties._links) == "string" and row.properties._links or nil
    elseif not obstacle then
      place, obstacle = place_of_new(memory, name)
    end
    labels[name:lower()] = obstacle or name -- labels ignore case
    report[place][obstacle and name or #report[place] + 1] = obstacle or name
    is_mirrored[name] = not obstacle and place ~= "untyped"
    if is_mirrored[name] and place ~= "already_indexed" then changed[#changed + 1] = entry end
    pace()
  end

  local retirements = {}
  for _, label in ipairs(json.keys(stored)) do
    local row = stored[label]
    if not labels[label] then table.insert(report.orphaned, row.label) end
    if not labels[label] and (row.properties._fingerprint or "") ~= "" then
      table.insert(retirements, ingest({ label = row.label, properties = { _disabled = true, _fingerprint = "" } }))
    end
  end
  if changed[1] then write(memory, changed, is_mirrored, report) end
  send(memory, retirements)
end

local function new_report()
  local report = { conflicts = {}, linked = 0 }
  for list in ("learned already_indexed refreshed repaired untyped failed orphaned"):gmatch("%S+") do
    report[list] = json.array()
  end
  return report
end

---@param runtime hippo.Runtime
---@param fabric hippo.Memory
---@param tools hippo.Tool[]
---@param force? boolean
---@return hippo.IndexReport
function M.run(runtime, fabric, tools, force)
  local entries, report = plan(tools), new_report()
  local ok, err = pcall(synchronize, fabric, entries, force, report)
  if not ok then
    report = new_report()
    report.skipped_reason = tostring(err)
    for number, entry in ipairs(entries) do
      report.failed[number] = entry.tool.name
    end
    runtime:warn("the tools could not be copied into memory: %s", report.skipped_reason)
  end
  runtime.log:info(
    "TOOLS learned=%d refreshed=%d unchanged=%d orphaned=%d failed=%d",
    #report.learned,
    #report.refreshed + #report.repaired,
    #report.already_indexed,
    #report.orphaned,
    #report.failed
  )
  return report
end

return M

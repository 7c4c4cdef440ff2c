-- Scores discovery on everyday requests to real APIs, through the agents that the creator writes for them.
local hippo = require("hippodb_agent")
local folders = require("hippodb_agent.hosts.creator.folder")
local openapi = require("hippodb_agent.features.openapi")
local plans = require("hippodb_agent.hosts.creator.plan")
local project = require("hippodb_agent.hosts.creator.project")

local function create(document, folder)
  local plan = plans.new(folder)
  plan:import(assert(openapi.read(document)))
  assert(folders.new(folder):write(project.files(plan)))
  return folder
end

-- `requests` holds {document, query, any_of}. Returns the share of hits at 1, 5 and 12, by document and for "all".
return function(requests, documents, scratch, use_environment)
  local agents, groups = {}, {}
  for line in io.lines(requests) do
    local row = assert(hippo.json.decode(line))
    agents[row.document] = agents[row.document]
      or hippo.open(create(documents .. "/" .. row.document, scratch .. "/" .. row.document), {
        use_environment = use_environment or false,
        settings = { memory = false, journal = false, logs = false },
      })
    local best = math.huge
    for place, name in ipairs(assert(agents[row.document]:request("find_tools", { query = row.query }))) do
      for _, wanted in ipairs(row.any_of) do
        if name == wanted then best = math.min(best, place) end
      end
    end
    for _, name in ipairs({ "all", row.document }) do
      groups[name] = groups[name] or {}
      table.insert(groups[name], best)
    end
  end
  for _, agent in pairs(agents) do
    for _, warning in ipairs(agent:request("describe").warnings) do
      assert(not warning:find("embedding failed"), warning)
    end
    agent:close()
  end
  for name, places in pairs(groups) do
    groups[name] = { count = #places }
    for _, k in ipairs({ 1, 5, 12 }) do
      local hits = 0
      for _, place in ipairs(places) do
        hits = hits + (place <= k and 1 or 0)
      end
      groups[name][k] = hits / #places
    end
  end
  return groups
end

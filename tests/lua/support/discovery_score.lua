-- Scores discovery on a folder with tools.jsonl and queries.jsonl (query, kind, gold), through an agent.
local hippo = require("hippodb_agent")

local function rows(path)
  local list = {}
  for line in io.lines(path) do
    list[#list + 1] = assert(hippo.json.decode(line))
  end
  return list
end

-- Returns the mean recall at 5 and at 12, for "all" and for each kind of query.
return function(folder, options)
  local tools, examples = rows(folder .. "/tools.jsonl"), {}
  for _, row in ipairs(options.examples and rows(folder .. "/examples.jsonl") or {}) do
    examples[row.name] = row.examples
  end
  for _, tool in ipairs(tools) do
    tool.run, tool.examples = print, examples[tool.name]
  end
  local agent <close> = hippo.open({ name = "score", tools = tools }, {
    use_environment = options.use_environment or false,
    settings = { memory = false, journal = false, logs = false },
  })
  local groups = {}
  for _, query in ipairs(rows(folder .. "/queries.jsonl")) do
    local places = {}
    for place, name in ipairs(assert(agent:request("find_tools", { query = query.query }))) do
      places[name] = place
    end
    for _, name in ipairs({ "all", query.kind, #query.gold > 1 and "several tools" or nil }) do
      local group = groups[name] or { count = 0, [5] = 0, [12] = 0 }
      groups[name], group.count = group, group.count + 1
      for _, gold in ipairs(query.gold) do
        for _, k in ipairs({ 5, 12 }) do
          group[k] = group[k] + ((places[gold] or math.huge) <= k and 1 / #query.gold or 0)
        end
      end
    end
  end
  for _, warning in ipairs(agent:request("describe").warnings) do
    assert(not warning:find("embedding failed"), warning)
  end
  for _, group in pairs(groups) do
    group[5], group[12] = group[5] / group.count, group[12] / group.count
  end
  return groups
end

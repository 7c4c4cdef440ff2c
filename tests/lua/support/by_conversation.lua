-- Reads a file of JSON Lines into lists by the `conv` of each row.
local files = require("hippodb_agent.lib.files")
local hippo = require("hippodb_agent")

return function(path)
  local groups = {}
  for line in assert(files.read_text(path)):gmatch("[^\n]+") do
    local row = assert(hippo.json.decode(line))
    groups[row.conv] = groups[row.conv] or {}
    table.insert(groups[row.conv], row)
  end
  return groups
end

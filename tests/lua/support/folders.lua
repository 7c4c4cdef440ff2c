-- Temporary folders with files in them.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")

local M = {}

-- Makes a folder that holds `contents`, keyed by relative path. A table is written as JSON.
function M.with(contents)
  local folder = assert(fs.mkdtemp())
  for path, content in pairs(contents or {}) do
    assert(fs.write_private(files.join(folder, path), type(content) == "table" and json.encode(content) or content))
  end
  return folder
end

return M

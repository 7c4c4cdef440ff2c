---Keeps the queue deliverable. A stream that loses its last messages in a crash restarts at an earlier sequence than
---its consumer has reached, and the next requests are then never delivered. The anchor prevents the usual cause.
local task = require("hippodb_agent.core.task")

local M = {}

local LOOK_MS = 2000

---Runs for ever. A new consumer delivers all that is in the queue, and a job may safely be attempted twice.
---@param queue hippo.Queue
---@param lease_ms number
---@param warn fun(text: string)
function M.watch(queue, lease_ms, warn)
  local suspect
  while true do
    task.sleep(LOOK_MS)
    queue:anchor()
    local before = suspect
    suspect = queue:passed_by()
    if suspect and suspect == before then -- twice, since a server that has just become the leader may lag
      warn(("JetStream's consumer has passed request %d by, so it is made anew"):format(suspect))
      queue:drop_consumer()
      queue:consumer(lease_ms)
      suspect = nil
    end
  end
end

return M

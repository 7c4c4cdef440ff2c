---@meta hippodb_agent.core.task

---An expected failure. `tostring` and `..` give its message.
---@class hippo.Error
---@field code string
---@field message string
---@field status? integer of the HTTP response that caused it
---@field retryable? boolean
---@field sent? boolean the request may have reached the other side
---@field unsent? boolean the request certainly did not
---@field fenced? boolean the journal refused a write, since an erasure overtook it
---@field is_partial? boolean an erasure failed in a store, but the journal's part is done
---@field rpc_code? integer of an MCP server's error
---@field rpc_data? any
---@field data? any for an MCP client
---@field details? table from a memory server
---@field stage? string where compiling a rule failed
---@field journal? boolean the workers' journal failed, so the job may be tried again
---@field retry_after? number seconds
---@field cause? string the code of the error behind this one

---A coroutine that the engine runs. As a `<close>` variable it is cancelled at the end of its block.
---@class hippo.Task
local Task = {}

---Waits, and returns what the function returned or raises what it raised. A cancelled task gives `nil, err`.
---@return any ...
function Task:wait() end

---Waits like a `pcall`: true and the results, or false and the error. Returns nothing if the time runs out.
---@param timeout_ms? number
---@return boolean? ok, any ...
function Task:join(timeout_ms) end

---Ends the task and those that it spawned at their waits, closing their `<close>` variables.
function Task:cancel() end

---@return boolean
function Task:done() end

---Kills the task, with the code "timeout", when it uses `ms` of CPU without waiting.
---@param ms integer
---@return hippo.Task self
function Task:guard(ms) end

---Wakes whoever waits at that moment; it keeps no state.
---@class hippo.Signal
local Signal = {}

---@param timeout_ms? number
---@return boolean notified false if the time ran out
function Signal:wait(timeout_ms) end

function Signal:notify() end

local task = {}

---Runs `fn(...)` soon, as a child of the running task: cancelling that cancels this.
---@param fn function
---@return hippo.Task
function task.spawn(fn, ...) end

---Like `spawn`, but nobody's child.
---@param fn function
---@return hippo.Task
function task.detach(fn, ...) end

---@param ms number
function task.sleep(ms) end

---@return hippo.Signal
function task.signal() end

---@param code string
---@param message string
---@return hippo.Error
function task.error(code, message) end

return task

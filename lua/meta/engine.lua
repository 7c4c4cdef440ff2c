---@meta hippodb_agent.core.engine

local engine = {}

---Does the work that is ready, without blocking. With a budget, it starts no more work once that has gone by.
---@param budget_us? integer
function engine.step(budget_us) end

---A descriptor that is readable when a step has work.
---@return integer
function engine.fd() end

---How long the host may wait before the next step; -1 for no limit.
---@return integer
function engine.timeout_ms() end

---Whether this state is a sandboxed agent's.
---@type boolean
engine.is_sandboxed = false

return engine

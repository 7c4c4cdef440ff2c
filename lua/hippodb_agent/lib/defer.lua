---`local _ <close> = defer(fn)` calls `fn` when the block ends, by an error or a cancel too. `fn` cannot wait.
local Deferred = { __close = function(self) self[1]() end }

---@param fn fun()
---@return table closable
return function(fn) return setmetatable({ fn }, Deferred) end

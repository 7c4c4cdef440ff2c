---The `state` method of runtimes, turns and calls: a table for each owner, made when it is first asked for.

---@param holder { states: table<table, table> }
---@param owner table
---@return table
return function(holder, owner)
  local state = holder.states[owner]
  if not state then
    state = {}
    holder.states[owner] = state
  end
  return state
end

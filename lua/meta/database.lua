---@meta hippodb_agent.core.database

local database = {}

---Runs one statement on an SQLite file, on a thread. Cancelling the task ends it, and rolls back a write.
---@param path string
---@param sql string
---@param params string JSON: a list for `?`, or an object for `:name`
---@param max_rows integer a longer result is an error
---@param may_write? boolean
---@return table? rows or `{ changes, last_id }` for a statement that has no columns
---@return hippo.Error? err
---@return table<string, string> renamed by the name in the result, the columns that have another in their table
function database.query(path, sql, params, max_rows, may_write) end

return database

---Turns the files in a tool's result into text, ahead of the hooks and the gateway, and sets their bytes aside.
local M = { name = "content" }

---A result's own fields may be content, as in `{ chart = hippo.image(..) }`. A long list is not searched.
local MAX_SEARCHED = 32

---@param value any
---@return boolean
local function is_content(value) return type(value) == "table" and type(rawget(value, "hippo_content")) == "table" end

---@param call hippo.Call
local function unpack_files(call)
  local result, last = call.result, call.exchanges and call.exchanges[#call.exchanges]
  if call.error then return end
  if last and result == last.body then
    result = require("hippodb_agent.features.results.files").of_answer(last) or result
  end
  if is_content(result) then
    return call:answer(require("hippodb_agent.features.results.files").describe(call, result))
  end
  local searched = 0
  for key, value in next, type(result) == "table" and result or {} do
    if is_content(value) then
      call.result = call.result == result and require("hippodb_agent.lib.tables").with(result) or call.result
      call.result[key] = require("hippodb_agent.features.results.files").describe(call, value)
    end
    searched = searched + 1
    if searched == MAX_SEARCHED then break end
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime) runtime:step("after", unpack_files) end

return M

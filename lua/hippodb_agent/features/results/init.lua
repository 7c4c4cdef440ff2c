---Fits a tool's result for the model: keeps its `fields`, and tells of the pages that a backend has yet to give.
local M = { name = "results", after = { "hooks", "rules" } }

---@param call hippo.Call
local function fit(call)
  if call.error then return end
  if call.tool.fields then require("hippodb_agent.features.results.trimming").apply(call) end
  local last = call.exchanges and call.exchanges[#call.exchanges]
  if not last then return end
  if call.source == "model" and (last.headers.link or last.headers["x-total-count"] or last.headers["x-total"]) then
    require("hippodb_agent.features.results.paging").tell(call, last)
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:step("after", fit)
  if not next(runtime.role.backends or {}) then return end
  runtime:step("scope", function(call, turn)
    local state = turn:state(M)
    call.next_page, state.next_page = state.next_page, nil
  end)
  runtime:add_tool({
    name = "result_next_page",
    description = "Get the next page of a list that a tool gave only a part of.",
    parameters = { page = { "string", "As the note about the list names it, such as p1" } },
    effect = "read",
    hidden = true,
    builtin = true,
    traits = { sees_masked = true },
    run = function(args, _, call)
      local turn = call.turn
      local page = require("hippodb_agent.features.results.paging").find(turn, args.page)
      if not page then return nil, "There is no such page now. Call the tool that gave the list again." end
      -- The tool itself runs again, so that its checks and whatever it does to the rows apply to every page.
      turn:state(M).next_page = page
      local result, err = turn:call(page.tool, page.args, "model")
      turn:state(M).next_page = nil -- it is still there if the call was refused at once
      return result, err
    end,
  })
end

return M

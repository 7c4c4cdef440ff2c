---Summarised lists: they are kept in their conversation's slots, where the tool `result_query` reaches them.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local KEPT, MAX_BYTES = 8, 16 << 20

---@param call hippo.Call
---@param threshold integer
---@return table[] summarized for the audit
function M.summarize(call, threshold)
  if not call.is_json and not json.valid(call.text) then return {} end
  local conversation, kept = call.turn.conversation, 0
  local function keep(encoded)
    if kept == KEPT or #encoded > MAX_BYTES then return nil end
    local number = (conversation:get("results") or 0) + 1
    conversation:set("results", number)
    conversation:set("results.r" .. number, encoded)
    conversation:set("results.r" .. number - KEPT, nil)
    kept = kept + 1
    return "r" .. number
  end
  local options = { threshold = threshold, sample_size = call.turn.settings.gateway_sample_size, keep = keep }
  local text, summarized = require("hippodb_agent.features.gateway.summary").apply(call.text, options)
  call.text = text
  return summarized
end

local OPERATORS = {
  "==",
  "!=",
  ">",
  ">=",
  "<",
  "<=",
  "in",
  "not_in",
  "contains",
  "starts_with",
  "ends_with",
  "is_null",
  "is_not_null",
}

M.tool = {
  name = "result_query",
  hidden = true,
  traits = { sees_masked = true },
  description = "Filter, sort, page, count or total all the rows of a list that was shown only as a summary.",
  builtin = true,
  effect = "read",
  parameters = {
    type = "object",
    required = { "result" },
    additionalProperties = false,
    properties = {
      result = { type = "string", description = "The summary's `result`, such as r1" },
      where = {
        type = "array",
        description = "Conditions that a row must all meet",
        items = {
          type = "object",
          required = { "field", "op" },
          additionalProperties = false,
          properties = {
            field = { type = "string", description = "Such as status, or customer.city" },
            op = { type = "string", enum = OPERATORS },
            value = { description = "What to compare with; a list for in and not_in" },
            other_field = { type = "string", description = "Compare with this field of the row, in place of value" },
          },
        },
      },
      fields = { type = "array", items = { type = "string" }, description = "The fields to show; by default all" },
      sort = { type = "string", description = "A field to sort by" },
      descending = { type = "boolean" },
      total = { type = "string", description = "A number field to sum over all matching rows" },
      group_by = { type = "string", description = "Count, and total, for each value of this field" },
      offset = { type = "integer", minimum = 0, description = "The last answer's next_offset" },
      limit = { type = "integer", minimum = 0, maximum = 1000 },
    },
  },
  run = function(args, _, call)
    local encoded = call.turn.conversation:get("results." .. args.result)
    if not encoded then
      return nil,
        errors.new("not_found", ("No list is kept as %q. Call the tool that gave it again."):format(args.result))
    end
    args.offset, args.limit = math.tointeger(args.offset), math.tointeger(args.limit)
    return require("hippodb_agent.features.gateway.query").run(json.decode(encoded), args)
  end,
}

return M

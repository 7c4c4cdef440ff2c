---The tool `result_query`, which reaches the lists that were shown only as summaries.
local lazy = require("hippodb_agent.lib.lazy")

local kept_lists = lazy("hippodb_agent.features.gateway.kept_lists")

local M = {}

---@param call hippo.Call
---@param threshold integer
---@param findings? hippo.MaskFinding[]
---@return table[] summarized for the audit
function M.summarize(call, threshold, findings) return kept_lists.summarize(call, threshold, findings) end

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
  run = function(args, _, call) return kept_lists.query(args, call) end,
}

return M

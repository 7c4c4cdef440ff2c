-- JSON Schema: draft 2020-12, with the forms of drafts 4 to 7 and OpenAPI's `nullable`.
local holds = require("hippodb_agent.lib.schema.holds")
local lazy = require("hippodb_agent.lib.lazy")

local slips = lazy("hippodb_agent.lib.schema.slips")

local M = {}

---@alias hippo.Schema table|boolean
---@alias hippo.Validator fun(value: any): boolean, string?

---Returns a function that checks a value. Nothing is compiled until it is first called, and it never raises.
---Its message names the place and the rule, and does not repeat the value.
---@param schema hippo.Schema
---@return hippo.Validator
function M.compile(schema)
  local validate
  return function(value)
    validate = validate or require("hippodb_agent.lib.schema.compiler").compile(schema)
    return validate(value)
  end
end

---Returns a copy that is fit to send: empty tables have the right kind and the shorthand is expanded.
---@param schema any
---@return hippo.Schema? schema, string? problem
function M.normalize(schema) return require("hippodb_agent.lib.schema.normalize").normalize(schema) end

---Lists, in order, the keywords of a normalized schema that look like rules and are not enforced.
---@param schema hippo.Schema
---@return string[]
function M.unenforced(schema) return require("hippodb_agent.lib.schema.keywords").unenforced(schema) end

---Removes, in place and at any depth, each null given for an optional property that does not allow null.
---@generic T
---@param schema hippo.Schema
---@param args T
---@return T args
function M.drop_nulls(schema, args)
  if type(args) == "table" and holds.null(args) then slips.drop(schema, args) end
  return args
end

---Decodes, in place and at any depth, each list or object that was written as JSON text where no string is allowed.
---@param schema hippo.Schema
---@param args table
function M.decode_nested(schema, args)
  if type(args) == "table" and holds.json_text(args) then slips.decode(schema, args) end
end

return M

-- From a parameter's `style` and `explode`, or its `collectionFormat`, to the styles of tools/encoding.lua.
local shapes = require("hippodb_agent.features.openapi.shapes")

local M = {}

local COLLECTION_FORMATS = { csv = "comma", ssv = "space", tsv = "tab", pipes = "pipe" }
local DELIMITED = { spaceDelimited = "space", pipeDelimited = "pipe" }
local SCALARS = { string = true, number = true, integer = true, boolean = true }

---@param parameter table
---@param place string
---@param shape hippo.OpenApiShape
---@param is_swagger boolean
---@return hippo.Style? nil for the place's default
function M.of(parameter, place, shape, is_swagger)
  local style, explode, is_field = parameter.style, parameter.explode, place == "query" or place == "cookies"
  local star = explode == true and "*" or ""
  if place == "path" and (style == "label" or style == "matrix") then return style .. star end
  if SCALARS[shapes.type_of(shape)] then return nil end
  if is_swagger then
    local separator = shapes.type_of(shape) == "array" and COLLECTION_FORMATS[parameter.collectionFormat or "csv"]
    return (is_field or separator ~= "comma") and separator or nil
  end
  if not is_field then return explode == true and "simple*" or nil end
  if style == "deepObject" then return "deep" end
  if explode == true then return nil end
  return DELIMITED[style] or (explode == false or style == "simple") and "comma" or nil
end

return M

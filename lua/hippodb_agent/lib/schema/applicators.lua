-- The keywords that apply subschemas. Each takes its argument, the schema and the compiler, and returns a check.
-- `seen`, when it is given, collects the keys and indices that were evaluated, for the `unevaluated` keywords.
local common = require("hippodb_agent.lib.schema.common")
local faults = require("hippodb_agent.lib.schema.fault")
local json = require("hippodb_agent.core.json")

local kind_of, check_member = json.kind, common.check_member

---@type table<string, fun(argument: any, schema: table, compiler: hippo.SchemaCompiler): hippo.SchemaCheck?>
local M = {}

local MAX_ALTERNATIVES_SHOWN = 4

-- Runs a check whose failure is not final, so what it evaluated counts only if it passes.
local function attempt(check, value, kind, seen)
  local own = seen and {}
  local fault = check(value, kind, own)
  if own and not fault then
    for key in pairs(own) do
      seen[key] = true
    end
  end
  return fault
end

local function compile_all(schemas, compiler)
  local checks = {}
  for i, schema in ipairs(schemas) do
    checks[i] = compiler:node(schema)
  end
  return checks
end

local function matchers_of(patterns)
  local matchers = {}
  for i, pattern in ipairs(json.keys(patterns)) do
    matchers[i] = require("hippodb_agent.lib.schema.pattern").matcher(pattern)
  end
  return matchers
end

function M.patternProperties(patterns, _, compiler)
  local matchers, checks = matchers_of(patterns), {}
  for i, pattern in ipairs(json.keys(patterns)) do
    checks[i] = compiler:node(patterns[pattern])
  end
  return function(object, _, seen)
    for _, name in ipairs(json.keys(object)) do
      for i, matches in ipairs(matchers) do
        local fault = matches(name) and check_member(checks[i], object, name, seen)
        if fault then return fault end
      end
    end
  end
end

local function other_properties(subschema, schema, compiler, is_covered)
  local check, known = compiler:node(subschema), json.keys(schema.properties or {})
  local refusal = "is not a known property" .. (known[1] and "; the known ones are " .. faults.list(known) or "")
  return function(object, _, seen)
    for _, name in ipairs(json.keys(object)) do
      if not is_covered(name, seen) then
        if subschema == false then return { name, message = refusal } end
        local fault = check_member(check, object, name, seen)
        if fault then return fault end
      end
    end
  end
end

function M.additionalProperties(subschema, schema, compiler)
  local properties, matchers = schema.properties or {}, matchers_of(schema.patternProperties or {})
  return other_properties(subschema, schema, compiler, function(name)
    if properties[name] ~= nil then return true end
    for _, matches in ipairs(matchers) do
      if matches(name) then return true end
    end
  end)
end

function M.unevaluatedProperties(subschema, _, compiler)
  return other_properties(subschema, {}, compiler, function(name, seen) return seen[name] end)
end

function M.propertyNames(subschema, _, compiler)
  local check = compiler:node(subschema)
  return function(object)
    for _, name in ipairs(json.keys(object)) do
      local fault = check(name, "string")
      if fault then return { name, message = "is not allowed as a name: " .. fault.message } end
    end
  end
end

function M.dependencies(dependencies, schema, compiler)
  local names, checks = json.keys(dependencies), {}
  for i, name in ipairs(names) do
    local needs = dependencies[name]
    checks[i] = kind_of(needs) == "array" and common.keywords.required(needs, schema, compiler) or compiler:node(needs)
  end
  return function(object, kind, seen)
    for i, name in ipairs(names) do
      local fault = object[name] ~= nil and checks[i](object, kind, seen)
      if fault then
        fault.message = ("%s, since %s is given"):format(fault.message, json.encode(name))
        return fault
      end
    end
  end
end
M.dependentRequired, M.dependentSchemas = M.dependencies, M.dependencies

function M.prefixItems(schemas, _, compiler)
  local checks = compile_all(schemas, compiler)
  return function(items, _, seen)
    for i = 1, math.min(#items, #checks) do
      local fault = check_member(checks[i], items, i, seen)
      if fault then return fault end
    end
  end
end

local function items_from(first, check, only_unseen)
  return function(items, _, seen)
    for i = first, #items do
      local fault = not (only_unseen and seen[i]) and check_member(check, items, i, seen)
      if fault then return fault end
    end
  end
end

function M.items(subschema, schema, compiler)
  if kind_of(subschema) == "array" then return M.prefixItems(subschema, schema, compiler) end
  return items_from(#(schema.prefixItems or {}) + 1, compiler:node(subschema))
end

function M.additionalItems(subschema, schema, compiler)
  if schema.items and kind_of(schema.items) == "array" then
    return items_from(#schema.items + 1, compiler:node(subschema))
  end
end

function M.unevaluatedItems(subschema, _, compiler) return items_from(1, compiler:node(subschema), true) end

function M.contains(subschema, schema, compiler)
  local check, least, most = compiler:node(subschema), schema.minContains or 1, schema.maxContains or math.huge
  return function(items, _, seen)
    local count = 0
    for i = 1, #items do
      if not check_member(check, items, i, seen) then count = count + 1 end
    end
    if count >= least and count <= most then return end
    local limit = count < least and ("at least %.0f"):format(least) or ("at most %.0f"):format(most)
    return { message = ("%s of the items must match %s"):format(limit, json.encode(subschema)) }
  end
end

function M.allOf(schemas, _, compiler)
  local checks = compile_all(schemas, compiler)
  return function(value, kind, seen)
    for _, check in ipairs(checks) do
      local fault = check(value, kind, seen)
      if fault then return fault end
    end
  end
end

-- Explains why no alternative fits. One of another type, or whose tag differs, is unlikely to be the one meant.
local function no_alternative(failures)
  local expected, of_this_type, untagged = {}, {}, {}
  for _, fault in ipairs(failures) do
    if fault.expected and #fault == 0 then
      expected[#expected + 1] = fault.expected
    else
      of_this_type[#of_this_type + 1] = fault
      if not (fault.constant and #fault == 1) then untagged[#untagged + 1] = fault end
    end
  end
  if #of_this_type == 0 then
    local choices = table.concat(expected, " or ")
    return { message = "expected " .. choices, expected = choices }
  end
  local likely = untagged[1] and untagged or of_this_type
  if #likely == 1 then return likely[1] end
  local reasons = {}
  for i = 1, math.min(#likely, MAX_ALTERNATIVES_SHOWN) do
    likely[i].message = likely[i].brief or likely[i].message
    reasons[i] = faults.describe(likely[i])
  end
  local brief = "fits none of the allowed forms"
  return { message = ("%s (%s)"):format(brief, table.concat(reasons, "; or ")), brief = brief }
end

local function alternatives(only_one)
  return function(schemas, _, compiler)
    local checks = compile_all(schemas, compiler)
    return function(value, kind, seen)
      local failures, passed = {}, 0
      for _, check in ipairs(checks) do
        local fault = attempt(check, value, kind, seen)
        if not (fault or only_one or seen) then return end
        if fault then
          failures[#failures + 1] = fault
        else
          passed = passed + 1
        end
      end
      if passed == 0 then return no_alternative(failures) end
      if only_one and passed > 1 then
        return { message = ("fits %d of the allowed forms, and must fit exactly one"):format(passed) }
      end
    end
  end
end
M.anyOf, M.oneOf = alternatives(false), alternatives(true)

M["not"] = function(subschema, _, compiler)
  local check = compiler:node(subschema)
  return function(value, kind)
    if not check(value, kind) then return { message = "must not match " .. json.encode(subschema) } end
  end
end

M["if"] = function(condition, schema, compiler)
  local test, consequent, alternative =
    compiler:node(condition), compiler:node(schema["then"]), compiler:node(schema["else"])
  return function(value, kind, seen)
    return (attempt(test, value, kind, seen) and alternative or consequent)(value, kind, seen)
  end
end

return M

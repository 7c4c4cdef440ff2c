---Decides what happens to each field of a result. The host's classifier comes first. Otherwise the strictest of the
---tool's policy and the frameworks wins. The built-in names apply unless the tool's policy covers the field.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.gateway")
local lazy = require("hippodb_agent.lib.lazy")
local names = require("hippodb_agent.features.gateway.names")
local vaults = require("hippodb_agent.core.vault")

local builtin = lazy("hippodb_agent.features.gateway.builtin", "transient")

local M = {}

local STRICTNESS = { allow = 1, contact = 2, pseudonymize = 3, keep_last_4 = 4, hash = 5, type_only = 6, redact = 7 }

---The strategies that users write, with the one that each stands for.
M.strategies = {
  allow = "allow",
  pseudonymize = "pseudonymize",
  keep_last_4 = "keep_last_4",
  partial = "keep_last_4",
  hash = "hash",
  type_only = "type_only",
  redact = "redact",
}

---Before or above a plain `name`, these make it a person's. A plain `name` under any other key is a thing's.
local PEOPLE = names.set([[applicant attendee author beneficiary billing buyer candidate child client contact customer
  data doctor driver employee guest holder manager member owner passenger patient payee payer people person profile
  recipient record guardian insured kin physician practitioner subject
  result row sender shipping spouse staff student subscriber tenant user]])

---@param strategy any
---@return string? problem
function M.strategy_problem(strategy)
  if M.strategies[strategy] then return nil end
  local hint = check.suggest(strategy, M.strategies)
  if hint == "" then hint = "; use redact, type_only, hash, keep_last_4, pseudonymize or allow" end
  return ("unknown strategy %q%s"):format(tostring(strategy), hint)
end

---@param text string
---@return string label of a placeholder
function M.label(text)
  local label = table.concat(names.words(text), "_"):gsub("[\128-\255]", ""):upper():gsub("^_+", ""):sub(1, 24)
  return label ~= "" and label or "VALUE"
end

---@param a hippo.FieldPolicy?
---@param b hippo.FieldPolicy?
---@return hippo.FieldPolicy?
local function stricter(a, b)
  if not a or not b then return a or b end
  return STRICTNESS[b.strategy] > STRICTNESS[a.strategy] and b or a
end

---The names that an agent masks in every tool's results.
---@class hippo.NamePolicy
---@field index hippo.NameIndex
---@field person_names? hippo.FieldPolicy

---@param detectors string[] those in use
---@param use_builtin boolean
---@param frameworks hippo.Framework[]
---@return hippo.NamePolicy
function M.names(detectors, use_builtin, frameworks)
  local index, person_names = {}, nil
  for _, detector in ipairs(use_builtin and detectors or {}) do
    local rule = { strategy = "contact", source = "builtin", detail = core.labels[detector] }
    names.add(index, builtin.contacts[detector] or {}, rule)
  end
  for _, row in ipairs(use_builtin and builtin.sensitive or {}) do
    names.add(index, row, {
      strategy = "redact", -- how strict it counts as; it gives a placeholder
      detail = row.label,
      flags = (row.label == "SECRET" or row.label == "CARD") and vaults.SECRET or vaults.SENSITIVE,
      source = "builtin",
      guessed = true,
      or_contact = row.or_contact,
      unless_after = row.unless_after,
    })
  end
  for _, framework in ipairs(frameworks) do
    local source = "framework:" .. framework.name
    for strategy, phrases in pairs(framework.fields or {}) do
      local contact = builtin.contacts[strategy]
      local detail = contact and core.labels[strategy]
      names.add(index, phrases, { strategy = M.strategies[strategy] or "contact", source = source, detail = detail })
    end
    if framework.person_names then
      index.name = index.name or {} -- the index lists every word that matters
      names.add(index, builtin.person_names, { strategy = M.strategies[framework.person_names], source = source })
      person_names = stricter(person_names, { strategy = M.strategies[framework.person_names], source = source })
    end
  end
  return { index = index, person_names = person_names }
end

---@class hippo.PathRule: hippo.FieldPolicy
---@field path string[] keys in lower case, or "*"

---Compiles a map such as `sensitive_fields`. A key is a name, at any depth, or a path's end: `customer.name`.
---@param fields table<string, string>
---@param source string
---@param rules? hippo.PathRule[] to add to
---@return hippo.PathRule[]
function M.paths(fields, source, rules)
  rules = rules or {}
  for key, strategy in pairs(fields) do
    local path = {}
    for segment in key:lower():gsub("%[%*?%]", ""):gmatch("[^.]+") do
      path[#path + 1] = segment
    end
    local rule = { path = path, strategy = M.strategies[strategy] or "redact", source = source }
    rules[#rules + 1] = rule
    if #path > 1 then rules[#rules + 1] = setmetatable({ path = { key:lower() } }, { __index = rule }) end
  end
  return rules
end

---What was decided for one path.
---@class hippo.FieldDecision: hippo.FieldPolicy
---@field name string
---@field parent? hippo.FieldDecision
---@field host? hippo.FieldPolicy
---@field own? hippo.FieldPolicy the tool's
---@field framework? hippo.FieldPolicy
---@field builtin? hippo.FieldPolicy
---@field is_named? boolean a built-in name matches its own

---A "*" stands for one key, or for the items of a list, which have none.
---@param path string[]
---@param at integer
---@param field hippo.FieldDecision?
---@return boolean
local function ends_with(path, at, field)
  if at == 0 then return true end
  if path[at] == "*" and at < #path and ends_with(path, at - 1, field) then return true end
  return field ~= nil and (path[at] == "*" or path[at] == field.name:lower()) and ends_with(path, at - 1, field.parent)
end

---The rule with the longest path; of equals, the strictest.
---@param rules hippo.PathRule[]
---@param field hippo.FieldDecision
---@return hippo.PathRule?
local function find_path(rules, field)
  local best
  for _, rule in ipairs(rules) do
    if #rule.path > 0 and (not best or #rule.path >= #best.path) and ends_with(rule.path, #rule.path, field) then
      best = best and #rule.path == #best.path and stricter(best, rule) or rule
    end
  end
  return best --[[@as hippo.PathRule?]]
end

---@param words string[]
---@param parent hippo.FieldDecision?
---@return boolean
local function names_person(words, parent)
  if words[#words] ~= "name" then return false end
  local is_plain = #words == 1 or #words == 2 and parent and (words[1] == "display" or words[1] == "real")
  local above = is_plain and parent and names.words(parent.name)
  local owner = above and above[#above] or words[#words - 1]
  return not owner or PEOPLE[owner] or PEOPLE[owner:gsub("s$", "")] or false
end

---@param inherited hippo.FieldPolicy?
---@param words string[]
---@return hippo.FieldPolicy?
local function inherit(inherited, words)
  local only_contact = inherited and inherited.strategy == "contact"
  return (not only_contact or #words == 1 and names.is_neutral(words[1])) and inherited or nil
end

---@param field hippo.FieldDecision
---@param policy hippo.NamePolicy
---@param words string[]
local function match_names(field, policy, words)
  local parent = field.parent or {}
  field.framework, field.builtin = inherit(parent.framework, words), inherit(parent.builtin, words)
  for _, match in ipairs(names.match(policy.index, words)) do
    local rule = match.rule
    if match.plural and rule.strategy == "contact" then rule = setmetatable({ guessed = true }, { __index = rule }) end
    local tier = rule.source == "builtin" and "builtin" or "framework"
    field[tier] = stricter(field[tier], rule)
    -- Of two built-in names the inner counts, as for `address.password`, unless the outer is a secret's.
    if rule.flags and field.builtin.flags ~= vaults.SECRET then
      field.builtin, field.is_named = rule, true
    end
  end
  if policy.person_names and names_person(words, field.parent) then
    field.framework = stricter(field.framework, policy.person_names)
  end
end

---@param classify fun(name: string, path: string): any
---@param field hippo.FieldDecision
---@return hippo.FieldPolicy?
local function ask_host(classify, field)
  local path, above = field.name, field.parent
  while above and #path < 500 do
    path, above = above.name .. "." .. path, above.parent
  end
  local answer = classify(field.name, path)
  if not answer then return nil end
  if type(answer) ~= "table" then answer = { strategy = answer } end
  local problem = M.strategy_problem(answer.strategy)
  if problem then error("gateway.classify: " .. problem, 0) end
  return { strategy = M.strategies[answer.strategy], source = answer.source or "host", type_label = answer.type_label }
end

---@class hippo.PolicyOptions
---@field names? hippo.NamePolicy
---@field own? hippo.PathRule[] the tool's `sensitive_fields`
---@field required? hippo.PathRule[] from data-policy rules, which count as frameworks do
---@field classify? fun(name: string, path: string): any
---@field renamed? table<string, string> the name that a field has at its source
---@field hash_key fun(): string

---@param options hippo.PolicyOptions
---@return fun(name: string, parent: hippo.FieldDecision?): hippo.FieldDecision
function M.classifier(options)
  local function decide(name, parent)
    local field, above, words = { name = name, parent = parent }, parent or {}, names.words(name)
    if options.names then match_names(field, options.names, words) end
    local required = options.required and find_path(options.required, field)
    field.framework = stricter(field.framework or inherit(above.framework, words), required)
    field.own = options.own and find_path(options.own, field) or above.own
    field.host = options.classify and ask_host(options.classify, field) or above.host

    local chosen = field.host or stricter(field.framework, field.own or field.builtin)
    if not chosen then return field end
    local named = (field.builtin or {}).strategy == "contact" and field.builtin or {}
    local type_label = chosen.type_label or named.detail and named.detail:lower()
    field.strategy, field.source, field.guessed = chosen.strategy, chosen.source, chosen.guessed
    field.or_contact = chosen.or_contact
    if chosen.flags then
      field.strategy, field.detail, field.flags = "pseudonymize", chosen.detail, chosen.flags
      field.inherited = not field.is_named
    elseif chosen.strategy == "hash" then
      field.detail = options.hash_key()
    elseif chosen.strategy == "type_only" then
      field.detail = "<" .. (type_label or "redacted") .. ">"
    else
      field.detail = chosen.detail or M.label(type_label or name)
      field.flags = field.builtin and field.builtin.flags == vaults.SECRET and vaults.SECRET or nil
    end
    return field
  end
  local renamed = options.renamed
  if not renamed then return decide end
  return function(name, parent)
    local field, original = decide(name, parent), renamed[name] and decide(renamed[name], parent)
    return original and original.strategy and (not field.strategy or field.strategy == "contact") and original or field
  end
end

return M

---Works out what a sandboxed agent may reach, from what its host gave and before any of its own code has run.
---src/bindings/grants.c enforces it.
local catalog = require("hippodb_agent.features.providers.catalog")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local settings_module = require("hippodb_agent.agent.settings")

local M = {}

---What a sandboxed agent may reach beyond its own files and its model. Each grant covers all that is beneath it.
---@class hippo.Grants
---@field read? string[] files and folders
---@field write? string[] folders, which are made if they are missing
---@field urls? string[]

local GRANTS = { read = "strings?", write = "strings?", urls = "strings?" }
local DEFAULT_WATCHDOG_MS = 500
local MODEL_SETTINGS = { "^model$", "^llm_", "^embedding_", "^tls_ca_file$", "^http_proxy_url$" }

---@param config hippo.RuntimeOptions
---@return hippo.Settings
local function load_settings(config)
  return (
    settings_module.load({
      dir = config.cwd,
      cwd = config.cwd,
      options = config.settings,
      use_environment = config.use_environment,
      dotenv = false,
    })
  )
end

---The models that the host's settings name. One that cannot be used is reported by the agent's first turn.
---@param settings hippo.Settings
---@return hippo.ModelInfo[]
local function models_of(settings)
  local ids, models = json.keys(settings.llm_routing_models or {}), {}
  table.move(settings.llm_fallback_models or {}, 1, #(settings.llm_fallback_models or {}), #ids + 1, ids)
  ids[#ids + 1] = settings.llm_router_model
  ids[#ids + 1] = catalog.default_id(settings)
  for _, id in ipairs(ids) do
    models[#models + 1] = catalog.resolve(id, settings, "MODEL")
  end
  local embedder = settings.embedding_model
  models[#models + 1] = embedder and catalog.resolve(embedder, settings, "EMBEDDING_MODEL", settings.embedding_base_url)
  return models
end

---The agent cannot read the environment, so the settings of its models, and no others, are copied into its options.
---@param given table<string, any>
---@param models hippo.ModelInfo[]
local function copy_environment(given, models)
  local patterns = { table.unpack(MODEL_SETTINGS) }
  for _, model in ipairs(models) do
    patterns[#patterns + 1] = "^" .. model.provider:gsub("%p", "%%%0") .. "_"
    for _, vendor in ipairs(require("hippodb_agent.agent.settings.vendors")) do
      for _, key in ipairs(vendor.name == model.provider and vendor.keys or {}) do
        patterns[#patterns + 1] = "^" .. key .. "$"
      end
    end
  end
  for name, value in pairs(settings_module.gather(fs.environment(), {}).settings or {}) do
    for _, pattern in ipairs(value ~= "" and given[name:lower()] == nil and patterns or {}) do
      if name:lower():find(pattern) then given[name:lower()] = value end
    end
  end
end

---@param encoded string the agent's options
---@param cwd string?
---@return string options
---@return string grants as src/engine/quota.h keeps them
---@return integer watchdog_ms
function M.plan(encoded, cwd)
  local config = json.decode(encoded)
  local granted, grants, given = config.sandbox == true and {} or config.sandbox, {}, {}
  local problem = check.fields_problem(granted, GRANTS) or config.watch and "it cannot be combined with `watch`"
  if problem then errors.raise("invalid", "sandbox: %s", problem) end
  local function grant(kind, target) grants[#grants + 1] = kind .. target:gsub("/+$", "") .. "\0" end
  local function grant_path(kind, path, is_optional)
    path = files.join(cwd or ".", path)
    if kind == "w" then fs.mkdir(path) end
    local real, err = fs.realpath(path)
    if real then return grant(kind, real) end
    if not is_optional then errors.raise("not_found", "sandbox: %s", err) end
  end

  for name, value in pairs(config.settings or {}) do
    given[name:lower()] = value
  end
  -- The default folder lies among the agent's own files, where it could be a link to anywhere.
  given.data_dir = given.data_dir or ":memory:"
  config.settings, config.cwd = given, cwd
  local settings = load_settings(config)
  local providers = settings.llm_providers
  if providers then
    local configuration = require("hippodb_agent.features.providers.configuration")
    settings.llm_providers = configuration.providers(providers, function(template) return template end)
  end
  local models = models_of(settings)
  if config.use_environment then copy_environment(given, models) end
  config.use_environment = false

  for _, model in ipairs(models) do
    local origin = model.base_url:match("^https?://[^/]+")
    if origin then grant("u", origin) end
  end
  if settings.http_proxy_url then grant("p", settings.http_proxy_url) end
  if given.hippodb_url then grant("u", settings.hippodb_url) end
  if given.webhook_url and settings.webhook_url then grant("u", settings.webhook_url) end
  for _, url in ipairs(granted.urls or {}) do
    if not url:find("^https?://[^/\0]+[^\0]*$") then errors.raise("invalid", "sandbox: urls: %q is no URL", url) end
    grant("u", url)
  end

  local path = config.path
  local is_entry = path and (path == "agent.lua" or path:find("/agent%.lua$"))
  if path then grant_path("r", is_entry and files.parent(path) or path) end
  grant_path("r", "/usr/share/zoneinfo", true)
  if given.tls_ca_file and settings.tls_ca_file then grant_path("r", settings.tls_ca_file) end
  if settings.data_dir ~= ":memory:" then grant_path("w", settings.data_dir) end
  if given.log_dir then grant_path("w", settings.log_dir) end
  for kind, paths in pairs({ r = granted.read, w = granted.write }) do
    for _, one in ipairs(paths) do
      grant_path(kind, one)
    end
  end
  local watchdog_ms = settings.watchdog_ms > 0 and math.min(settings.watchdog_ms, 1 << 30) or DEFAULT_WATCHDOG_MS
  return json.encode(config), table.concat(grants), watchdog_ms
end

return M

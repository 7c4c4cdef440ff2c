---Keeps cards and secrets out of what a waiting call stores.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local placeholders = require("hippodb_agent.features.gateway.placeholders")
local vaults = require("hippodb_agent.core.vault")

local M = {}

---@param masker hippo.Masker
---@param text string
---@return string[] secrets
local function secrets_in(masker, text)
  local vault <close>, found = vaults.new(), {}
  masker:mask(vault, text, { raw = true })
  for index = 1, (vault:count()) do
    local _, value, flags = vault:entry(index)
    if flags & vaults.SECRET ~= 0 then found[#found + 1] = value end
  end
  return found
end

---Whether a text has a secret that the conversation already knows to be one, or that the policies find in it.
---@param gateway hippo.Gateway
---@param vault hippo.Vault
---@param text string
---@param tool hippo.Tool?
---@return boolean
local function has_secret(gateway, vault, text, tool)
  for index = 1, (vault:count()) do
    local _, value, flags = vault:entry(index)
    local is_secret = flags & vaults.SECRET ~= 0 and flags & vaults.GONE == 0
    if is_secret and text:find(json.encode(value):sub(2, -2), 1, true) then return true end
  end
  return (secrets_in(gateway.values, text)[1] or secrets_in(gateway:masker(tool), text)[1]) ~= nil
end

---@param gateway hippo.Gateway
---@param turn hippo.Turn
---@param text string JSON
---@param tool hippo.Tool?
---@param is_secret boolean?
---@return hippo.KeptValue
function M.seal(gateway, turn, text, tool, is_secret)
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  if not (is_secret or has_secret(gateway, opened.vault, text, tool)) then return text end
  local held = crypto.hex(crypto.random(12))
  gateway.secrets:put(placeholders.secrets_of(turn.user) .. held, text)
  return { held = held }
end

---@param gateway hippo.Gateway
---@param turn hippo.Turn
---@param kept { held: string }
---@return string?
function M.unseal(gateway, turn, kept) return gateway.secrets:get(placeholders.secrets_of(turn.user) .. kept.held) end

---A copy of a wait in whose text and schema each card and secret is cut down to its last four characters, or fewer.
---@param gateway hippo.Gateway
---@param spec hippo.WaitSpec
---@return hippo.WaitSpec
function M.without_secrets(gateway, spec)
  local function cut(value)
    if value == nil then return nil end
    local text = json.encode(value)
    for _, secret in ipairs(secrets_in(gateway.values, text)) do
      local tail = secret:find("^[%d -]+$") and secret:sub(-4) or ""
      text = text:gsub(json.encode(secret):sub(2, -2):gsub("%W", "%%%0"), "***" .. tail)
    end
    return json.decode(text) or value
  end
  return require("hippodb_agent.lib.tables").with(spec, { text = cut(spec.text), schema = cut(spec.schema) })
end

return M

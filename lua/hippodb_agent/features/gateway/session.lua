---The gateway within one turn, which the turn knows as `turn.gateway`.
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local placeholders = require("hippodb_agent.features.gateway.placeholders")
local task = require("hippodb_agent.core.task")
local upward = require("hippodb_agent.agent.upward")
local vaults = require("hippodb_agent.core.vault")

local sealing = lazy("hippodb_agent.features.gateway.sealing")

local M = {}

local REPLY_MODES = { partial = "partial", full = "all", hidden = "label" }

---A longer text is masked in slices.
local SLICED_BYTES = 128 << 10

---@class hippo.TurnGateway
---@field conceal fun(call: hippo.Call, value: any): any puts placeholders for the cards and secrets given to a call

---@class hippo.OpenGateway: hippo.TurnGateway
---@field vault hippo.Vault
---@field known? hippo.KnownValues nil for a caller who names nobody
---@field apply fun(masker: hippo.Masker, text: string, options?: table): string, hippo.MaskFinding[]?, integer
---@field save fun() puts the vault's changes in the conversation's slots

---Tells the host what was masked.
---@param turn hippo.Turn
---@param findings hippo.MaskFinding[]
---@param call? hippo.Call
function M.announce(turn, findings, call)
  local counts = {}
  for _, finding in ipairs(findings) do
    counts[finding.type] = (counts[finding.type] or 0) + finding.count
  end
  local tool = call and call.tool and call.name
  turn:emit({ type = "masked", round = turn.round, tool = tool, call_id = call and call.id, counts = counts })
end

---@param masker hippo.Masker one that nothing else uses
---@param vault hippo.Vault
---@param text string
---@param options hippo.MaskOptions
---@return string masked, hippo.MaskFinding[]? findings, integer longest_list
local function mask_in_slices(masker, vault, text, options)
  local next_slice = masker:slices(vault, text, options)
  while true do
    task.sleep(0)
    local masked, findings, rows = next_slice()
    if masked then return masked, findings, rows end
  end
end

---@param gateway hippo.Gateway
---@param turn hippo.Turn
---@return hippo.OpenGateway
function M.open(gateway, turn)
  local stored = placeholders.load(turn.conversation, gateway.secrets)
  local vault, mode = stored.vault, REPLY_MODES[turn.settings.gateway_reply_values]
  local known = not turn.is_guest and not turn.is_transient and gateway.known:of(turn.user) or nil
  if turn.runtime and upward.has_caller(turn) then
    known = known or gateway.known:unsaved()
    require("hippodb_agent.features.gateway.sharing").borrow(turn, known)
  end
  local self = { vault = vault, known = known, filter = vault:count() > 0 and vault:filter(mode) or nil }
  local from_others, from_user = { known = known and known.set }, { known = known and known.set, flags = vaults.OWN }

  local function learn(index) known:learn(vault:entry(index)) end ---@diagnostic disable-line: need-check-nil

  function self.save()
    if stored:save(turn.id, known and learn) then self.filter = self.filter or vault:filter(mode) end
  end

  function self.apply(masker, text, options)
    options = options or from_others
    options.known = from_others.known
    local masked, findings, rows
    if #text > SLICED_BYTES and coroutine.isyieldable() then
      local own <close> = gateway:copy(masker)
      masked, findings, rows = mask_in_slices(own, vault, text, options)
    else
      masked, findings, rows = masker:mask(vault, text, options)
    end
    self.save()
    return masked, findings, rows
  end

  function self.mask(text, is_own)
    if gateway.options.detect then gateway:run_host_detector(vault, text, is_own and from_user) end
    local masked, findings = self.apply(gateway.values, text, is_own and from_user)
    if findings and text == turn.text then M.announce(turn, findings) end
    return masked
  end

  local function restored(text) return vault:unmask(json.encode((json.decode(text))), "exact") end

  -- The call runs from the masked text, so nothing may be masked that would not come back exactly.
  function self.arguments(text)
    local masked = self.apply(gateway.contacts, text, from_user)
    return (masked == text or restored(masked) == restored(text)) and masked or text
  end

  function self.conceal(call, value) return require("hippodb_agent.features.gateway.arguments").conceal(call, value) end

  function self.seal(text, tool, is_secret) return sealing.seal(gateway, turn, text, tool, is_secret) end

  function self.unseal(kept) return sealing.unseal(gateway, turn, kept) end

  function self.without_secrets(spec) return sealing.without_secrets(gateway, spec) end

  function self.reveal(text) return vault:restore(text, "label") end

  function self.show(text) return (text:find("^[%[{]") and vault.unmask or vault.restore)(vault, text, mode) end

  return self
end

return M

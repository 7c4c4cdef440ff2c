---The audit trail: a record of what was done to each result. It holds paths and counts, never a value.
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local M = {}

local EMPTY = json.array()

---@class hippo.Masking
---@field input_bytes integer
---@field rows integer of its longest list
---@field findings? hippo.MaskFinding[]
---@field summarized? table[]

---@param a hippo.MaskFinding
---@param b hippo.MaskFinding
---@return boolean
local function by_path(a, b) return a.path < b.path or a.path == b.path and a.type < b.type end

---@param runtime hippo.Runtime
---@param gateway hippo.Gateway
---@return fun(call: hippo.Call, masking: hippo.Masking)
function M.new(runtime, gateway)
  local settings, options = runtime.settings, gateway.options
  local log = runtime:own(require("hippodb_agent.lib.log").open(settings, "gateway"))
  local skipped, frameworks = {}, json.array()
  for _, name in ipairs(settings.gateway_audit_skip_tools or EMPTY) do
    skipped[name] = true
  end
  for _, framework in ipairs(gateway.frameworks) do
    if frameworks[#frameworks] ~= framework.name then frameworks[#frameworks + 1] = framework.name end
  end

  return function(call, masking)
    if skipped[call.name] or not call.tool then return end
    if masking.findings then table.sort(masking.findings, by_path) end
    local preview = settings.gateway_capture_output and text.cut(call.text, settings.gateway_capture_output_max)
    local record = {
      ts = time.format(nil, 3),
      turn = call.turn:tag(),
      call_id = call.id,
      tool = call.name,
      frameworks = frameworks,
      input_bytes = masking.input_bytes,
      output_bytes = #call.text,
      reduction_pct = math.max(0, masking.input_bytes - #call.text) * 100 // math.max(masking.input_bytes, 1),
      row_count = math.max(masking.rows, 1),
      fields_masked = masking.findings or EMPTY,
      summarized = masking.summarized or EMPTY,
      destination = options.destination or "",
      output_preview = preview or "",
      output_truncated = preview and #preview < #call.text or false,
    }
    local line = json.encode(record)
    log:info(line)
    if not options.on_audit then return end
    local ran, problem = call.turn:guarded({}, options.on_audit, json.decode(line))
    if not ran then runtime:warn("gateway.on_audit failed: %s", gateway:scrub(tostring(problem))) end
  end
end

return M

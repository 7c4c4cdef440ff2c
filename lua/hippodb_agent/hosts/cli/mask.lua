---hippo mask [--spans | --lines]
local core = require("hippodb_agent.core.gateway")
local json = require("hippodb_agent.core.json")

local M = {}

---@param parser any
function M.configure(parser)
  parser:mutex(
    parser:flag("--spans", 'Read lines of {"text":...} and write lines of {"spans":[{type,start,end}]}, in bytes.'),
    parser:flag("--lines", "Mask and write each line as it comes, without waiting for the end.")
  )
  parser:option("--detect", "The detectors to use, with commas. As GATEWAY_DETECTORS."):argname("<names>")
  parser:option("--compliance", "Frameworks whose fields to mask too. As GATEWAY_COMPLIANCE."):argname("<names>")
end

---@param detectors string[]
---@return integer? exit_code, string? problem
local function write_spans(detectors)
  local lines <close>, number = require("hippodb_agent.hosts.cli.lines").open(), 0
  for line in lines.read, lines do
    number = number + 1
    if line:find("%S") then
      local request, err = json.decode(line)
      if json.kind(request) ~= "object" or type(request.text) ~= "string" then
        return nil, ("line %d: %s"):format(number, err and err.message or 'expected {"text": "..."}')
      end
      local spans = core.spans(request.text, detectors)
      for _, span in ipairs(spans) do
        json.order(span, { "type", "start", "end" })
      end
      assert(io.stdout:write(json.encode({ spans = spans }), "\n"))
      io.stdout:flush()
    end
  end
  return 0
end

---Nothing in UTF-16 would be found, and it would pass for masked.
---@param text string
---@return boolean
local function is_utf16(text)
  return text:find("^\255\254") ~= nil or text:find("^\254\255") ~= nil or text:find("^[^\0]?\0[^\0]\0[^\0]\0") ~= nil
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  local overrides = { gateway_detectors = args.detect, gateway_compliance = args.compliance }
  local settings =
    require("hippodb_agent.agent.settings").load({ use_environment = true, use_dotenv = false, options = overrides })
  local gateway = require("hippodb_agent.features.gateway").new(settings)
  if args.spans then return write_spans(gateway.detectors) end
  local masker, vault = gateway:masker(), require("hippodb_agent.core.vault").new()
  repeat
    local text = io.read(args.lines and "L" or "a")
    if not text then break end
    if is_utf16(text) then return nil, "the input is UTF-16; convert it to UTF-8 first" end
    assert(io.stdout:write((masker:mask(vault, text))))
    assert(io.stdout:flush())
  until not args.lines
  return 0
end

return M

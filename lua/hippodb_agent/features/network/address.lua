---Turns the settings PREFIX_URL, PREFIX_CA_FILE and so on into the options of a NATS connection.
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")

local M = {}

local MAX_SERVERS = 32
local FILES = { "credentials_file", "ca_file", "certificate_file", "key_file" }

---Hides the user, password or token of each URL in a text.
---@param text string
---@return string
function M.without_credentials(text) return (text:gsub("://[^/%s]*@", "://***@")) end

---@class hippo.NatsAddress: hippo.NatsConnectionOptions
---@field shown string names the setting and its servers in a message

---@param settings table
---@param prefix "network_nats"|"worker_nats"
---@return hippo.NatsAddress?, hippo.Error?
function M.from_settings(settings, prefix)
  local function fail(suffix, problem)
    return nil, errors.new("config", ("%s_%s %s"):format(prefix:upper(), suffix:upper(), problem))
  end
  local address, urls, shown = {}, {}, {}
  for url in (settings[prefix .. "_url"] or ""):gmatch("[^,%s]+") do
    if not url:find("://", 1, true) then url = "nats://" .. url end
    local scheme, server = url:match("^(%a+)://([^/]+)/?$")
    local host = server and server:match("[^@]*$"):gsub(":%d+$", "")
    if scheme ~= "nats" and scheme ~= "tls" or not (host:find("^[%w_.-]+$") or host:find("^%[[%x:.]+%]$")) then
      return fail("url", "must hold URLs such as nats://HOST:PORT or tls://USER:PASSWORD@HOST:PORT")
    end
    -- libnats puts them into JSON as they are.
    if server:find('["\\]') then return fail("url", "cannot hold a quote or a backslash") end
    address.tls = address.tls or scheme == "tls"
    urls[#urls + 1] = scheme .. "://" .. server
    shown[#urls] = M.without_credentials(urls[#urls])
  end
  if #urls == 0 then return fail("url", "is not set") end
  if #urls > MAX_SERVERS then return fail("url", ("lists over %d servers"):format(MAX_SERVERS)) end
  for _, name in ipairs(FILES) do
    address[name] = settings[prefix .. "_" .. name]
    if address[name] then
      local _, err = files.read(address[name])
      if err then return fail(name, "is wrong: " .. err.message) end
    end
  end
  if (address.certificate_file == nil) ~= (address.key_file == nil) then
    return fail("certificate_file", ("and %s_KEY_FILE go together"):format(prefix:upper()))
  end
  address.tls = address.tls or address.ca_file ~= nil or address.key_file ~= nil
  address.servers = table.concat(urls, ",")
  address.shown = ("%s_URL (%s)"):format(prefix:upper(), table.concat(shown, ", "))
  return address
end

return M

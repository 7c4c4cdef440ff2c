---Keeps web pages of other sites away from a server: by Origin, and by Host against DNS rebinding.
local M = {}

---@param host string A name or an address, without brackets or port.
---@return boolean
function M.is_loopback(host)
  return host:lower() == "localhost" or host == "::1" or host:find("^127%.%d+%.%d+%.%d+$") ~= nil
end

---@param host string
local function is_address(host) return host:find("^%d+%.%d+%.%d+%.%d+$") or host:find(":", 1, true) end

---@param authority string
---@return string?
local function host_of(authority)
  local bare = authority:gsub(":%d+$", "")
  return bare:match("^%[([%x:.]+)%]$") or bare:match("^[%w_.-]+$")
end

---@param list string[]?
local function set_of(list)
  local set = {}
  for _, item in ipairs(list or {}) do
    set[item:lower():gsub("/$", "")] = true
  end
  return set
end

---@class hippo.GuardOptions
---@field host string What the server listens on.
---@field hosts? string[] Other names that it is reached by; "*" for any.
---@field origins? string[] Other sites whose pages may call it, such as "https://shop.example".

---Makes the check to run on each request.
---@param options hippo.GuardOptions
---@return fun(request: hippo.HttpRequest): true?, hippo.Error? check The error's code is `foreign_host` or
---`foreign_origin`, to be answered with 403.
function M.new(options)
  local hosts, origins = set_of(options.hosts), set_of(options.origins)
  local exposed = not M.is_loopback(options.host)
  hosts[options.host:lower()] = true

  ---@param authority string
  local function is_ours(authority)
    local host = host_of(authority)
    if not host then return false end
    -- Any IP address is accepted on an exposed server, since DNS rebinding needs a name.
    return M.is_loopback(host) or hosts[host] or hosts[authority] or hosts["*"] or exposed and is_address(host)
  end

  return function(request)
    local authority, origin = (request.headers.host or ""):lower(), request.headers.origin
    if not is_ours(authority) then
      return nil, { code = "foreign_host", message = "the Host header is not one of this server's names" }
    end
    if origin and not origins[origin:lower()] and origin:lower():match("^https?://(.*)$") ~= authority then
      return nil, { code = "foreign_origin", message = "pages of that Origin may not call this server" }
    end
    return true
  end
end

return M

---Finds the route for a method and a path.
local M = {}

---@class hippo.Route
---@field [1] string The method.
---@field [2] string The path. `{name}` takes one segment, and a final `{name...}` all that is left.
---@field [3] any What `match` gives back, usually a function.

---@class hippo.Router
---@field private routes { method: string, pattern: string, names: string[], target: any }[]
local Router = {}
Router.__index = Router

local function byte_of(hex) return string.char(tonumber(hex, 16)) end

---Decodes each valid `%XX`, and leaves all else as it is.
---@param text string
---@return string
function M.unescape(text) return (text:gsub("%%(%x%x)", byte_of)) end

---@param route hippo.Route
local function compile(route)
  local names = {}
  local pattern = route[2]:gsub("[^/]+", function(segment)
    local name, dots = segment:match("^{([%w_]+)(%.*)}$")
    if not name then return (segment:gsub("%p", "%%%0")) end
    names[#names + 1] = name
    return dots == "" and "([^/]+)" or "(.+)"
  end)
  return { method = route[1], pattern = "^" .. pattern .. "$", names = names, target = route[3] }
end

---@param routes hippo.Route[] The first that fits wins.
---@return hippo.Router
function M.new(routes)
  local compiled = {}
  for i, route in ipairs(routes) do
    compiled[i] = compile(route)
  end
  return setmetatable({ routes = compiled }, Router)
end

---@param method string HEAD matches the routes of GET.
---@param path string As it was sent.
---@return any target nil if no route fits.
---@return any params The decoded parameters by name; or, with no target, 404 or 405.
---@return string? allowed With 405, the value for an Allow header.
function Router:match(method, path)
  if method == "HEAD" then method = "GET" end
  for _, route in ipairs(self.routes) do
    if route.method == method and path:find(route.pattern) then
      local params, values = {}, { path:match(route.pattern) }
      for i, name in ipairs(route.names) do
        params[name] = M.unescape(values[i])
      end
      return route.target, params
    end
  end
  local allowed = {}
  for _, route in ipairs(self.routes) do
    if path:find(route.pattern) then allowed[#allowed + 1] = route.method end
  end
  if #allowed == 0 then return nil, 404 end
  return nil, 405, table.concat(allowed, ", ")
end

return M

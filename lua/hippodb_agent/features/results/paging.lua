---Tells the model what a backend says of its pages in headers, which the model does not see, and how to get the next.
local backends = require("hippodb_agent.agent.backend")
local json = require("hippodb_agent.core.json")

local M = {}

local SLOT, KEPT_PAGES, MAX_QUERY_BYTES = "pages", 16, 4096

---@class hippo.Call
---@field is_one_page? boolean its backend has more rows than it gave

---@class hippo.NextPage
---@field name string such as "p1"
---@field tool string
---@field args table as the model wrote them, so still masked
---@field request string the digest of the request that the tool makes for them
---@field query table<string, string[]> the parameters to change in that request

local function unescape(text)
  return (text:gsub("%+", " "):gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

---@return table<string, string[]>
local function query_of(url)
  local query = {}
  for name, value in (url:match("%?([^#]*)") or ""):gmatch("([^&=]+)=?([^&]*)") do
    name = unescape(name)
    query[name] = query[name] or {}
    table.insert(query[name], unescape(value))
  end
  return query
end

---The address of `rel="next"` in a Link header (RFC 8288).
local function next_link(header)
  for url, parameters in header:gmatch("<([^<>]*)>([^<]*)") do
    local relations = parameters:lower():match(';%s*rel%s*=%s*"?([^";,]*)') or ""
    if (" " .. relations .. " "):find(" next ", 1, true) then return url end
  end
end

---What the link's query changes in the tool's own. Nothing else of the link is used, so it cannot lead to another
---server or route.
---@param exchange hippo.Exchange
---@param defaults table the backend's `query`, which it adds by itself
local function changes_in(link, exchange, defaults)
  local changed, own = query_of(link), query_of(exchange.target)
  for name, values in pairs(changed) do
    if json.encode(own[name] or {}) == json.encode(values) or defaults[name] and not own[name] then
      changed[name] = nil
    end
  end
  return #link <= MAX_QUERY_BYTES and utf8.len(unescape(link)) and next(changed) and changed or nil
end

---The changes as arguments of the tool, if it has them all and they are numbers. A cursor could be masked or miscopied.
local function as_arguments(changed, tool)
  local parts = {}
  for i, name in ipairs(json.keys(changed)) do
    local value = table.concat(changed[name], ",")
    if not ((tool.parameters.properties or {})[name] and value:find("^%d+$") and #value < 7) then return nil end
    parts[i] = name .. "=" .. value
  end
  return table.concat(parts, ", ")
end

---@param call hippo.Call
---@param last hippo.Exchange
---@return string? name unless the tool cannot safely run again for the next page
local function keep_page(call, last, changed)
  local conversation, path = call.turn.conversation, last.target:match("^[^?]*")
  if call.tool.effect == "write" or not conversation then return nil end
  for _, exchange in ipairs(call.exchanges) do -- a tool that turns pages itself would give them again
    if exchange ~= last and exchange.target:match("^[^?]*") == path then return nil end
  end
  local pages = conversation:get(SLOT) or json.array()
  local name = "p" .. (pages[1] and tonumber(pages[#pages].name:sub(2)) or 0) + 1
  local args = json.decode(call.arguments)
  table.insert(pages, { name = name, tool = call.name, args = args, request = backends.digest(last), query = changed })
  if #pages > KEPT_PAGES then table.remove(pages, 1) end
  conversation:set(SLOT, pages)
  return name
end

---@param turn hippo.Turn
---@param name string
---@return hippo.NextPage?
function M.find(turn, name)
  for _, page in ipairs(turn.conversation and turn.conversation:get(SLOT) or {}) do
    if page.name == name then return page end
  end
end

---The length of a list, or of the only list in an object.
local function count_rows(value)
  if json.kind(value) == "array" then return #value end
  local rows
  for _, member in pairs(json.kind(value) == "object" and value or {}) do
    if json.kind(member) == "array" then
      if rows then return nil end
      rows = #member
    end
  end
  return rows
end

---@param call hippo.Call
---@param last hippo.Exchange the tool's last request
function M.tell(call, last)
  local turn, headers = call.turn, last.headers
  local link, rows = next_link(headers.link or ""), count_rows(last.value)
  local total = math.tointeger(tonumber(headers["x-total-count"] or headers["x-total"] or ""))
  local is_part = rows and total and rows < total
  if last.method ~= "GET" or not link and not is_part then return end
  call.is_one_page = true
  local backend = turn.runtime.role.backends[last.backend]
  local changed = link and changes_in(link, last, type(backend) == "table" and backend.query or {})
  local arguments = changed and as_arguments(changed, call.tool)
  local page = changed and not arguments and keep_page(call, last, changed)
  if page then turn:offer(turn.runtime.tools.result_next_page) end
  local how = arguments and (" For the next page, call it again with %s."):format(arguments)
    or page and (' For the next page, call result_next_page with page="%s".'):format(page)
    or link and " There is a next page."
    or headers.link and " It is the last page."
    or ""
  local size = is_part and (": %d of %d rows"):format(rows, total) or ""
  turn:note(("[Paging] The result of %s covers only one page of the backend's list%s.%s"):format(call.name, size, how))
end

return M

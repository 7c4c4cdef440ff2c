-- URI references (RFC 3986) and JSON Pointers (RFC 6901), as `$ref` uses them.
local M = {}

local function remove_dot_segments(path)
  local kept = {}
  for segment in (path .. "/"):gmatch("([^/]*)/") do
    if segment == ".." and #kept > 0 and kept[#kept] ~= ".." then
      if kept[#kept] ~= "" or #kept > 1 then kept[#kept] = nil end
    elseif segment ~= "." then
      kept[#kept + 1] = segment
    end
  end
  return table.concat(kept, "/")
end

---Resolves a reference against a base.
---@param base string without a fragment
---@param reference string
---@return string address, string fragment percent-decoded
function M.resolve(base, reference)
  local address, fragment = reference:match("^([^#]*)#?(.*)$")
  fragment = fragment:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  if address == "" then return base, fragment end
  if address:find("^%a[%w+.-]*:") then return address, fragment end
  if address:find("^//") then return (base:match("^%a[%w+.-]*:") or "") .. address, fragment end
  local origin = base:match("^%a[%w+.-]*://[^/?]*") or ""
  if not address:find("^/") then
    local folder = base:sub(#origin + 1):match("^[^?]*/") or (origin ~= "" and "/" or "")
    address = folder .. address
  end
  return origin .. remove_dot_segments(address), fragment
end

---Follows a JSON Pointer.
---@param root any
---@param pointer string
---@return any value nil if there is none
function M.follow(root, pointer)
  local node = root
  for token in pointer:gmatch("/([^/]*)") do
    if type(node) ~= "table" then return nil end
    if node[1] ~= nil then
      node = node[(token:find("^%d+$") and tonumber(token) or -1) + 1]
    else
      node = node[token:gsub("~1", "/"):gsub("~0", "~")]
    end
  end
  return node
end

return M

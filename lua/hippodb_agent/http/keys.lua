---Bearer keys.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local text = require("hippodb_agent.core.text")

local M = {}

---@param request hippo.HttpRequest
---@return string? key
function M.bearer(request)
  local scheme, key = (request.headers.authorization or ""):match("^(%a+) +(%S+)")
  return scheme and scheme:lower() == "bearer" and key or nil
end

---@return string
function M.generate() return "hippo_" .. crypto.hex(crypto.random(24)) end

---The key in a file, which is made, owner-only, if it is not there.
---@param path string
---@return string? key, hippo.Error? err
function M.load_or_create(path)
  local ok, err = fs.write_private(path, M.generate() .. "\n", true)
  if not ok then return nil, err end
  local content, unread = files.read_text(path)
  if not content then return nil, unread end
  local key = text.trim(content)
  if key:find("^%g+$") then return key end
  return nil, errors.new("invalid", path .. " must hold one key; delete it to get a new one")
end

---Keys and what each grants. They are looked up by digest, so the time taken says nothing about a guess.
---@class hippo.Keyring
---@field package grants table<string, any>
local Keyring = {}
Keyring.__index = Keyring

---@param key string
---@param grant any
function Keyring:add(key, grant) self.grants[crypto.sha256(key)] = grant end

---@param key? string
---@return any grant nil for no key or an unknown one
function Keyring:find(key) return key and self.grants[crypto.sha256(key)] end

---@return hippo.Keyring
function M.ring() return setmetatable({ grants = {} }, Keyring) end

return M

-- Loads a document and follows its references.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local uri = require("hippodb_agent.lib.schema.uri")

local M = {}

local MAX_BYTES = 64 * 1024 * 1024 -- of a document and all the files that it refers to
local MAX_FILES = 2000
local MAX_HOPS = 100
local FETCH_TIMEOUT_MS = 30000

---@class hippo.OpenApiDocument
---@field source string a path or a URL
---@field settings hippo.Settings
---@field root table
---@field swagger boolean whether it is Swagger 2.0
---@field line_of hippo.YamlLines?
---@field files table<string, any> parsed, by address; a failure is kept as a string
---@field file_count integer
---@field address_of table<table, string> for each reference that is not in the main file
---@field bytes integer read so far
---@field steps integer spent so far
local Document = {}
Document.__index = Document

---Raises the failure of one operation, or of the whole reading.
---@param message string
---@param ... any
---@return any never
function M.fail(message, ...) return errors.raise("invalid", message, ...) end
local fail = M.fail

---Calls `fn`, and turns what `fail` raised into `nil, message`.
---@param fn function
---@return any result, string? problem
function M.attempt(fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then return result end
  if type(result) ~= "table" then error(result, 0) end
  return nil, result.message
end

---@param value any
---@return table the value if it is an object, else an empty table
function M.object(value) return json.kind(value) == "object" and value or {} end

---@param value any
---@return any[] the value if it is an array, else an empty table
function M.list(value) return json.kind(value) == "array" and value or {} end

---@param source string
---@return boolean
function M.is_url(source) return source:find("^[Hh][Tt][Tt][Pp][Ss]?://") ~= nil end

---A path or a URL as it may be shown: without a password or a query, which can hold a key.
---@param source string
---@return string
function M.shown(source) return M.is_url(source) and source:gsub("//[^/]*@", "//", 1):match("^[^?]*") or source end

---@param url string
---@return string? origin its scheme, host and port
function M.origin(url) return url:match("^%a+://[^/?#]*") end

local function fetch(address, max_bytes, settings)
  if not M.is_url(address) then
    local file = require("hippodb_agent.core.fs").stat(address)
    if file and file.size > max_bytes then fail("%s: a document may have %d MB at most", address, MAX_BYTES >> 20) end
    if file and file.type == "other" then fail("%s: not a regular file", address) end
    local text, err = require("hippodb_agent.lib.files").read_text(address)
    return text or fail("%s", err)
  end
  local response, err = require("hippodb_agent.http.client")({
    url = address,
    headers = { accept = "application/json, application/yaml, */*;q=0.5" },
    timeout_ms = FETCH_TIMEOUT_MS,
    max_bytes = max_bytes,
    proxy = settings.http_proxy_url,
    ca_file = settings.tls_ca_file,
  })
  if not response then return fail("%s: %s", M.shown(address), err) end
  if response.status == 200 then return (response.body:gsub("^\xEF\xBB\xBF", "")) end
  local moved = response.headers.location and " and points to " .. response.headers.location or ""
  fail("%s: the server answered %d%s", M.shown(address), response.status, moved)
end

local function parse(text, name)
  if text:find("^%s*<") then fail("%s: this is HTML or XML; an OpenAPI document is JSON or YAML", name) end
  local json_problem
  if text:find("^%s*{") then
    local value, err = json.decode(text)
    if value then return value end
    json_problem = ("%s: %s"):format(name, err)
  end
  local value, found =
    require("hippodb_agent.lib.yaml").decode(text, { name = name, lines = true, repeated_keys = true })
  if value == nil then fail("%s", json_problem or found) end
  return value, found --[[@as hippo.YamlLines]]
end

---@param address string
---@return any value, hippo.YamlLines? line_of
function Document:read(address)
  self.file_count = self.file_count + 1
  if self.file_count > MAX_FILES then fail("the document refers to more than %d files", MAX_FILES) end
  local text = fetch(address, MAX_BYTES - self.bytes, self.settings)
  self.bytes = self.bytes + #text
  return parse(text, M.shown(address))
end

local function note_references(node, address, address_of)
  if node["$ref"] then address_of[node] = address end
  for _, member in pairs(node) do
    if type(member) == "table" then note_references(member, address, address_of) end
  end
end

-- A document from a stranger must not pull this machine's files, or another server's, into a tool's description.
local function is_within(source, address)
  if M.is_url(source) then return M.origin(address) == M.origin(source) end
  local folder = uri.resolve(source, "x"):sub(1, -2)
  local rest = address:sub(1, #folder) == folder and address:sub(#folder + 1)
  return rest
    and not rest:find("^[/.]")
    and not rest:find("/%.")
    and not rest:find(":")
    and (rest:find("%.json$") or rest:find("%.ya?ml$"))
end

---@param address string
---@return any
function Document:file(address)
  if self.files[address] == nil then
    if not is_within(self.source, address) then
      fail(
        "%s is not read: references may lead only to %s",
        M.shown(address),
        M.is_url(self.source) and "the document's own server" or "JSON and YAML files within the document's folder"
      )
    end
    local value, problem = M.attempt(self.read, self, address)
    self.files[address] = type(value) == "table" and value or problem or address .. " holds no mapping"
    if type(value) == "table" then note_references(value, address, self.address_of) end
  end
  if type(self.files[address]) == "string" then fail("%s", self.files[address]) end
  return self.files[address]
end

---Follows one `$ref`.
---@param node table
---@return any target, string name the reference's last word
function Document:follow(node)
  local reference = node["$ref"]
  local address, pointer = uri.resolve(self.address_of[node] or self.source, reference)
  local target = (pointer == "" or pointer:find("^/")) and uri.follow(self:file(address), pointer)
  if type(target) ~= "table" and target ~= true then
    fail("the reference %s leads to nothing", json.encode(reference))
  end
  return target, pointer:match(".*/(.*)") or address:gsub("%.%a+$", ""):match(".*/(.*)") or "item"
end

---Follows references until it reaches an object.
---@param node any
---@param what string for the message if it is not one
---@return table
function Document:resolve(node, what)
  for _ = 1, MAX_HOPS do
    if json.kind(node) ~= "object" then fail("%s must be a mapping, not %s", what, json.kind(node)) end
    if type(node["$ref"]) ~= "string" then return node end
    node = self:follow(node)
  end
  return fail("the references of %s go round in a circle", what)
end

---Counts work, and fails past a limit that grows with the document's bytes, so that references cannot multiply it
---without bound.
---@param steps integer
function Document:spend(steps)
  self.steps = self.steps + steps
  if self.steps > 1000000 + 2 * self.bytes then fail("the document's references expand to too much") end
end

---@param container table
---@param key string
---@return string "FILE", or "FILE:LINE" where the line is known
function Document:place(container, key)
  local line = self.line_of and self.line_of(container, key)
  return M.shown(self.source) .. (line and ":" .. line or "")
end

---Raises, as `fail` does, when the document cannot be read or is of another kind.
---@param source string
---@param given table? the document itself, for which `source` is only a name
---@param settings hippo.Settings?
---@return hippo.OpenApiDocument
function M.load(source, given, settings)
  local document = setmetatable({ source = source, settings = settings or {}, files = {}, address_of = {} }, Document)
  document.file_count, document.bytes, document.steps = 0, 0, 0
  local value, line_of = given, nil
  if not given then
    value, line_of = document:read(source)
  end
  local root = M.object(value)
  document.root, document.line_of, document.files[source] = root, line_of, root
  document.files[uri.resolve(source, source:match(".*/(.*)") or source)] = root
  local field = root.openapi and "openapi" or "swagger"
  local version = type(root[field]) == "string" and root[field] or root[field] and json.encode(root[field])
  if not version then
    fail("%s: not an OpenAPI document: it has no `openapi` or `swagger` field", M.shown(source))
  elseif not version:find(field == "openapi" and "^3%f[%D]" or "^2%f[%D]") then
    fail("%s: version %s is not supported; Swagger 2.0 and OpenAPI 3 are", document:place(root, field), version)
  end
  document.swagger = field == "swagger"
  if root.paths ~= nil and json.kind(root.paths) ~= "object" then
    fail("%s: `paths` must be a mapping of paths to operations", document:place(root, "paths"))
  end
  return document
end

return M

---The file tools, which cannot leave their root.
local beneath = require("hippodb_agent.core.beneath")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local pages = require("hippodb_agent.features.builtins.os.pages")

local OPTIONS = { root = "string", read_only = "boolean?", hidden = "boolean?", max_bytes = "integer?" }
local DEFAULT_MAX_BYTES, MAX_LISTED = 1 << 20, 1000
local LINE_ENDS = { lf = "\n", crlf = "\r\n" }
local BOM = "\239\187\191"

---@class hippo.FileRoot
---@field path string with no link in it
---@field max_bytes integer
---@field allows_hidden boolean
---@field private_paths string[] never read or written
---@field code_dir? string never written, since that would be to run code
local Root = {}
Root.__index = Root

---The part of `path` after `folder`, "." for the folder itself, or nil if it is elsewhere.
local function within(folder, path)
  if path == folder then return "." end
  folder = folder == "/" and folder or folder .. "/"
  return path:sub(1, #folder) == folder and path:sub(#folder + 1) or nil
end

---Resolves the links in as much of a path as exists.
local function canonical(path)
  local real = fs.realpath(path)
  if real or path == "/" or path == "." then return real or path end
  local name, parent = path:match("[^/]*$"), canonical(files.parent(path))
  return (name == "" or name == ".") and parent or files.join(parent, name)
end

local function refuse(path, reason) return nil, errors.new("forbidden", ("%s %s"):format(path, reason)) end

---Gives a path relative to the root, with its links resolved. What is checked is then opened without following any.
---@param path string in which `~` is the root
---@param is_write? boolean
---@return string? relative, hippo.Error? err
function Root:resolve(path, is_write)
  if path:find("%c") then return refuse("the path", "has a control character in it") end
  local real = canonical(files.join(self.path, (path:gsub("^~%f[/\0]", "."))))
  local relative = within(self.path, real)
  if not relative or ("/" .. relative .. "/"):find("/../", 1, true) then
    return refuse(path, "is outside the folder that you may use")
  end
  if not self.allows_hidden and ("/" .. relative):find("/%..") then return refuse(path, "is hidden") end
  local is_private = is_write and self.code_dir and within(self.code_dir, real)
  for _, private in ipairs(self.private_paths) do
    is_private = is_private or within(private, real)
  end
  if is_private then return refuse(path, "is one of the agent's own files") end
  return relative
end

local function decode(bytes, encoding)
  if encoding == "latin-1" then return (bytes:gsub("[\128-\255]", function(byte) return utf8.char(byte:byte()) end)) end
  return utf8.len(bytes) and not bytes:find("\0", 1, true) and bytes:gsub("^" .. BOM, "") or nil
end

function Root:read(args)
  local relative, err = self:resolve(args.path)
  if not relative then return nil, err end
  local bytes, unread = beneath.read(self.path, relative, self.max_bytes)
  if not bytes then return nil, unread end
  local content = decode(bytes, args.encoding)
  if not content then return nil, errors.new("invalid", relative .. " is not UTF-8 text; it is binary, or latin-1") end
  local _, line_ends = content:gsub("\n", "")
  local lines = line_ends + (content:find("^[^\n]", -1) and 1 or 0)
  return { path = relative, content = content, size_bytes = #bytes, lines = lines }
end

---Converts a text to the line ends and the encoding of a file's `bytes`. Nil if that encoding cannot hold it.
---@param text string
---@param bytes string the file's
---@return string? spelt nil if the file's encoding lacks one of its characters
local function as_in_file(text, bytes)
  if bytes:find("\r\n", 1, true) and not bytes:find("[^\r]\n") then text = text:gsub("\r?\n", "\r\n") end
  if utf8.len(bytes) then return text end
  if text:find("[\196-\255]") then return nil end
  return (text:gsub("[\194\195].", function(pair) return string.char(utf8.codepoint(pair)) end))
end

local function respell(...) return require("hippodb_agent.features.builtins.os.spelling").restore(...) end

---@param args table
---@param written string the arguments as the model wrote them
function Root:write(args, written)
  local relative, err = self:resolve(args.path, true)
  if not relative then return nil, err end
  -- A file keeps its encoding, its byte order mark and its line ends, none of which a model can be trusted to see.
  local content, old = args.content, beneath.read(self.path, relative, self.max_bytes) or ""
  content = respell(content, written, old)
  if not old:find("\0", 1, true) then content = as_in_file(content, old) or content end
  if args.line_ends then content = content:gsub("\r?\n", LINE_ENDS[args.line_ends]) end
  if not args.append and old:sub(1, #BOM) == BOM and content:sub(1, #BOM) ~= BOM then content = BOM .. content end
  local existing = args.append and fs.stat(files.join(self.path, relative))
  if #content + (existing and existing.size or 0) > self.max_bytes then
    return nil, errors.new("too_large", ("%s would be over %d bytes"):format(relative, self.max_bytes))
  end
  local is_saved, unwritten = beneath.write(self.path, relative, content, args.append)
  return is_saved and { path = relative, written_bytes = #content, appended = args.append == true }, unwritten
end

---@param args table
---@param written string the arguments as the model wrote them
function Root:edit(args, written)
  local relative, err = self:resolve(args.path, true)
  if not relative then return nil, err end
  local bytes, unread = beneath.read(self.path, relative, self.max_bytes)
  if not bytes then return nil, unread end
  local old = as_in_file(respell(args.old_text, written, bytes), bytes)
  local new = as_in_file(respell(args.new_text, written, bytes), bytes)
  if not old or not new or bytes:find("\0", 1, true) then
    return nil, errors.new("invalid", relative .. " is not UTF-8 text, and cannot hold that change")
  end
  local pieces, from = {}, 1
  for first, last in function() return bytes:find(old, from, true) end do
    pieces[#pieces + 1], from = bytes:sub(from, first - 1), last + 1
  end
  local count = #pieces
  if count == 0 then
    return nil, errors.new("not_found", ("old_text is not in %s. Read the file, and copy it exactly."):format(relative))
  elseif count > 1 and not args.all then
    local advice = "old_text stands %d times in %s. Give more of the text around it, or set all."
    return nil, errors.new("invalid", advice:format(count, relative))
  elseif #bytes + count * (#new - #old) > self.max_bytes then
    return nil, errors.new("too_large", ("%s would be over %d bytes"):format(relative, self.max_bytes))
  end
  pieces[count + 1] = bytes:sub(from)
  local is_saved, unwritten = beneath.write(self.path, relative, table.concat(pieces, new))
  return is_saved and { path = relative, replaced = count }, unwritten
end

function Root:list(args)
  local relative, err = self:resolve(args.path or ".")
  if not relative then return nil, err end
  local names = fs.list(files.join(self.path, relative))
  if not names then return nil, errors.new("not_found", relative .. " is not a folder that can be listed") end
  local shown = json.array()
  for _, name in ipairs(names) do
    if #shown == MAX_LISTED then return { path = relative, names = shown, truncated = true } end
    local entry = self:resolve(relative .. "/" .. name)
    local info = entry and fs.stat(files.join(self.path, entry))
    if info then shown[#shown + 1] = info.type == "directory" and name .. "/" or name end
  end
  return { path = relative, names = shown }
end

---Raises if the options are bad. Nil if the root names an unset variable and the agent is only inspected or tested.
---@param runtime hippo.Runtime
---@return hippo.FileRoot?
local function open_root(runtime, options)
  local problem = options == true and 'it needs a root, as in files = { root = "documents" }'
    or check.fields_problem(options, OPTIONS)
  if problem then errors.raise("invalid", "builtins.files: %s", problem) end
  local written, unset = runtime.expand((options.root:gsub("^~%f[/\0]", "${HOME}")))
  if not written and not runtime.mode.is_live then return runtime:warn("builtins.files: root: %s", tostring(unset)) end
  if (written or "") == "" then errors.raise("config", "builtins.files: root: %s", tostring(unset or "it is empty")) end
  local path = canonical(files.join(runtime.dir, written --[[@as string]]))
  if (fs.stat(path) or {}).type ~= "directory" then
    errors.raise("config", "builtins.files: root: there is no folder %s", path)
  end
  local agent_dir, settings = canonical(runtime.dir), runtime.settings
  return setmetatable({
    path = path,
    max_bytes = options.max_bytes or DEFAULT_MAX_BYTES,
    allows_hidden = options.hidden == true,
    private_paths = { canonical(settings.data_dir), canonical(settings.log_dir), canonical(agent_dir .. "/.env") },
    code_dir = runtime.options.path and within(path, agent_dir) and agent_dir or nil,
  }, Root)
end

---@class hippo.Traits
---@field is_paged? boolean it gives a whole file, of which one page is kept once it is masked

local LINE = { type = "integer", minimum = 1, description = "The first line to read" }
local PATH = { type = "string", maxLength = 1024, description = "Relative to the folder that you may use" }

---@param runtime hippo.Runtime
---@param options table
---@return hippo.Tool[]
return function(runtime, options)
  local root = open_root(runtime, options)
  if not root then return {} end
  runtime:step("gateway", function(call, turn)
    if call.ran and not call.error and call.tool.traits.is_paged then pages.cut_page(call, turn) end
  end)
  local encoding = { type = "string", enum = { "utf-8", "latin-1" }, default = "utf-8" }
  local traits = {}
  function traits.home(args)
    local relative = type(args.path) == "string" and root:resolve(args.path)
    return "files", files.join(root.path, relative or ".")
  end
  return {
    {
      name = "os_file_read",
      description = "Read a text file",
      keywords = { "open", "document", "contents" },
      related = { "os_file_list" },
      parameters = {
        type = "object",
        required = { "path" },
        properties = { path = PATH, encoding = encoding, offset = LINE, limit = { type = "integer", minimum = 1 } },
      },
      effect = "read",
      traits = { home = traits.home, is_paged = true },
      run = function(args) return root:read(args) end,
    },
    {
      name = "os_file_list",
      description = "List the files in a folder",
      keywords = { "directory" },
      parameters = { type = "object", properties = { path = PATH } },
      effect = "read",
      run = function(args) return root:list(args) end,
    },
    {
      name = "os_file_search",
      description = "Find the lines that hold a text, in a file or in all the files of a folder",
      keywords = { "grep", "look", "contains", "mention" },
      related = { "os_file_read" },
      parameters = {
        type = "object",
        required = { "text" },
        properties = { text = { type = "string", minLength = 1, maxLength = 500 }, path = PATH },
      },
      effect = "read",
      traits = { sees_masked = true },
      run = function(args, _, call) return pages.search(root, args, call.turn) end,
    },
    not options.read_only and {
      name = "os_file_write",
      description = "Write a text file, replacing it or appending to it",
      keywords = { "save", "create", "document" },
      parameters = {
        type = "object",
        required = { "path", "content" },
        properties = {
          path = PATH,
          content = { type = "string" },
          append = { type = "boolean" },
          line_ends = { type = "string", enum = { "lf", "crlf" }, description = "Only to change the file's" },
        },
      },
      traits = traits,
      run = function(args, _, call) return root:write(args, call.arguments) end,
    } or nil,
    not options.read_only and {
      name = "os_file_edit",
      description = "Change part of a text file, and leave the rest as it is",
      keywords = { "replace", "modify", "update" },
      related = { "os_file_read" },
      parameters = {
        type = "object",
        required = { "path", "old_text", "new_text" },
        properties = {
          path = PATH,
          old_text = { type = "string", minLength = 1, description = "Exactly as it stands in the file" },
          new_text = { type = "string" },
          all = { type = "boolean", description = "Replace it wherever it stands; otherwise it must stand once" },
        },
      },
      traits = traits,
      run = function(args, _, call) return root:edit(args, call.arguments) end,
    } or nil,
  }
end

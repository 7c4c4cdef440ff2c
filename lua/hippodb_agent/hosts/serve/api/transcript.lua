---The messages of a Chat Completions request. Such a client sends everything each time, and names no conversation. So a
---transcript that ends with a reply of ours finds that reply's conversation, with its tool results and placeholders.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

local MAX_HISTORY = 200

---@class hippo.Transcript
---@field text string the new message
---@field images? table[]
---@field files? table[]
---@field history? table[] what was said before it
---@field is_whole? boolean it is known to start where its conversation does
---@field package earlier string[] the digests of the user's messages in `history`
---@field package user? string
---@field package is_guest boolean
---@field package before string the digest of `history`
---@field package through string the digest of all of it
local Transcript = {}
Transcript.__index = Transcript

---@param part any
---@param at integer
---@param with_images boolean
---@return string? text, table? image, table? file
local function read_part(part, at, with_images)
  local kind = type(part) == "table" and part.type
  if kind == "text" and type(part.text) == "string" then return part.text end
  if not with_images then return nil end
  if kind == "file" then
    local file = type(part.file) == "table" and part.file or {}
    local given = type(file.file_data) == "string" and file.file_data or "?"
    local data = text.part(given, given:match("^data:[^,]*;base64,()") or 1, #given)
    local name = type(file.filename) == "string" and file.filename or nil
    local attached = { name = name, media_type = given:match("^data:([^;,]+)"), data = data }
    if not require("hippodb_agent.lib.attached").has_base64(attached) then
      errors.raise("invalid", "messages[%d]: a file needs its file_data, in base64", at)
    end
    return nil, nil, attached
  end
  local image = kind == "image_url" and type(part.image_url) == "table" and part.image_url or {}
  local url = tostring(image.url)
  local media_type, start = url:match("^data:([^;,]+);base64,()")
  if not media_type then
    errors.raise("invalid", "messages[%d]: a part must be text, a file, or an image in a data: URL", at)
  end
  return nil, { media_type = media_type, data = text.part(url, start, #url) }
end

---@param content any
---@param at integer
---@param with_images boolean
---@return string text, table[]? images, table[]? files
local function read_content(content, at, with_images)
  if type(content) == "string" then return content end
  if content == nil or content == json.null then return "" end
  if json.kind(content) ~= "array" then errors.raise("invalid", "messages[%d]: content must be text or parts", at) end
  local texts, images, files = {}, {}, {}
  for _, part in ipairs(content) do
    texts[#texts + 1], images[#images + 1], files[#files + 1] = read_part(part, at, with_images)
  end
  return table.concat(texts, "\n"), images[1] and images, files[1] and files
end

---A front end that shows our reasoning sends it back at the start of the reply.
---@param reply string
---@return string
local function without_reasoning(reply)
  local tag = reply:match("^%s*<(think%a*)>") or reply:match('^%s*<(details)%s+type="reasoning"')
  local _, last = reply:find("</" .. (tag or "") .. ">", 1, true)
  if not tag then last = reply:match("^%s*:::thinking\n.-\n::():") end
  return last and without_reasoning(text.trim(reply:sub(last + 1))) or reply
end

---@param digest string
---@param role string
---@param content string
---@return string
local function extend(digest, role, content) return crypto.sha256(digest .. role .. "\0" .. text.trim(content)) end

---Only what the user and the assistant said counts: the agent has its own instructions and tools. Raises.
---@param messages any
---@param agent string
---@param who hippo.Identity
---@return hippo.Transcript
function M.read(messages, agent, who)
  local last = json.kind(messages) == "array" and messages[#messages]
  if type(last) ~= "table" or last.role ~= "user" then
    errors.raise("invalid", "messages: expected a list that ends with a message from the user")
  end
  local history, digest =
    {}, extend(agent .. "\0", who.guest_of and "guest" or "", crypto.hex(who.user or who.guest_of or ""))
  local earlier = {}
  for i = 1, #messages - 1 do
    local role = type(messages[i]) == "table" and messages[i].role
    if type(role) ~= "string" then errors.raise("invalid", "messages[%d]: expected an object with a role", i - 1) end
    local content = (role == "user" or role == "assistant") and read_content(messages[i].content, i - 1, false) or ""
    if role == "assistant" then content = without_reasoning(content) end
    if content:find("%S") then
      digest = extend(digest, role --[[@as string]], content)
      history[#history + 1] = { role = role, content = content }
      earlier[#history] = role == "user" and crypto.hex(digest:sub(1, 12)) or nil
    end
  end
  local said = { before = digest, user = who.user, is_guest = who.guest_of ~= nil, earlier = json.array() }
  for at = math.max(#history - MAX_HISTORY, 0) + 1, #history do
    said.history = said.history or {}
    said.history[#said.history + 1], said.earlier[#said.earlier + 1] = history[at], earlier[at]
  end
  said.text, said.images, said.files = read_content(messages[#messages].content, #messages - 1, true)
  said.through = said.text:find("%S") and extend(digest, "user", said.text) or digest
  return setmetatable(said, Transcript)
end

---@param bytes string
---@return string
local function named(bytes) return "chat-" .. crypto.hex(bytes) end

---What lets the agent take back the turns that an edit or a regeneration abandons.
---@return hippo.TranscriptMarks
function Transcript:marks()
  local before, through = crypto.hex(self.before:sub(1, 12)), crypto.hex(self.through:sub(1, 12))
  return { before = before, through = through, earlier = self.earlier, is_whole = self.is_whole }
end

---A repeated request must reach the conversation that first had it, also after a restart or at another server, so the
---agent keeps that choice. Raises.
---@param request_id string?
---@param agent hippo.Agent
---@return string
function Transcript:conversation(request_id, agent)
  local thread = { key = crypto.hex(self.before), user = self.user, is_guest = self.is_guest }
  local found = self.history and assert(agent:request("find_thread", thread)).conversation
  self.is_whole = found and true
  if not request_id then return found or named(crypto.random(16)) end
  local key = extend(self.through, "request", request_id)
  local own = named(key:sub(1, 8))
  if not self.history then return own end
  thread.key, thread.conversation = crypto.hex(key), found or own
  return assert(agent:request("place_request", thread))
end

---Lets the transcript that ends with this reply find the conversation. If that fails, the chat goes on from its text.
---@param reply string
---@param conversation string
---@param agent hippo.Agent
function Transcript:remember(reply, conversation, agent)
  local key = crypto.hex(extend(self.through, "assistant", without_reasoning(reply)))
  agent:request("keep_thread", { key = key, conversation = conversation, user = self.user, is_guest = self.is_guest })
end

return M

---Passages as the model reads them, and a turn's sources, which are read back from its messages. So the sources are
---right after an approval, a repeat, a restart or an erasure, and nothing more is stored.
local json = require("hippodb_agent.core.json")
local labels = require("hippodb_agent.lib.labels")
local text = require("hippodb_agent.core.text")

local M = {}

local ATTRIBUTES = { "source", "folder", "title", "heading", "page", "line", "next" }
local ESCAPES = { ['"'] = "&quot;", ["&"] = "&amp;", ["\n"] = " " }
local UNESCAPES = { ["&quot;"] = '"', ["&amp;"] = "&" }
local ABOVE = "(given above)"
---A reply that names no source is taken to rest on the passage that holds most of its words, if that is this share.
local LEAST_OVERLAP = 0.4
local MAX_REPLY_BYTES, MAX_SOURCES, MAX_SOURCE_BYTES = 3000, 40, 4000

---@class hippo.Source
---@field source string the file's path within its folder, or an attachment's name
---@field folder? string with several folders, the name of its own
---@field attachment? boolean
---@field title string
---@field heading? string
---@field page? integer
---@field line? integer
---@field text string
---@field cited boolean the reply names it, or draws on it most

---@param tag "passage"|"attachment"
---@param passage table the fields of a hippo.Passage, of which the empty ones are left out
---@return string
function M.render(tag, passage)
  local opening = { "<" .. tag }
  for _, name in ipairs(ATTRIBUTES) do
    local value = passage[name]
    if value and value ~= "" and value ~= 0 then
      opening[#opening + 1] = ('%s="%s"'):format(name, labels.defuse(tostring(value):gsub('["&\n]', ESCAPES)))
    end
  end
  return ("%s>\n%s\n</%s>"):format(table.concat(opening, " "), labels.defuse(text.trim(passage.text)), tag)
end

---The messages of a turn that can hold passages.
---@param runtime hippo.Runtime
---@param stored hippo.StoredTurn
---@return string[]
local function texts_of(runtime, stored)
  local texts = {}
  for _, message in ipairs(stored.messages) do
    local tool = message.role == "tool" and runtime.tools[message.name]
    texts[#texts + 1] = tool and tool.traits.gives_passages and message.text or message.context
  end
  return texts
end

---Finds a rendered passage that the request still holds.
---@param turn hippo.Turn
---@param start string its opening tag, or more
---@return string? body
local function find_earlier(turn, start)
  local cleared = ((turn.conversation.compacted or {}).cleared or { -1 })[1]
  for i = #turn.conversation.turns, 1, -1 do
    local stored = turn.conversation.turns[i]
    for _, held in ipairs(stored.id > cleared and texts_of(turn.runtime, stored) or {}) do
      local at = held:find(start, 1, true)
      local body = at and held:match("\n(.-)\n</%l+>", at)
      if body and body ~= ABOVE then return body end
    end
  end
end

---@param turn hippo.Turn
---@param rendered string
---@return string rendered with only its tags, if the model has been given it already
function M.unless_given(turn, rendered)
  return find_earlier(turn, rendered) and rendered:gsub("\n.*\n", "\n" .. ABOVE .. "\n") or rendered
end

---@param reply string
---@param sources hippo.Source[]
local function mark_cited(reply, sources)
  local terms, lowered = require("hippodb_agent.core.retrieval").terms, reply:lower()
  local said, best, overlaps, is_named, any_named = terms(text.cut(reply, MAX_REPLY_BYTES)), {}, {}, {}, false
  for i, source in ipairs(sources) do
    local held, count, name = {}, 0, source.source:match("[^/]*$"):lower()
    for _, term in ipairs(terms(source.text)) do
      held[term] = true
    end
    for _, term in ipairs(said) do
      count = count + (held[term] and 1 or 0)
    end
    is_named[i] = lowered:find("%f[%w_\128-\255-]" .. name:gsub("%p", "%%%0")) ~= nil
    overlaps[i], any_named = count / math.max(#said, 1), any_named or is_named[i]
  end
  for i, source in ipairs(sources) do
    local key = is_named[i] and source.source or not any_named and overlaps[i] >= LEAST_OVERLAP and ""
    if key and overlaps[i] > (overlaps[best[key]] or -1) then best[key] = i end
  end
  for _, i in pairs(best) do
    sources[i].cited = true
  end
end

---What a turn was given to read, the cited first.
---@param turn hippo.Turn
---@param stored hippo.StoredTurn
---@return hippo.Source[]
function M.sources(turn, stored)
  local found, seen = {}, {}
  for _, held in ipairs(texts_of(turn.runtime, stored)) do
    for opening, tag, body in held:gmatch('(<(%l+) source="[^\n]*>)\n(.-)\n</%2>') do
      if (tag == "passage" or tag == "attachment") and not seen[opening] and #found < MAX_SOURCES then
        local source = { cited = false, attachment = tag == "attachment" or nil } ---@type table<string, any>
        for name, value in opening:gmatch(' (%l+)="([^"]*)"') do
          local is_number = name == "page" or name == "line"
          source[name] = is_number and tonumber(value) or turn:show((value:gsub("&%l+;", UNESCAPES)))
        end
        source.text = turn:show(text.cut(body == ABOVE and find_earlier(turn, opening) or body, MAX_SOURCE_BYTES))
        source.title, source.next = source.title or source.source:match("[^/]*$"), nil
        found[#found + 1], seen[opening] = source, true
      end
    end
  end
  if found[1] then mark_cited(turn:show(table.concat(turn.texts, "\n")), found) end
  local sources = json.array()
  for _, is_cited in ipairs({ true, false }) do
    for _, source in ipairs(found) do
      sources[#sources + 1] = source.cited == is_cited and source or nil
    end
  end
  return sources
end

return M

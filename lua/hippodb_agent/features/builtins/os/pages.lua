---Pages of a file, and searches in many. Both work on a file's text after it has been masked as a whole: a value that
---spans lines or needs its context is then still found, and each placeholder can go home to its file.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local gateway = require("hippodb_agent.features.gateway.feature")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local text = require("hippodb_agent.core.text")

local M = {}

local MAX_LINE_BYTES, SHOWN_BYTES, FOLDED_BYTES = 4000, 240, 32 << 10
local MAX_MATCHES, MAX_MATCHED_FILES, MAX_ENTRIES = 50, 20, 20000

---Where to cut a text at or before `at`, outside any character and any placeholder.
---@param content string
---@param at integer
---@return integer last byte before the cut
local function cut_at(content, at)
  if at >= #content or at < 1 then return math.max(math.min(at, #content), 0) end
  local from = math.max(at - 60, 1)
  local open = content:sub(from, at):find("<%u[%u%d_]*$") or content:sub(at, at) == "<" and at - from + 1
  return open and from + open - 2 or utf8.offset(content, 0, at + 1) - 1
end

---Gives the number, first byte and last byte of each line. One that is too long for a page counts as several.
---@param content string
---@return fun(): integer?, integer, integer
local function lines_of(content)
  local number, last, line_end, pace = 0, 0, 0, slices.pacer()
  return function()
    local first = last + 1
    if first > #content then return nil, 0, 0 end
    if line_end < first then line_end = content:find("\n", first, true) or #content end
    number, last = number + 1, line_end - first < MAX_LINE_BYTES and line_end or cut_at(content, first + MAX_LINE_BYTES)
    if number % 256 == 0 then pace() end
    return number, first, last
  end
end

---A step of the stage `gateway`: leaves one page of a file that was read.
---@param call hippo.Call
---@param turn hippo.Turn
function M.cut_page(call, turn)
  local args, room = call.args, math.maxinteger
  if call.source == "model" then
    local tokens = require("hippodb_agent.agent.context").head(turn).result_tokens
    room = math.min(tokens * require("hippodb_agent.agent.context.tokens").BYTES, turn.settings.max_tool_result_bytes)
  end
  local result = (args.offset or args.limit or #call.text > room) and json.decode(call.text)
  if type(result) ~= "table" or type(result.content) ~= "string" then return end
  local offset, from, to, used = args.offset or 1, #result.content + 1, #result.content, 300 + #tostring(result.path)
  for number, first, last in lines_of(result.content) do
    if number >= offset then
      used = used + #json.encode(result.content:sub(first, last)) - 2
      if number > offset and (used > room or number - offset == args.limit) then
        result.next_offset, result.note =
          number, "This is only a part. Read on with offset, and change it with os_file_edit."
        break
      end
      from, to = math.min(from, first), last
    end
  end
  result.content = result.content:sub(from, to)
  call.text = json.encode(result)
end

---@param content string masked
---@param wanted string[] folded; a line matches if it holds any
---@param fold fun(text: string): string
---@param path string
---@param matches table[]
local function add_matches(content, wanted, fold, path, matches)
  local pace = slices.pacer()
  for number, first, last in lines_of(content) do
    pace()
    local line = content:sub(first, last)
    local folded = fold(line)
    local at = folded:find(wanted[1], 1, true) or folded:find(wanted[2], 1, true)
    if at then
      at = at * #line // math.max(#folded, 1) -- folding may change the length
      local from = cut_at(line, at - SHOWN_BYTES // 2) + 1
      local shown = text.trim(line:sub(from, cut_at(line, from + SHOWN_BYTES + #wanted[1])))
      matches[#matches + 1] = json.order({ path = path, line = number, text = shown }, { "path", "line", "text" })
      if #matches > MAX_MATCHES then return end
    end
  end
end

---Folds some lines at a time, so that a large file does not hold up other turns.
---@param content string
---@param wanted string folded
---@param fold fun(text: string): string
---@return boolean
local function holds(content, wanted, fold)
  local at, pace = 1, slices.pacer()
  while at <= #content do
    local last = content:find("\n", at + FOLDED_BYTES, true) or #content
    if fold(content:sub(at, last)):find(wanted, 1, true) then return true end
    at = last + 1
    pace()
  end
  return false
end

---Gives the files beneath a folder that the tools may use, the nearest first.
---@param root hippo.FileRoot
---@param start string
---@return fun(): string|false|nil false if there are too many
local function walk(root, start)
  local queue, at, seen, pace = { start }, 0, {}, slices.pacer()
  return function()
    while queue[at + 1] do
      at = at + 1
      if at > MAX_ENTRIES then return false end
      pace()
      local relative = root:resolve(queue[at])
      local info = relative and not seen[relative] and fs.stat(files.join(root.path, relative))
      seen[relative or ""] = true
      if info and info.type == "file" then return relative end
      for _, name in ipairs(info and fs.list(files.join(root.path, relative or "")) or {}) do
        queue[#queue + 1] = relative .. "/" .. name
      end
    end
  end
end

---Each file that has the text is read through the pipeline, so whatever guards os_file_read guards a search too.
---@param root hippo.FileRoot
---@param args { text: string, path: string? }
---@param turn hippo.Turn
---@return table? result, string? problem
function M.search(root, args, turn)
  local start, err = root:resolve(gateway.for_lookup(turn, args.path or "."))
  if not start then return nil, turn:mask(tostring(err)) end
  if not fs.stat(files.join(root.path, start)) then return nil, ("there is no %s"):format(args.path) end
  local sought = gateway.for_lookup(turn, args.text)
  local fold = sought:find("[\128-\255]") and text.fold or string.lower
  local wanted, matches, matched, unread = { fold(sought), fold(turn:mask(args.text)) }, json.array(), 0, 0
  for path in walk(root, start) do
    if not path or #matches > MAX_MATCHES or matched == MAX_MATCHED_FILES then
      return { matches = table.move(matches, 1, MAX_MATCHES, 1, json.array()), truncated = true }
    end
    local plain, problem = root:read({ path = path })
    unread = unread + (problem and problem.code == "too_large" and 1 or 0)
    if plain and holds(plain.content, wanted[1], fold) then
      local read = turn:call("os_file_read", { path = path }, "code")
      if type(read) == "table" and type(read.content) == "string" then
        add_matches(read.content, wanted, fold, read.path, matches)
      end
      matched = matched + 1
    end
  end
  local truncated = table.remove(matches, math.min(#matches, MAX_MATCHES) + 1) and true
  return { matches = matches, truncated = truncated, files_too_large = unread > 0 and unread or nil }
end

return M

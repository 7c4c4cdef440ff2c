---Renders Markdown for a terminal, as it streams.
local core = require("hippodb_agent.core.markdown")

local M = {}

local STYLES = { strong = 1, heading = 1, head = 1, emphasis = 3, link = 4, struck = 9, code = 36, fence = 36 }
local STARTS_LINE =
  { paragraph = true, heading = true, fence = true, table = true, rule = true, quote = true, list = true }
-- A block is parsed again as it grows, so one that grows past this is rendered in parts.
local MAX_BLOCK_BYTES = 16384

local function width_of(cell) return core.width((cell:gsub("\27%[[%d;]*m", ""))) end

---@param rows string[][]
---@return string[] lines
local function lay_out(rows)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, width_of(cell))
    end
  end
  for i, row in ipairs(rows) do
    for column = 1, #row - 1 do
      row[column] = row[column] .. (" "):rep(widths[column] - width_of(row[column]))
    end
    lines[i] = table.concat(row, "  ")
  end
  return lines
end

---@param source string
---@return string text with styles, and no line end after it
function M.render(source)
  local events, at = assert(core.parse(source)), 1
  local out, open, rows, mid_line = {}, {}, {}, false

  local function end_line()
    if mid_line then out[#out + 1] = "\n" end
    mid_line = false
  end
  local function put(text)
    if rows[1] then
      local row = rows[#rows]
      row[#row] = row[#row] .. text
      return
    end
    for _, element in ipairs(mid_line and {} or open) do
      out[#out + 1] = element.marker or element.margin
      element.marker = nil
    end
    out[#out + 1], mid_line = text, true
  end
  local function put_styled(text)
    local codes = {}
    for _, element in ipairs(open) do
      codes[#codes + 1] = STYLES[element.name]
    end
    for piece, line_end in text:gmatch("([^\n]*)(\n?)") do
      if piece ~= "" or line_end ~= "" then
        put(codes[1] and piece ~= "" and ("\27[%sm%s\27[0m"):format(table.concat(codes, ";"), piece) or piece)
      end
      if line_end ~= "" then end_line() end
    end
  end
  local function begin(name, detail)
    local element, parent = { name = name, detail = detail, text = "" }, open[#open]
    if STARTS_LINE[name] or name == "item" then end_line() end
    if name == "item" then
      local number = tonumber(parent.detail)
      element.marker = number and ("%d. "):format(number) or "• "
      element.margin, parent.detail = (" "):rep(core.width(element.marker)), number and number + 1 or ""
    elseif name == "quote" then
      element.margin = "│ "
    elseif name == "rule" then
      put(("─"):rep(20))
    elseif name == "row" then
      rows[#rows + 1] = {}
    elseif name == "cell" or name == "head" then
      table.insert(rows[#rows], "")
    end
    open[#open + 1] = element
  end
  local function finish()
    local element = table.remove(open)
    if element.marker then put(element.marker) end -- an empty item
    if element.name == "link" and element.detail ~= "" and element.text ~= element.detail:gsub("^mailto:", "") then
      put(" (" .. element.detail .. ")")
    elseif element.name == "table" then
      local lines = lay_out(rows)
      rows = {}
      put_styled(table.concat(lines, "\n"))
    end
    if STARTS_LINE[element.name] then end_line() end
  end

  while at <= #events do
    local kind, name, detail
    kind, name, detail, at = string.unpack("c1 z s", events, at)
    if kind == "<" then
      begin(name, detail)
    elseif kind == ">" then
      finish()
    else
      open[#open].text = detail
      put_styled(detail)
    end
  end
  return (table.concat(out):gsub("\n$", ""))
end

---How much of a block that is still growing will look the same when it is whole.
---@param block string
---@param in_fence boolean
---@return string
local function settled(block, in_fence)
  if not in_fence and ("\n" .. block):find("\n[^\n]*|") then return block:match("^([^|]*)\n") or "" end -- a table
  local lines, last = block:match("^(.*\n)(.*)$")
  lines, last = lines or "", last or block
  if in_fence then return lines end
  local lead, words = last:match("^([%s>*+%d.)-]*%s)(.*)$")
  lead, words = lead or "", words or last
  local plain = words:match("^[^*_`~[<\\#]*"):match("^.*%s") or ""
  -- After a `*`, a backtick or the like, text is final only if the parser has found the closing mark.
  local whole = words:match("^.*%s") or ""
  local is_closed = not words:find("^#") and not M.render(whole):gsub("\27%[", ""):find("[*`~[]")
  local safe = is_closed and whole or plain
  return safe:find("%S") and lines .. lead .. safe or lines
end

---@class hippo.MarkdownStream
---@field add fun(piece: string)
---@field flush fun() writes all that was held back

---Writes text as soon as later text cannot change its look, and never moves the cursor.
---@param write fun(text: string)
---@return hippo.MarkdownStream? stream nil if md4c is not installed
function M.stream(write)
  if not core.parse("") then return nil end
  local block, written, fence, gap = "", "", nil, ""

  local function show(source, is_whole)
    local text = M.render(source)
    -- Rarely, as under a line of `===`, what was written changes after all. Its lines are then written again.
    if text:sub(1, #written) ~= written then
      if not is_whole then return end
      local same = 0
      for line_end in written:gmatch("\n()") do
        if text:sub(1, line_end - 1) == written:sub(1, line_end - 1) then same = line_end - 1 end
      end
      written, gap = text:sub(1, same), "\n"
    end
    if #text > #written then
      write(gap .. text:sub(#written + 1))
      written, gap = text, ""
    end
  end
  local function end_block(next_gap)
    show(block, true)
    block, written, gap = fence and fence .. "\n" or "", "", written ~= "" and next_gap or gap
  end

  local function add(piece)
    for part, line_end in piece:gmatch("([^\n]*)(\n?)") do
      block = block .. part
      local line = line_end ~= "" and block:match("^.*\n(.*)$") or block
      block = block .. line_end
      if line_end ~= "" then
        local mark = line:match("^%s*(```+)") or line:match("^%s*(~~~+)")
        if mark and not fence then
          fence = mark
        elseif mark and mark:sub(1, #fence) == fence and not line:find("[^%s`~]") then
          fence = nil
        end
        if not fence and not line:find("%S") then end_block("\n\n") end
      end
      if #block > MAX_BLOCK_BYTES then end_block(line_end) end
    end
    if piece:find("%s") then show(settled(block, fence ~= nil)) end
  end
  local function flush()
    fence = nil
    end_block("")
    gap = ""
  end
  return { add = add, flush = flush }
end

return M

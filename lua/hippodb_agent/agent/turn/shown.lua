---The context that rides with a user's message, and what each part of it shows. A part that names the ids of what it
---shows can be cut out when one of them is erased, and the turn stays.
local M = {}

---Text for `turn:add_context`. `ids` are those that memory gave for the concepts and messages in it.
---@alias hippo.ContextPiece string|{ text: string, ids: string[]? }

---The first and last byte of a part, and then its ids.
---@alias hippo.ShownPart (integer|string)[]

---@param blocks { text: string, ids: string[]? }[][]
---@return string context, hippo.ShownPart[]? shown
function M.join(blocks)
  local texts, shown, bytes = {}, {}, 0
  for index, pieces in ipairs(blocks) do
    if index > 1 then
      texts[#texts + 1], bytes = "\n\n", bytes + 2
    end
    for _, piece in ipairs(pieces) do
      if piece.ids and piece.ids[1] then
        shown[#shown + 1] = { bytes + 1, bytes + #piece.text, table.unpack(piece.ids) }
      end
      texts[#texts + 1], bytes = piece.text, bytes + #piece.text
    end
  end
  return table.concat(texts), shown[1] and shown
end

---Takes parts out of a stored entry, in place. The text between spans is judged by paragraphs, which have no ids.
---@param entry { context: string?, shown: hippo.ShownPart[]? }
---@param is_doomed fun(text: string, ids: string[]): boolean
---@return integer count
function M.cut(entry, is_doomed)
  local context, kept, at, count = entry.context or "", {}, 1, 0
  local function judge(text, ids)
    if is_doomed(text, ids) then
      count = count + 1
    else
      kept[#kept + 1] = { text = text, ids = ids }
    end
  end
  local function judge_up_to(last)
    while at <= last do
      local stop = math.min(select(2, context:find("\n\n", at, true)) or last, last)
      judge(context:sub(at, stop), {})
      at = stop + 1
    end
  end
  for _, span in ipairs(entry.shown or {}) do
    local from, to = span[1], span[2] --[[@as integer]]
    judge_up_to(from - 1)
    judge(context:sub(from --[[@as integer]], to), { table.unpack(span, 3) })
    at = to + 1
  end
  judge_up_to(#context)
  if count > 0 then
    entry.context, entry.shown = M.join({ kept })
    if not entry.context:find("%S") then entry.context = nil end
  end
  return count
end

return M

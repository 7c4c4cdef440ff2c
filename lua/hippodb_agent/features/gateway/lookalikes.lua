---Tells real masks in a call's arguments from text that only looks like one, and repairs placeholders that the model
---misspelt.
local json = require("hippodb_agent.core.json")

local M = {}

---Labels that are masks wherever they stand. Others, such as [EMAIL], may be blanks in a letter that the model drafts.
local ALWAYS_MASKS = { CARD = true, SSN = true, SECRET = true, NATIONAL_ID = true, DRIVER_LICENSE = true }

---Whether the conversation holds a text, in a message or in what came with it.
---@param revealing hippo.Revealing
---@param pattern string
---@param role? string of the messages that count; by default all
---@return boolean
local function was_read(revealing, pattern, role)
  for _, stored in ipairs(revealing.call.turn.conversation.turns) do
    for _, message in ipairs(stored.messages) do
      local counts = not role or message.role == role
      if counts and (message.text:find(pattern) or (message.context or ""):find(pattern)) then return true end
    end
  end
  return false
end

---Whether a word such as CARD_1 is the user's or the tool's own, and no placeholder that lost its brackets.
---@param revealing hippo.Revealing
---@param text string
---@return boolean
function M.is_plain_word(revealing, text)
  if not text:find("^%u[%u%d_]*_%d+$") then return false end
  return was_read(revealing, "%f[%w_<]" .. text .. "%f[^%w_>]", "user")
    or json.encode(revealing.call.tool.parameters):find('"' .. text .. '"', 1, true) ~= nil
end

---The first mask in a text that stands for no value that we hold: an explicit policy's, or one from an older reply.
---@param revealing hippo.Revealing
---@param text string
---@return string?
function M.dead_mask(revealing, text)
  local vault = revealing.vault
  for mask, label in text:gmatch("(%[(%u[%u_]+)%])") do
    local is_mask = vault:has_label(label) and not vault:noted(mask)
    if is_mask and (ALWAYS_MASKS[label] or mask == text or was_read(revealing, "%[" .. label .. "%]")) then
      return mask
    end
  end
  if text == "<redacted>" or text == "<email>" or text == "<phone>" then return text end
  -- A built-in that keeps nothing may be given "***" by its own feature, as `safety_unlock` is.
  if text:find("***", 1, true) and (revealing.target or revealing.call.tool.traits.memory) then
    local padded = text .. "\n"
    local mask = text:match("^%*%*%*[^%s*]?[^%s*]?[^%s*]?[^%s*]?$")
      or text:match("^%w%*%*%*$")
      or text:match("[^%s*]?%*%*%*@[%w.-]+")
      or padded:match("%f[*](%*%*%*%d%d%d%d)[^%w%s*]")
      or padded:match("%f[*](%*%*%*%d%d%d%d)%s[^*]*$")
      or vault:noted("***") and padded:match("[ =:,;\t\"']%f[*](%*%*%*)[%s\"',.;)]")
    if mask then return mask end
  end
  if select(2, vault:count()) == 0 then return nil end
  if vault:noted(text) == "MASK" then return text end
  for _, pattern in ipairs({ "%f[%w]%x+%f[%W]", "<[%l_]+>" }) do
    for mask in text:gmatch(pattern) do
      if vault:noted(mask) == "MASK" then return mask end
    end
  end
end

---Small models drop or change the brackets, and the case.
---@param revealing hippo.Revealing
---@param text string
---@return string
function M.mend(revealing, text)
  text = text:gsub("<%a[%a_ -]*[_ -]%d+>", function(written)
    local name = written:upper():gsub("[ -]", "_")
    local mention = name ~= written and revealing.vault:mentions(name)[1]
    return mention and mention.index and not was_read(revealing, (written:gsub("%-", "%%-")), "tool") and name or nil
  end)
  local word = #text <= 48 and text:match("^%s*[<%[{(]*(%a[%w_]*_%d+)[>%]})]*%s*$")
  if not word or revealing.vault:noted(word) or word == text and word:upper() ~= word then return text end
  local mention = revealing.vault:mentions("<" .. word:upper() .. ">")[1]
  return mention and (mention.index or word:upper() == word) and mention.name or text
end

return M

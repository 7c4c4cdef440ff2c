---@meta hippodb_agent.core.phrases

---Compares text as the memory store does.
local phrases = {}

---Folds case and width, and makes each run of white space one space.
---@param text string
---@return string
function phrases.fold(text) end

---Whether a text holds a phrase as whole words. Both must be folded.
---@param text string
---@param phrase string
---@return boolean
function phrases.holds(text, phrase) end

return phrases

---@meta hippodb_agent.core.markdown
local markdown = {}

---Parses CommonMark, with tables and no HTML. Each event is packed as "c1 z s": `<` with the name of what begins and
---a link's address or a list's first number, `>` with the name of what ends, or `=` with text. Fails without md4c.
---@param text string
---@return string? events, hippo.Error? err
function markdown.parse(text) end

---@param text string
---@return integer columns that it takes on a terminal
function markdown.width(text) end

return markdown

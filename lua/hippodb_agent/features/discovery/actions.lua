---Whether a tool, or a request, is about reading, creating, updating or deleting. In a real API dozens of tools share
---each noun, and this tells them apart when the request does not use the tool's own verb.
local retrieval = require("hippodb_agent.core.retrieval")

local M = {}

---@alias hippo.Action "read"|"create"|"update"|"delete"

---@type table<hippo.Action, string>
local VERBS = {
  read = "get list show find search fetch retrieve read view see look check inspect describe count download tell",
  create = "create add make new post insert register upload start open send write schedule generate",
  update = "update change edit modify rename set patch put move fix correct replace adjust switch turn enable disable",
  delete = "delete remove drop erase clear purge prune destroy wipe rid revoke discard cancel clean",
}
---A POST does all manner of things, so it says only that the tool does not read.
local BY_METHOD = { GET = "read", HEAD = "read", PUT = "update", PATCH = "update", DELETE = "delete" }

-- KEPT[asked][done] is the share of its score that a tool keeps when the request asks for one action and it does
-- another.
local KEPT = {
  read = { create = 0.55, update = 0.55, delete = 0.45, other = 0.65 },
  create = { read = 0.55, update = 0.75, delete = 0.45, other = 0.9 },
  update = { read = 0.55, create = 0.75, delete = 0.45, other = 0.9 },
  delete = { read = 0.55, create = 0.55, update = 0.75, other = 0.9 },
  other = { read = 0.6, delete = 0.75 },
}

---@type table<string, hippo.Action>
local ACTION_OF = {}
for action, verbs in pairs(VERBS) do
  for _, term in ipairs(retrieval.terms(verbs)) do
    ACTION_OF[term] = action
  end
end

local QUESTION_WORDS = " what which who whose when where why how is are was were do does did has have any "
-- What stands before the verb of a polite order.
local LEAD_WORDS = " please can could would will you i we d want need like to let s us just now also and then ok hi "

---@param term string
---@return boolean
function M.is_verb(term) return ACTION_OF[term] ~= nil end

---@param method string? of HTTP
---@param terms string[] of the tool's summary, then of its name
---@param effect string?
---@return hippo.Action|"other"|nil nil if nothing tells
function M.of_tool(method, terms, effect)
  if BY_METHOD[method] then return BY_METHOD[method] end
  if effect == "read" then return "read" end
  for _, term in ipairs(terms) do
    if ACTION_OF[term] then return ACTION_OF[term] end
  end
  return method and "other"
end

---@param clause string in lower case
---@return hippo.Action|"other"|nil
local function of_clause(clause)
  for word, after in clause:gmatch("(%a+)()") do
    if QUESTION_WORDS:find(" " .. word .. " ", 1, true) then return "read" end
    if not LEAD_WORDS:find(" " .. word .. " ", 1, true) then
      if clause:find("^ rid ", after) then return "delete" end
      if clause:find("^ me ", after) then return "read" end
      return ACTION_OF[retrieval.terms(word)[1]] or "other"
    end
  end
end

---How well each kind of tool suits a request, going by how its clauses open: with a question word, or with a verb.
---@param text string
---@return table<string, number> shares of 1 at most, by the result of `of_tool`; 1 for a kind that is missing
function M.fit(text)
  local shares
  for clause in (text:lower():gsub("set up", "create") .. " "):gsub("[.,;:?!]%s", "\n"):gmatch("[^\n]+") do
    local kept = KEPT[of_clause(clause)]
    if kept then
      local merged = {}
      for action, share in pairs(kept) do
        merged[action] = math.max(share, not shares and 0 or shares[action] or 1)
      end
      shares = merged
    end
  end
  return shares or {}
end

return M

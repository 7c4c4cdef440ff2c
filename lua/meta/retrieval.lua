---@meta hippodb_agent.core.retrieval
local M = {}

---The terms of a text, in order and with repeats: folded, stemmed, without stop words.
---@param text string
---@param wanted? table<string, any> leaves out the terms that are not its keys
---@return string[]
function M.terms(text, wanted) end

---The same terms as one string, with spaces between them.
---@param text string
---@return string
function M.joined_terms(text) end

---Reads a whole text as a date, with an optional time.
---@param text string
---@return integer? day since 1970
function M.day(text) end

---A BM25 index in memory.
---@class hippo.retrieval.Index
local Index = {}

---@return hippo.retrieval.Index
function M.index() end

---Adds one document, given as pairs of a text and its weight.
---@param ... string|number
---@return integer doc
function Index:add(...) end

---The query is text, terms with their weights, or a list of such groups, of which each counts its best term.
---@param query string|table<string, number>|table<string, number>[]
---@param limit? integer
---@param mask? string a zero at byte n leaves document n out
---@return integer[] docs, number[] scores best first
function Index:search(query, limit, mask) end

---@param term string
---@return integer documents
function Index:frequency(term) end

---The indexed terms that hold `term`, or start with the same five bytes.
---@param term string
---@return string[]
function Index:containing(term) end

---Embeddings of one size.
---@class hippo.retrieval.Vectors
local Vectors = {}

---@return hippo.retrieval.Vectors
function M.vectors() end

---@param vector number[]
---@return integer doc
function Vectors:add(vector) end

---@param vector number[]
---@param limit? integer
---@param mask? string as for an index
---@return integer[] docs, number[] cosines best first
function Vectors:search(vector, limit, mask) end

return M

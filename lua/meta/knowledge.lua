---@meta hippodb_agent.core.knowledge

---Every call but `open` waits for a thread. Those with nothing to give return "".
local knowledge = {}

---@alias hippo.DocumentFormat "text"|"pages"|"markdown"|"html"|"csv"|"docx"

---Gives a document's outline, which src/knowledge/outline.h describes. An error's message calls the document "it".
---@param format hippo.DocumentFormat
---@param bytes string
---@return string? outline, hippo.Error? err
function knowledge.read(format, bytes) end

---@class hippo.Passage
---@field folder string
---@field source string
---@field title string
---@field heading string
---@field page integer 0 if the format has none, as with `line`
---@field line integer
---@field text string
---@field next integer the offset from which to read on, or 0 at the end
---@field score? integer
---@field coverage? integer the percentage of the query's words that it holds, the rare ones counting more

---@class hippo.NewDocument
---@field folder string
---@field source string
---@field stamp? string
---@field format? hippo.DocumentFormat if its file is yet to be read
---@field outline? string
---@field problem? string why it cannot be read

---@class hippo.DocumentStatus
---@field files integer
---@field bytes integer of their text
---@field failed integer
---@field problems { folder: string, source: string, problem: string }[] the first 100

---@class hippo.DocumentStore
local Store = {}

---@param language string
---@param path? string without one the index is in memory
---@param key? string all who give the same arguments share one index, which therefore outlives a reload
---@return hippo.DocumentStore
function knowledge.open(language, path, key) end

---Lists a folder, drops the files that have gone, and gives "SOURCE\0STAMP\0" for each that is new or changed.
---A stamp starts with the size, or is "!" and why the file cannot be read.
---@param store hippo.DocumentStore
---@param folder string
---@param root string
---@param endings string each with a space on both sides
---@param left_out string a folder
---@return string? changed, hippo.Error? err
function knowledge.compare(store, folder, root, endings, left_out) end

---@param store hippo.DocumentStore
---@param documents hippo.NewDocument[] not to be changed meanwhile
---@param root? string the folder of their files
---@return string?, hippo.Error?
function knowledge.put(store, documents, root) end

---Makes what was put or dropped count in searches.
---@param files_to_come integer unless it is 0, the part that they would join is left for later
---@return string?, hippo.Error?
function Store:settle(files_to_come) end

---@param names string a JSON list; the other folders are dropped
---@return string?, hippo.Error?
function Store:keep_folders(names) end

---@param query string
---@param limit integer up to 50
---@param folders? string each with a newline on both sides
---@param vector? number[]
---@return hippo.Passage[]?, hippo.Error?
function Store:search(query, limit, folders, vector) end

---@param folder string
---@param source string
---@param from integer
---@param max_bytes integer
---@return hippo.Passage?, hippo.Error?
function Store:read(folder, source, from, max_bytes) end

---@return hippo.DocumentStatus?, hippo.Error?
function Store:status() end

---@param model string the vectors of any other are dropped
---@param after integer the last `id` that was given, or 0
---@param limit integer
---@return { id: integer, key: integer, text: string }[]?, hippo.Error?
function Store:unembedded(model, after, limit) end

---@param keys integer[]
---@param vectors number[][]
---@return string?, hippo.Error?
function Store:embed(keys, vectors) end

function Store:close() end

return knowledge

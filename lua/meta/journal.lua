---@meta hippodb_agent.core.journal

---@class hippo.JournalEntry
---@field turn integer
---@field body string JSON

---@class hippo.JournalBatch
---@field entries? hippo.JournalEntry[]
---@field slots? table<string, string|false> JSON by name; false deletes the slot
---@field clear? boolean first drop all that the conversation holds
---@field sync? boolean the write must survive a power cut, not just a crash

---An agent's conversations. Every call waits. A nil `user` is the local user. A revision is opaque, and is 0 for a
---conversation that does not exist.
---@class hippo.Journal
local Journal = {}

---Gives only the revision, without `entries` and `slots`, if that is still `known_revision`.
---@param user string?
---@param conversation string
---@param turns integer how many of the latest to load
---@param known_revision? integer
---@return { revision: integer, entries: hippo.JournalEntry[]?, slots: table<string, string>? }?, hippo.Error?
function Journal:load(user, conversation, turns, known_revision) end

---Writes all of the batch or none of it. A stale revision gives the code "conflict".
---@param user string?
---@param conversation string
---@param expected_revision integer
---@param batch hippo.JournalBatch
---@return integer? revision, hippo.Error? err
function Journal:append(user, conversation, expected_revision, batch) end

---The slots, of all conversations, whose names start with `prefix`. Only a name with a colon in it can be found.
---@param prefix string
---@return { user: string?, conversation: string, name: string, body: string }[]?, hippo.Error?
function Journal:find(prefix) end

---A user's conversations, the latest first.
---@param user string?
---@return { conversation: string, updated: number }[]?, hippo.Error?
function Journal:list(user) end

---Removes from every file a user's conversations, or only their turns that hold `containing` as whole words, in any
---case. The slots "system" and "summary" go with those turns.
---If another slot holds the text, the whole conversation goes.
---@param what { user: string?, everyone: boolean?, containing: string? } `everyone` searches all users' turns
---@return integer? conversations that changed
---@return hippo.Error? err
function Journal:erase(what) end

function Journal:close() end

local journal = {}

---@param path string? nil keeps it in memory, where the oldest conversations give way beyond 64 MiB
---@param name? string under which other states find a journal in memory
---@return hippo.Journal
function journal.open(path, name) end

---The test that `erase` applies to an entry or a slot.
---@param body string JSON
---@param text string
---@return boolean
function journal.holds(body, text) end

return journal

---@meta hippodb_agent.core.journal

---@class hippo.JournalEntry
---@field turn integer
---@field body string JSON

---@class hippo.JournalBatch
---@field entries? hippo.JournalEntry[]
---@field slots? table<string, string|false> JSON by name; false deletes the slot
---@field clear? boolean first drop all that the conversation holds
---@field drop? integer[] makes it an edit: these turns go first, and `entries` may put them back changed
---@field last_turn? integer raises the conversation's last turn
---@field fence? integer the user's, as it was loaded; the write is refused if it has been raised since
---@field sync? boolean the write must survive a power cut, not just a crash

---@class hippo.LoadedConversation
---@field revision integer
---@field fence integer
---@field entries? hippo.JournalEntry[]
---@field slots? table<string, string>
---@field last_turn? integer the highest id that a turn of it has ever had
---@field slot_turns? table<string, integer> with all turns: the last turn when each slot was written, if that is known
---@field has_leftovers? boolean with all turns: it holds refused writes, or what a crash kept an edit from removing
---@field former_slots? string[] with all turns: the earlier values of slots that the journal still holds

---@class hippo.ListedConversation
---@field user? string
---@field conversation string
---@field title? string the start of the user's first message, masked
---@field created number in seconds
---@field updated number an edit does not count
---@field last_turn integer

---@class hippo.ListOptions
---@field containing? string folded text, which a message of the user or the model must contain
---@field limit? integer
---@field offset? integer
---@field hidden? boolean also those in which the user has said nothing, such as the deleted
---@field everyone? boolean all conversations of all users, in no order, whatever the other options

---An agent's conversations. Every call waits. A nil `user` is the local user. A revision is opaque, and is 0 for a
---conversation that does not exist.
---@class hippo.Journal
local Journal = {}

---Gives only the revision and the fence, if the revision is still `known_revision`.
---@param user string?
---@param conversation string
---@param turns integer how many of the latest to load; -1 for all
---@param known_revision? integer
---@return hippo.LoadedConversation?, hippo.Error?
function Journal:load(user, conversation, turns, known_revision) end

---Writes all of the batch or none of it. A stale revision gives the code "conflict", and so does a stale fence, whose
---error has `fenced`.
---@param user string?
---@param conversation string
---@param expected_revision integer
---@param batch hippo.JournalBatch
---@return integer? revision, hippo.Error? err
function Journal:append(user, conversation, expected_revision, batch) end

---The slots, of all conversations, whose names start with `prefix`. Only a name with a colon in it can be found.
---@param prefix string
---@param limit? integer gives only so many, in the order of their names
---@return { user: string?, conversation: string, name: string, body: string }[]?, hippo.Error?
function Journal:find(prefix, limit) end

---A user's conversations, the latest first.
---@param user string?
---@param options? hippo.ListOptions
---@return hippo.ListedConversation[]?, hippo.Error?
function Journal:list(user, options) end

---Removes a conversation with its name, so that its turns are numbered from 1 again.
---@param user string?
---@param conversation string
---@param expected_revision? integer if it is stale, nothing is removed, and the code is "conflict"
---@return true?, hippo.Error?
function Journal:remove(user, conversation, expected_revision) end

---Raises a user's fence, so that no process can write what it read before now.
---@param user string?
---@return integer? fence, hippo.Error? err
function Journal:fence(user) end

---Takes what was dropped, cleared or removed out of the files, and syncs them.
---@return true?, hippo.Error?
function Journal:scrub() end

function Journal:close() end

local journal = {}

---@param path string? nil keeps it in memory, where the oldest conversations give way beyond 64 MiB
---@param name? string under which other states find a journal in memory
---@return hippo.Journal
function journal.open(path, name) end

return journal

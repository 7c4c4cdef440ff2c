---The folders that an agent answers from, and their index, which is kept up to date in the background.
local core = require("hippodb_agent.core.knowledge")
local embedding = require("hippodb_agent.features.knowledge.embedding")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local media_types = require("hippodb_agent.lib.media_types")
local reading = require("hippodb_agent.features.knowledge.reading")
local time = require("hippodb_agent.core.time")

local READ = " adoc csv docx htm html markdown md mdx pdf rst text tsv txt xhtml "
---Documents that an author may well expect to be read. They are reported; all other files are passed over.
local UNREAD = " doc epub odp ods odt pages ppt pptx rtf xls xlsx "
local BATCH_FILES, BATCH_BYTES = 200, 1 << 20
---Up to SMALL_FILES files are checked for changes before every search. With more, checks are REST_MS_EACH apart for
---each file.
local SMALL_FILES, REST_MS_EACH = 200, 0.3
local PROGRESS_MS, REPAIR_WAIT_MS = 250, 5000

---@class hippo.KnowledgeFolder
---@field name string
---@field path string
---@field description? string

---@class hippo.IndexProgress
---@field done integer files of those that changed
---@field total integer
---@field embedded? integer passages, once the files are done

---@class hippo.Library
---@field folders hippo.KnowledgeFolder[]
---@field store hippo.DocumentStore
---@field progress? hippo.IndexProgress while changes are being indexed
---@field private runtime hippo.Runtime
---@field private status? hippo.DocumentStatus after the last check
---@field private failure? hippo.Error of the last check
---@field private missing table<string, string> why a folder could not be listed
---@field private checking? hippo.Task
---@field private embedding? hippo.Task
---@field private lacks_vectors boolean
---@field private rests_until_ms number
---@field private told_ms number
local Library = {}
Library.__index = Library

---@param runtime hippo.Runtime
---@return hippo.Library
function Library.open(runtime)
  local settings, folders = runtime.settings, {}
  for i, name in ipairs(json.keys(runtime.role.knowledge)) do
    local entry = runtime.role.knowledge[name]
    entry = type(entry) == "string" and { path = entry } or entry
    local path = assert(runtime.expand(entry.path))
    folders[i] = { name = name, path = files.join(runtime.dir, path), description = entry.description }
  end
  local is_kept = not runtime.options.ephemeral and settings.data_dir ~= ":memory:"
  local path = is_kept and files.join(settings.data_dir, "cache/" .. runtime.role.name .. ".knowledge") or nil
  local store = runtime:own(core.open(settings.memory_language or "english", path, tostring(runtime.host:id())))
  local self = { runtime = runtime, folders = folders, store = store, missing = {}, lacks_vectors = true }
  self.rests_until_ms, self.told_ms = 0, 0
  return setmetatable(self, Library)
end

---Work that is over in a moment is not worth an event.
---@private
---@param progress hippo.IndexProgress
function Library:tell(progress)
  local now = time.monotonic_ms()
  self.progress, self.told_ms = progress, self.progress and self.told_ms or now
  if now - self.told_ms < PROGRESS_MS then return end
  self.told_ms = now
  self.runtime.host:emit({
    type = "indexing",
    done = progress.done,
    total = progress.total,
    embedded = progress.embedded,
  })
end

---What the store needs to take in a file. It reads all but a PDF by itself.
---@param folder string
---@param root string
---@param source string
---@param stamp string
---@return hippo.NewDocument document, integer bytes
local function document_of(folder, root, source, stamp)
  local document, size = { folder = folder, source = source, stamp = stamp }, tonumber(stamp:match("^%d+")) or 0
  local path, format = root .. "/" .. source, reading.format_of(media_types.of(source))
  if stamp:find("^!") then
    document.problem = stamp:sub(2)
  elseif UNREAD:find(" " .. source:match("[^.]*$"):lower() .. " ", 1, true) then
    document.problem = "this format is not read: save it as PDF, DOCX, HTML or CSV"
  elseif format ~= "pdf" or size > reading.MAX_BYTES then -- the store refuses what is too large
    document.format = format --[[@as hippo.DocumentFormat]]
  else
    local outline, err = reading.pdf(path)
    document.outline, document.problem = outline, err and err.message
    if err and err.code ~= "invalid" then document.stamp = "" end -- so that it is tried again
  end
  return document, size --[[@as integer]]
end

---@private
---@param folder hippo.KnowledgeFolder
---@return integer count of the files that were new or had changed
function Library:check_folder(folder)
  local store, root = self.store, fs.realpath(folder.path) or folder.path
  local changed, err = core.compare(store, folder.name, root, READ .. UNREAD, self.runtime.settings.data_dir)
  if err and not err.message:find("^cannot list") then error(err, 0) end
  self.missing[folder.name] = err and err.message
  if not changed then return 0 end
  local total, done, batch, bytes = select(2, changed:gsub("%z", "")) // 2, 0, {}, 0
  for source, stamp in changed:gmatch("(%Z+)%z(%Z*)%z") do
    self:tell({ done = done, total = total })
    local document, size = document_of(folder.name, root, source, stamp)
    batch[#batch + 1], bytes, done = document, bytes + size, done + 1
    if #batch == BATCH_FILES or bytes >= BATCH_BYTES or done == total then
      assert(core.put(store, batch, root))
      assert(store:settle(total - done))
      batch, bytes = {}, 0
    end
  end
  return total
end

---@private
function Library:check()
  local runtime, store, changes = self.runtime, self.store, 0
  if not self.status then assert(store:keep_folders(json.encode(json.keys(runtime.role.knowledge)))) end
  for _, folder in ipairs(self.folders) do
    changes = changes + self:check_folder(folder)
  end
  assert(store:settle(0))
  self.status, self.lacks_vectors = assert(store:status()), self.lacks_vectors or changes > 0
  for _, problem in ipairs(self:problems()) do
    runtime:warn("%s", problem)
  end
  local count = self.status.files + self.status.failed
  self.rests_until_ms = count > SMALL_FILES and time.monotonic_ms() + count * REST_MS_EACH or 0
end

---@private
function Library:embed()
  while self.lacks_vectors and embedding.is_on(self.runtime) do
    self.lacks_vectors = false
    local function tell(count) self:tell({ done = 0, total = 0, embedded = count }) end
    local ran, is_done = pcall(embedding.catch_up, self.runtime, self.store, tell)
    self.progress = nil
    if not ran then error(is_done, 0) end
    self.lacks_vectors = self.lacks_vectors or not is_done
  end
end

---Starts a check of the folders, unless one is running or was made just now.
---@return hippo.Task?
function Library:refresh()
  local runtime = self.runtime
  if self.checking and not self.checking:done() then return self.checking end
  if runtime.retired or time.monotonic_ms() < self.rests_until_ms then return nil end
  self.checking = runtime:background({}, function()
    local ran, problem = pcall(self.check, self)
    if not ran then
      ran, problem = pcall(self.check, self)
    end -- an index that was found damaged is empty by now
    self.failure, self.progress = not ran and errors.from(problem) or nil, nil
    if self.failure then return runtime:warn("the documents could not be indexed: %s", self.failure.message) end
    if self.lacks_vectors and embedding.is_on(runtime) and not (self.embedding and not self.embedding:done()) then
      self.embedding = runtime:background({}, self.embed, self)
    end
  end)
  return self.checking
end

---Leaves the indexing to the state that a reload has made.
function Library:retire()
  if self.checking then self.checking:cancel() end
  if self.embedding then self.embedding:cancel() end
end

---Waits for the index to catch up with the folders.
---@param timeout_ms? number without one, it waits for the embeddings too
---@return boolean is_current
function Library:wait(timeout_ms)
  local ends_ms = timeout_ms and time.monotonic_ms() + timeout_ms
  -- A check that is under way may have passed a file before it changed, so another follows.
  for _ = 1, self.checking and not self.checking:done() and 2 or 1 do
    local checking = self:refresh()
    if checking and checking:join(ends_ms and math.max(ends_ms - time.monotonic_ms(), 0)) == nil then return false end
  end
  if self.embedding and not timeout_ms then self.embedding:join() end
  return true
end

---@return string[] problems a sentence for each folder and file that was left out
function Library:problems()
  local lines, status = json.array(), self.status or { problems = {}, failed = 0 }
  for _, name in ipairs(json.keys(self.missing)) do
    lines[#lines + 1] = ("knowledge.%s: %s"):format(name, self.missing[name])
  end
  for _, each in ipairs(status.problems) do
    lines[#lines + 1] = ("knowledge.%s: %s was not indexed: %s"):format(each.folder, each.source, each.problem)
  end
  local more = status.failed - #status.problems
  if more > 0 then lines[#lines + 1] = ("knowledge: %d more files were not indexed"):format(more) end
  return lines
end

---@return table? report, hippo.Error? err
function Library:report()
  if self.failure then return nil, self.failure end
  local status = self.status or {}
  return { files = status.files, bytes = status.bytes, problems = self:problems(), indexing = self.progress }
end

---@param names string[]? of the folders to search; all by default
---@return hippo.KnowledgeFolder[]? folders, hippo.Error? err
function Library:among(names)
  local chosen = {}
  for _, name in ipairs(names or {}) do
    chosen[name] = true
    if not self.runtime.role.knowledge[name] then
      local hint = require("hippodb_agent.lib.check").suggest(name, self.runtime.role.knowledge)
      return nil, errors.new("invalid", ("knowledge: there is no folder %q%s"):format(name, hint))
    end
  end
  return require("hippodb_agent.lib.tables").only(
    self.folders,
    function(each) return not names or chosen[each.name] end
  )
end

---@param query string
---@param masked string the query as an embedder may see it
---@param limit integer
---@param folders hippo.KnowledgeFolder[]
---@return hippo.Passage[]? passages, hippo.Error? err
function Library:search(query, masked, limit, folders)
  if not folders[1] then return {} end
  local names = "\n"
  for _, folder in ipairs(folders) do
    names = names .. folder.name .. "\n"
  end
  local only, vector = #folders < #self.folders and names or nil, embedding.of_query(self.runtime, masked)
  local found = self.store:search(query, limit, only, vector)
  if found then return found end
  self.rests_until_ms = 0 -- the index may have been damaged, and emptied
  self:wait(REPAIR_WAIT_MS)
  return self.store:search(query, limit, only, vector)
end

return Library

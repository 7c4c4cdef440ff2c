---hippo memory VERB [AGENT [--user U] | --data DIR [--fabric F]]
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local json = require("hippodb_agent.core.json")

local M = {}

local PROGRESS_EVERY_MS = 2000

---The fabric that a verb works on: an agent's, reached through the agent, or one that is opened here.
---@class hippo.MemoryTarget
---@field name string
---@field call fun(op: string, args?: table): table?, hippo.Error?
---@field erase fun(subject: table, preview: boolean?): table?, hippo.Error?
---@field memory? hippo.Memory
---@field settings? table
---@field close fun()

---@param parser any
function M.configure(parser)
  parser:command_target("verb")
  ---@return any
  local function verb(name, summary)
    local command = parser:command(name, summary)
    if name == "import" then
      command:argument("paths", "The file (- for standard input), and perhaps an agent."):argname("FILE"):args("1-2")
    elseif name ~= "serve" then
      command:argument("agent", "An agent, whose settings say where its memory is."):args("?")
    end
    command:option("--data", "A data folder, as DATA_DIR. The default is HIPPODB_URL, or else .hippo."):argname("DIR")
    if name == "serve" then return command end
    command:option("--fabric", "Without an agent: which fabric. The default is `default`."):argname("NAME")
    command:mutex(
      command:option("--user", "With an agent: whose memory. The default is the local user."):argname("U"),
      command:flag("--shared", "With an agent: the fabric that all its users share.")
    )
    return command
  end

  verb("import", "Store JSON Lines of {id, text, speaker?, time?, session?}, or an export.")
  local export = verb("export", "Write a whole fabric as JSON Lines.")
  export:option("-o --output", "A file, instead of standard output."):argname("FILE")
  local think = verb("think", "Recall for each line of standard input.")
  think:option("--limit", "The most results for a query.", "10"):argname("N")
  think:option("--as-of", "Answer from what had been written by this time."):argname("TIME")
  think:flag("--json", 'Write a line of {"results":[...]} for each query.')
  verb("report", "Describe what a fabric holds."):flag("--json", "Write the report as JSON.")
  local erase = verb("erase", "Erase for good: a concept, a fact, a phrase, a turn, or else the whole fabric.")
  erase:mutex(
    erase:option("--label", "This concept, by label or id."),
    erase:option("--text", "Everything that holds this phrase."),
    erase:option("--turn", "The turn with this id."):target("id")
  )
  erase:option("--attribute", "Only this fact of the concept, with its history.")
  erase:option("--value", "Only the concept's facts with this value.")
  erase:flag("--preview", "Only count what would go.")
  erase:flag("--yes", "Do not ask first.")
  verb("reindex", "Embed everything again, after EMBEDDING_MODEL has changed.")
  require("hippodb_agent.hosts.memory_server.command").configure(
    verb("serve", "Serve the fabrics over the HippoDb protocol.")
  )
end

---@param args table
---@return hippo.MemoryTarget? target, any err
local function open_agent(args)
  if args.data or args.fabric then return nil, "--data and --fabric do not go with an agent" end
  local agent = hippo.open(args.agent, { run_schedules = false })
  local function request(method, fields)
    fields.user, fields.shared = args.user, args.shared
    return agent:request(method, fields)
  end
  local whose = args.shared and "shared" or args.user and "user " .. args.user or "the local user"
  return {
    name = ("%s (%s)"):format(args.agent, whose),
    call = function(op, fields) return request("memory", { op = op, args = fields }) end,
    erase = function(subject, preview)
      subject.all, subject.preview = not next(subject) or nil, preview
      return request("erase", subject)
    end,
    close = function() agent:close() end,
  }
end

---@param args table
---@return hippo.MemoryTarget? target, any err
local function open_store(args)
  if args.user or args.shared then return nil, "--user and --shared need an agent" end
  if args.data == "" then return nil, "--data: expected a folder, got an empty name" end
  local settings = require("hippodb_agent.agent.settings").load({ use_environment = true })
  local url = not args.data and args.verb ~= "serve" and settings.hippodb_url or nil
  local embed = settings.embedding_model and require("hippodb_agent.features.providers.embeddings").new(settings)
  local memory, err = hippo.memory({
    url = url,
    api_key = url and settings.hippodb_api_key,
    timeout_ms = settings.hippodb_timeout_ms,
    proxy = settings.http_proxy_url,
    ca_file = settings.tls_ca_file,
    data = not url and (args.data or settings.data_dir) or nil,
    fabric = args.fabric,
    create = args.verb == "import",
    embed = embed,
    embedding_model = settings.embedding_model,
    lazy = args.verb ~= "import" and args.verb ~= "think",
  })
  if not memory then return nil, err end
  return {
    name = memory.name,
    memory = memory,
    settings = settings,
    call = function(op, fields) return memory:call(op, fields) end,
    erase = function(subject, preview)
      if not next(subject) and preview then return nil, "--preview: for a whole fabric, see `hippo memory report`" end
      if not next(subject) then return memory:call("delete_fabric") end
      subject.preview = preview
      return memory:call("erase", subject)
    end,
    close = function() memory:close() end,
  }
end

---Until the result is closed, says now and then how far the work has come.
---@param doing string
---@param count? fun(): integer
---@return hippo.Task
local function show_progress(doing, count)
  return hippo.spawn(function()
    while true do
      hippo.sleep(PROGRESS_EVERY_MS)
      io.stderr:write(count and ("%s: %d records\n"):format(doing, count()) or doing .. "...\n")
    end
  end)
end

---@param target hippo.MemoryTarget
---@param doing string
---@param op string
---@param args? table
---@return table? reply, hippo.Error? err
local function call_with_progress(target, doing, op, args)
  local handle = target.memory and not target.memory:can_be_down() and target.memory.handle
  local _ <close> = show_progress(doing, handle and function() return handle:progress() end or nil)
  return target.call(op, args)
end

---Raises if the output cannot take it, as on a full disk.
---@param ... string
local function write(...)
  local written, problem = io.stdout:write(...)
  if written then
    written, problem = io.stdout:flush()
  end
  if not written then errors.raise("io", "cannot write the output: %s", problem) end
end

---Text from memory must not steer the terminal.
---@param line string
local function say(line) write(line:gsub("%c", " "):gsub("\194[\128-\159]", " "), "\n") end

---@type table<string, fun(target: hippo.MemoryTarget, args: table): integer?, any>
local verbs = {}

function verbs.import(target, args)
  local text, err = files.read_text(args.file == "-" and "/dev/stdin" or args.file)
  if not text then return nil, err end
  local reply, failure = call_with_progress(target, "importing", "import", { text = text })
  if not reply then
    local place, cause = errors.from(failure).message:match("^line (%d+): (.*)")
    return nil, place and ("%s:%s: %s; nothing was stored"):format(args.file, place, cause) or failure
  end
  local known = reply.skipped > 0 and ("; %d were there already"):format(reply.skipped) or ""
  say(("Stored %d records%s."):format(reply.stored, known))
  local ignored = table.concat(reply.ignored, ", "):gsub("%c", " ")
  if ignored ~= "" then io.stderr:write("hippo: these fields were not stored: ", ignored, "\n") end
  local embeddings, embedded = target.memory and target.memory.embeddings, 0
  if not embeddings then return 0 end
  local _ <close> = show_progress("embedding", function() return embedded end)
  local done, problem = embeddings:catch_up(target.memory, math.huge, function(count) embedded = count end)
  if not done then io.stderr:write(("hippo: the records are not yet embedded: %s\n"):format(problem)) end
  return 0
end

function verbs.export(target, args)
  local reply, err = call_with_progress(target, "exporting", "export")
  if not reply then return nil, err end
  if not args.output then
    write(reply.text)
    return 0
  end
  local written, failure = fs.write_private(args.output, reply.text)
  return written and 0, failure
end

---@param result table
---@return string
local function describe(result)
  if result.kind == "turn" then
    return ("[%s] %s%s"):format(result.id, result.speaker and result.speaker .. ": " or "", result.text)
  end
  local parts = { result.description ~= "" and result.description or nil }
  for _, attribute in ipairs(json.keys(result.facts)) do
    parts[#parts + 1] = ("%s = %s"):format(attribute, result.facts[attribute])
  end
  return result.label .. (parts[1] and ": " or "") .. table.concat(parts, "; ")
end

function verbs.think(target, args)
  local limit, warned = math.tointeger(tonumber(args.limit)), false
  if not limit or limit < 0 then return nil, ("--limit: expected a whole number, got %q"):format(args.limit) end
  local lines <close> = require("hippodb_agent.hosts.cli.lines").open()
  for query in lines.read, lines do
    local reply, err = target.call("recall", { query = query, limit = limit, asOf = args.as_of })
    if not reply then return nil, err end
    if reply.warning and not warned then warned = io.stderr:write("hippo: ", reply.warning, "\n") ~= nil end
    if args.json then
      write(json.encode(reply), "\n")
    else
      for _, result in ipairs(reply.results) do
        say(("%.2f  %s"):format(result.score, describe(result)))
      end
      if not reply.results[1] then say("Nothing is remembered about that.") end
      if reply.asOf then say(reply.asOf.caveat) end
      say("")
    end
  end
  return 0
end

function verbs.report(target, args)
  local reports = require("hippodb_agent.features.memory.report")
  local _ <close> = show_progress("reading")
  local report, err = reports.gather(target.name, target.call)
  if not report then return nil, err end
  if args.json then
    write(json.encode(report), "\n")
    return 0
  end
  for _, line in ipairs(reports.lines(report)) do
    say(line)
  end
  return 0
end

function verbs.erase(target, args)
  if (args.attribute or args.value) and not args.label then return nil, "--attribute and --value need --label" end
  local subject = { label = args.label, attribute = args.attribute, value = args.value, text = args.text, id = args.id }
  local what = next(subject) and json.encode(subject) .. " from " or "everything in "
  if not (args.yes or args.preview) then
    io.stderr:write(("Erase %s%s? This cannot be undone. [y/N] "):format(what, target.name))
    local answer = (io.read() or ""):lower():match("%S*")
    if answer ~= "y" and answer ~= "yes" then return nil, "nothing was erased; --yes erases without asking" end
  end
  local _ <close> = show_progress("erasing")
  local reply, err = target.erase(subject, args.preview)
  if not reply then return nil, err end
  local counts = {}
  for _, kind in ipairs(type(reply.erased) == "table" and json.keys(reply.erased) or {}) do
    counts[#counts + 1] = ("%s %s"):format(kind, reply.erased[kind])
  end
  say(
    counts[1] and ("%s: %s."):format(args.preview and "Would erase" or "Erased", table.concat(counts, ", "))
      or ("Erased everything in %s."):format(target.name)
  )
  if reply.kept then say("Kept, since others also wrote to them: " .. table.concat(reply.kept, ", ")) end
  return 0
end

function verbs.reindex(target)
  local _ <close> = show_progress("embedding")
  local reply, err = target.call("semantic_index")
  if not reply then return nil, err end
  say(reply.embedded and ("Embedded %d records."):format(reply.embedded) or "Done.")
  return 0
end

function verbs.serve(target, args)
  return require("hippodb_agent.hosts.memory_server.command").run(target.memory, args, target.settings.hippodb_api_key)
end

---@param path string
---@return boolean
local function is_agent(path) return path:find("%.lua$") ~= nil or (fs.stat(path) or {}).type == "directory" end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  if args.paths then
    local at = args.paths[2] and is_agent(args.paths[1]) and 2 or 1
    args.file, args.agent = args.paths[at], args.paths[3 - at]
  end
  local target, err = (args.agent and open_agent or open_store)(args)
  if not target then return nil, err end
  local _ <close> = setmetatable({}, { __close = target.close })
  return verbs[args.verb](target, args)
end

return M

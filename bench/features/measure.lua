-- See `run`. At size 1 a user has a conversation of 100 turns, 100 short ones and 100 schedules, and the agent has 100
-- documents of 5 KB. An attached text has 200 KB, and a picture 350 KB.
-- Each cell is the longest step and all steps together, in ms of CPU on the loop's thread.
-- A command's figures include its start, and the first request of a kind includes loading its code.
local crypto = require("hippodb_agent.core.crypto")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")

local json = hippo.json
local HIPPO, SCRATCH, SIZES, INTERFACES, PATTERN = table.unpack(arg)
local METER, KEY, PATIENCE_MS, SETTLE_MS = SCRATCH .. "/meter", "operator-key-0123456789", 120000, 30

math.randomseed(1)
local function prose(bytes)
  local words, length = {}, 0
  while length < bytes do
    local word = ("%x")
      :format(math.floor(50000 ^ math.random()))
      :gsub("%d", function(d) return ("ruminolest"):sub(d + 1, d + 1) end)
    words[#words + 1], length =
      word .. (#words % 12 == 11 and (#words % 60 == 59 and ".\n\n" or ". ") or " "), length + #word + 1
  end
  return table.concat(words)
end

local model = assert(http.listen({
  host = "127.0.0.1",
  port = 0,
  max_body_bytes = 64 << 20,
  handler = function(request, response)
    local choice = { index = 0, finish_reason = "stop" }
    local is_streamed = request.body:find('"stream":true', 1, true)
    choice[is_streamed and "delta" or "message"] = { role = "assistant", content = prose(300) }
    if not is_streamed then return response:json(200, { choices = { choice } }) end
    local body = ("data: %s\n\ndata: [DONE]\n\n"):format(json.encode({ choices = { choice } }))
    response:send(200, body, { ["content-type"] = "text/event-stream" })
  end,
}))

local function prepare(size)
  local folder = ("%s/size-%d"):format(SCRATCH, size)
  local function write(name, bytes) assert(fs.write_private(folder .. "/" .. name, bytes)) end
  write("agent.lua", 'return hippo.agent({ name = "desk", knowledge = { docs = { path = "docs" } } })')
  local settings = "MODEL=openai/gpt-4o-mini\nLLM_API_KEY=mock\nLLM_BASE_URL=%s/v1\nSERVE_OPERATOR_KEYS=%s\n"
  write(".env", settings:format(model.url, KEY))
  write("report.txt", prose(200000 * size))
  write("photo.png", "\137PNG\r\n\26\n" .. crypto.random(256):rep(1400 * size))
  for i = 1, 100 * size do
    write(("docs/%d.md"):format(i), "# " .. prose(5000))
  end
  local agent <close> = hippo.open(folder)
  for i = 1, 100 * size do
    for _, conversation in ipairs({ "long", "c" .. i }) do
      local text = prose(150) .. (i == 50 and " quetzal" or i % 10 == 0 and (" p%d@example.org"):format(i) or "")
      assert(agent:chat(text, { user = "ann", conversation = conversation }).status == "completed")
    end
    assert(agent:schedule({ text = prose(60), user = "ann", conversation = "c1", after_s = 86400 + i }))
  end
  assert(agent:request("knowledge_status", { wait = true }))
  return folder
end

-- Each has a request, and perhaps a route and a command, in which AGENT is the agent's folder.
local function jobs_for(size, folder)
  local last, question = 100 * size, prose(60):gsub("\n", "")
  local function job(name, method, args, route, command)
    args.user = method ~= "knowledge_search" and "ann" or nil
    return { name = name, method = method, args = args, route = route, command = command }
  end
  local function chat(name, conversation, file)
    local path = file and folder .. "/" .. file
    local attached = path and { { name = file, data = crypto.base64(assert(files.read(path))) } }
    local args = { text = question, conversation = conversation, files = path and { { path = path } } }
    local route = { "POST", ("conversations/%s/messages"):format(conversation), { text = question, files = attached } }
    local command = ("chat AGENT --user ann -m hello --conversation %s %s"):format(
      conversation,
      path and "--file " .. path or ""
    )
    return job(name, "chat", args, route, command)
  end
  local function post(action, body) return { "POST", "conversations/long/" .. action, body } end
  local tracing = "trace AGENT --user ann --conversation long --json --turn "
  return {
    chat("first turn", "first"),
    chat("open a long conversation", "long"),
    chat("turn in it", "long"),
    job(
      "its history",
      "history",
      { conversation = "long", turns = last },
      { "GET", "conversations/long?turns=" .. last }
    ),
    job("its turns", "turns", { conversation = "long", from = 1 }, { "GET", "conversations/long/turns?from=1" }),
    job(
      "trace",
      "trace",
      { conversation = "long", turn = last },
      { "GET", "conversations/long/trace?turn=" .. last },
      tracing .. last
    ),
    job("list conversations", "conversations", { limit = last }, { "GET", "conversations?limit=" .. last }),
    job("search conversations", "conversations", { query = "quetzal" }, { "GET", "conversations?query=quetzal" }),
    job("export memory", "memory_export", {}, { "GET", "memory" }, "memory export AGENT --user ann"),
    job("search documents", "knowledge_search", { query = question }, nil, "knowledge AGENT --json"),
    chat("attach text", "text", "report.txt"),
    chat("turn after it", "text"),
    chat("attach a picture", "picture", "photo.png"),
    chat("turn after that", "picture"),
    job(
      "set a schedule",
      "schedule",
      { text = "Ping", cron = "0 9 29 2 *" },
      { "POST", "schedules", { text = "Ping", cron = "0 9 29 2 *" } }
    ),
    job("list schedules", "schedules", { limit = last }, { "GET", "schedules?limit=" .. last }),
    { name = "back up", command = "backup AGENT AGENT/backup" },
    job(
      "fork",
      "fork",
      { conversation = "long", turn = last, to = "copy" },
      post("fork", { turn = last, to = "copy" })
    ),
    job(
      "rewind a tenth",
      "rewind",
      { conversation = "long", turn = last * 9 // 10 },
      post("rewind", { turn = last * 9 // 10 })
    ),
    job(
      "erase a text",
      "erase",
      { text = "quetzal" },
      { "DELETE", "memory?text=quetzal" },
      "memory erase AGENT --user ann --text quetzal --yes"
    ),
    job("delete a conversation", "delete", { conversation = "long" }, { "DELETE", "conversations/long" }),
    job("erase the user", "erase", { all = true }, { "DELETE", "memory?all=true" }),
  },
    question
end

local function metered(...) return { "env", "HIPPO_METER=" .. METER, "LD_PRELOAD=" .. SCRATCH .. "/meter.so", ... } end

local function start(...)
  local process = assert(hippo.exec(metered(...), { stream = true }))
  return process, process:read_line(PATIENCE_MS) or error(process:stderr())
end

local function by_lines(process)
  return function(job)
    if not job.method then return false end
    process:write(("%s %s\n"):format(job.method, json.encode(job.args)))
    local answer = process:read_line(PATIENCE_MS)
    return answer == "ok" or error(("%s: %s %s"):format(job.name, answer, process:stderr()))
  end,
    process
end

-- Each gives a function that does a job, or says false if it has no way to, and the process to close.
local OPEN = {}

function OPEN.lua(folder) return by_lines((start(HIPPO, "lua", "bench/features/host.lua", folder))) end

function OPEN.c(folder) return by_lines((start(SCRATCH .. "/host", folder))) end

function OPEN.http(folder)
  local process, line = start(HIPPO, "serve", folder, "--listen", "0")
  return function(job)
    if not job.route then return false end
    local response = assert(hippo.http({
      method = job.route[1],
      url = ("%s/api/agents/desk/%s%suser=ann"):format(
        line:match("http://[%d.:]+"),
        job.route[2],
        job.route[2]:find("?", 1, true) and "&" or "?"
      ),
      json = job.route[3],
      headers = { authorization = "Bearer " .. KEY },
      timeout_ms = PATIENCE_MS,
    }))
    return response.status < 300 or error(job.name .. ": " .. response.body)
  end,
    process
end

function OPEN.cli(folder, question)
  return function(job)
    if not job.command then return false end
    local command = ("exec %s %s >/dev/null"):format(HIPPO, job.command:gsub("AGENT", folder))
    local result = hippo.exec(metered("sh", "-c", command), { stdin = question .. "\n", timeout_ms = PATIENCE_MS })
    return result.ok or error(job.name .. ": " .. result.stderr)
  end
end

local function take_figures()
  hippo.sleep(SETTLE_MS)
  local file <close> = assert(io.open(METER, "r+b"))
  local worst_ms, total_ms = string.unpack("dd", file:read(16))
  file:seek("set")
  file:write(string.pack("dd", 0, 0))
  return worst_ms, total_ms
end

assert(fs.write_private(METER, string.pack("dd", 0, 0)))
for size in SIZES:gmatch("%d+") do
  local folder = prepare(tonumber(size))
  local jobs, question = jobs_for(tonumber(size), folder)
  local heading = ("%-28s"):format("size " .. size)
  for interface in INTERFACES:gmatch("%a+") do
    local copy = folder .. "-" .. interface
    assert(hippo.exec({ "cp", "-a", folder, copy }).ok)
    local run, _ <close> = OPEN[interface](copy, question)
    hippo.sleep(500) -- its start is not measured
    take_figures()
    heading = heading .. ("%16s"):format(interface)
    for index, job in ipairs(jobs) do
      local ran = (index == 1 or job.name:find(PATTERN)) and run(job)
      job.row = (job.row or "") .. (ran and ("%8.1f /%6.0f"):format(take_figures()) or (" "):rep(16))
    end
  end
  print(heading)
  for _, job in ipairs(jobs) do
    if job.row:find("%S") then print(("%-28s%s"):format(job.name, job.row)) end
  end
end

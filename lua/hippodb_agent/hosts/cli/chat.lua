---hippo chat: a terminal session, one turn with -m, or a turn a line from a pipe.
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")
local json = require("hippodb_agent.core.json")
local slash = require("hippodb_agent.hosts.cli.slash")
local terminal = require("hippodb_agent.core.terminal")
local text = require("hippodb_agent.core.text")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:option("-m --message", "Send this one message, and exit."):argname("<text>")
  parser:option("--user", "Whose memory and conversations to use.")
  parser:option("--conversation", 'The conversation to carry on; "default" if not given.')
  parser:option("--model", "provider/model, in place of MODEL.")
  parser:option("--effort", "How hard the model reasons."):choices({ "low", "medium", "high", "off" })
  parser:option("--file", "Attach a document or a picture to the first message."):argname("<path>"):count("*")
  parser:option("--image", "Attach a picture to the first message."):argname("<file>"):count("*")
  parser:flag("--json", "Write each event as a line of JSON.")
  parser:flag("--no-watch", "Do not reload the agent when its files change.")
  parser:epilog(
    "At a terminal a paste is one message, and Markdown is rendered unless NO_COLOR is set. In a session:\n"
      .. slash.help()
      .. "\nCtrl-C stops the turn. The exit code is 0 only if every turn completed."
  )
end

---Reads the files at once, so that a wrong name is told before the session begins.
---@param args table
---@return table[]?
local function read_files(args)
  local media_types, files = require("hippodb_agent.lib.media_types"), {}
  for _, path in ipairs(args.image) do
    if not media_types.PICTURES[media_types.of(path)] then
      error(path .. ": expected a .png, .jpg, .gif or .webp file", 0)
    end
    files[#files + 1] = { path = path }
  end
  for _, path in ipairs(args.file) do
    files[#files + 1] = { path = path }
  end
  return files[1] and require("hippodb_agent.lib.attached").inline(files)
end

---Events as JSON Lines, on a standard output that no tool's `print` can reach.
---@return hippo.Display
local function json_display()
  local out = terminal.take_stdout()
  return {
    on_event = function(event)
      assert(out:write(json.encode(event), "\n"))
      assert(out:flush())
    end,
    finish = function(turn)
      if turn.status == "failed" then io.stderr:write("hippo: ", display.printable(turn.error.message), "\n") end
    end,
  }
end

---@class hippo.Session
---@field args table
---@field agent hippo.Agent
---@field where hippo.Where
---@field json? hippo.Display
---@field files? table[]
---@field lines? hippo.Lines
---@field interactive boolean
---@field all_completed boolean
---@field interrupts integer how often Ctrl-C was pressed in this turn
---@field leaving? boolean

---Asks at the terminal about each call that waits, or says how to decide it later.
---@param session hippo.Session
---@param turn hippo.TurnResult
---@param view hippo.Display
---@return hippo.TurnResult
local function settle_approvals(session, turn, view)
  while turn.status == "waiting" do
    local approval = turn.approvals[1]
    if not approval then -- the next line that is typed answers a question
      display.note("%s", require("hippodb_agent.hosts.views").prompt(turn.waiting[1]))
      return turn
    end
    display.note("%s wants to run with %s\n%s", approval.tool, json.encode(approval.args), approval.reason)
    local answer = session.interactive and session.lines:read("Approve? [y/N] ")
    if not answer then
      display.note("It waits as %s; decide with `hippo approvals %s`.", approval.id, session.args.agent)
      return turn
    end
    answer = text.trim(answer):lower()
    local decision = { approve = answer == "y" or answer == "yes", by = os.getenv("USER"), on_event = view.on_event }
    local resumed, err = session.agent:decide(approval.id, decision)
    if not resumed then
      display.note("%s", err)
      return turn
    end
    turn = resumed
    view.finish(turn)
  end
  return turn
end

---@param session hippo.Session
---@param message string
local function take_turn(session, message)
  local view = session.json or display.new()
  session.interrupts = 0
  local turn = session.agent:chat(message, {
    user = session.where.user,
    conversation = session.where.conversation,
    reasoning_effort = session.args.effort,
    files = session.files,
    on_event = view.on_event,
  })
  session.files = nil
  view.finish(turn)
  turn = settle_approvals(session, turn, view)
  session.all_completed = session.all_completed and turn.status == "completed"
end

---Ctrl-C stops the turn, and a second one cancels it. At the prompt, or from a pipe, it also leaves.
---@param session hippo.Session
local function handle_signals(session)
  local signals <close> = terminal.signals("INT", "TERM")
  while true do
    local name = signals:wait()
    session.interrupts = session.interrupts + 1
    local was_running = (session.interrupts > 1 and session.agent.cancel or session.agent.stop)(
      session.agent,
      session.where
    )
    if name ~= "INT" or not was_running or not session.interactive then
      session.leaving = true
      session.all_completed = session.all_completed and session.interactive
      if session.lines then session.lines:close() end
    end
  end
end

---@param session hippo.Session
local function converse(session)
  local lines <close> = require("hippodb_agent.hosts.cli.lines").open(session.interactive)
  session.lines = lines
  while not session.leaving do
    local line = lines:read("❯ ")
    if not line then
      if session.interactive then io.stdout:write("\n") end
      return
    end
    local command = text.trim(line):lower()
    if command ~= "" and not slash.run(session, command) then
      take_turn(session, line)
      if session.interactive then io.stdout:write("\n") end
    end
  end
end

---@param event hippo.Event
local function note_event(event)
  display.indexing(event)
  local is_unasked = event.schedule or event.cause == "sign_in" or event.cause == "expiry"
  if event.type == "turn_finished" and is_unasked and not event.user then
    display.note("[%s] %s", event.cause:gsub("_", "-"), event.error and event.error.message or event.text)
  end
  if event.type ~= "reload" then return end
  display.note("%s", event.ok and "Reloaded." or "Not reloaded: " .. event.error)
end

---Talks with an agent that is open, until the user leaves.
---@param agent hippo.Agent
---@param args table as the command's
---@param files table[]?
---@param as_json hippo.Display?
---@return integer? exit_code, any err
function M.session(agent, args, files, as_json)
  local about = assert(agent:request("describe", { brief = true }))
  if about.model_error then return nil, about.model_error end
  ---@type hippo.Session
  local session = {
    args = args,
    agent = agent,
    where = { user = args.user, conversation = args.conversation },
    json = as_json,
    files = files,
    interactive = not args.message and not args.json and terminal.is_tty("stdin") and terminal.is_tty("stdout"),
    all_completed = true,
    interrupts = 0,
  }
  for _, warning in ipairs(about.warnings) do
    display.note("warning: %s", warning)
  end
  if session.interactive then
    display.note("%s, on %s. /help lists the commands, and /exit leaves.", about.display_name, about.model)
  elseif about.model_was_chosen then
    display.note("MODEL is not set, so this is %s.", about.model)
  end
  local _ <close> = hippo.spawn(handle_signals, session)
  if args.message then
    take_turn(session, args.message)
  else
    converse(session)
  end
  return session.all_completed and 0 or 1
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  local files, as_json = read_files(args), args.json and json_display() or nil
  local agent <close> = hippo.open(args.agent, {
    settings = { model = args.model, run_schedules = not args.message and nil },
    watch = not args.message and not args.no_watch,
    on_event = as_json and as_json.on_event or note_event,
  })
  return M.session(agent, args, files, as_json)
end

return M

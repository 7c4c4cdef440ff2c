---Shows a turn to a person: the reply on standard output as it streams, and progress on standard error.
local json = require("hippodb_agent.core.json")
local terminal = require("hippodb_agent.core.terminal")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local M = {}

-- What was streamed is kept to tell whether the final reply differs from it, but not that of a runaway.
local MAX_SHOWN_BYTES = 1 << 20

local ENDINGS = {
  stopped = "Stopped.",
  cancelled = "Cancelled.",
  max_rounds = "The turn reached MAX_ROUNDS.",
  over_budget = "The turn went over its budget.",
}

---Text from a model or a tool must not be able to drive the terminal.
---@param value string
---@return string
function M.printable(value) return (value:gsub("[%z\1-\8\11-\31\127]", ""):gsub("\194[\128-\159]", "")) end

---@param stream "stdout"|"stderr"
local function is_styled(stream)
  return terminal.is_tty(stream) and (os.getenv("NO_COLOR") or "") == "" and os.getenv("TERM") ~= "dumb"
end

---Writes a line of our own, apart from the reply.
---@param format string
function M.note(format, ...)
  local line = M.printable(format:format(...))
  io.stderr:write(is_styled("stderr") and "\27[2m" .. line .. "\27[0m\n" or line .. "\n")
end

---Tells how far indexing has come. At a terminal each line replaces the last.
---@param event hippo.Event
function M.indexing(event)
  if event.type ~= "indexing" or not terminal.is_tty("stderr") then return end
  local state = event.embedded and ("%d passages embedded"):format(event.embedded)
    or ("%d of %d files"):format(event.done, event.total)
  io.stderr:write("\27[KIndexing: ", state, "\r")
end

---@param event hippo.Event
---@return string
local function describe_call(event)
  local parts = {}
  for i, name in ipairs(json.keys(event.input)) do
    parts[i] = ("%s=%s"):format(name, (event.input[name]:gsub("%s+", " ")))
  end
  local all = table.concat(parts, ", ")
  return ("%s(%s)"):format(event.tool, #all > 100 and text.cut(all, 100) .. "..." or all)
end

---@class hippo.Display
---@field on_event fun(event: hippo.Event)
---@field finish fun(turn: hippo.TurnResult) shows what the stream did not, and how the turn ended

---One display serves one turn, through its approvals.
---@return hippo.Display
function M.new()
  local started_ms, is_tty = time.monotonic_ms(), terminal.is_tty("stdout")
  local shown, shown_bytes, round, mid_line, thinking = {}, 0, nil, false, nil

  local function put(piece)
    assert(io.stdout:write(piece))
    io.stdout:flush()
    mid_line = piece:sub(-1) ~= "\n"
  end
  local markdown = is_styled("stdout") and require("hippodb_agent.hosts.cli.markdown").stream(put)
  local function write(piece) (markdown and markdown.add or put)(is_tty and M.printable(piece) or piece) end
  local function end_line()
    if markdown then markdown.flush() end
    if mid_line then put("\n") end
  end
  local function progress(format, ...)
    end_line()
    M.note("%5.1fs " .. format, (time.monotonic_ms() - started_ms) / 1000, ...)
  end

  local function on_event(event)
    local kind = event.type
    if kind == "text_delta" then
      if round and round ~= event.round and not is_tty then
        end_line()
        write("\n")
      end
      round, shown_bytes = event.round, shown_bytes + #event.delta
      if shown_bytes <= MAX_SHOWN_BYTES then shown[#shown + 1] = event.delta end
      write(event.delta)
    elseif kind == "thinking_delta" and thinking ~= event.round then
      thinking = event.round
      progress("thinking")
    elseif kind == "stream_reset" then
      progress("the answer above was withdrawn")
    elseif kind == "model_fallback" then
      progress("%s failed (%s); trying %s", event.from, event.code, event.to)
    elseif kind == "warning" then
      progress("warning: %s", event.message)
    elseif kind == "tool_start" then
      progress("%s", describe_call(event))
    elseif kind == "tool_progress" and event.message then
      progress("%s: %s", event.tool, event.message)
    elseif kind == "tool_result" and event.is_error then
      progress("%s failed: %s", event.tool, event.error or "see its result")
    end
  end

  local function finish(turn)
    end_line()
    local reply = turn.text:gsub("%s+", "")
    if
      reply ~= ""
      and shown_bytes <= MAX_SHOWN_BYTES
      and not table.concat(shown):gsub("%s+", ""):find(reply, 1, true)
    then
      write(turn.text .. "\n")
      end_line()
      shown = { turn.text }
    end
    local citations = require("hippodb_agent.hosts.views").citations(turn)
    if citations then M.note("%s", citations) end
    if turn.status == "failed" then
      io.stderr:write("hippo: ", M.printable(turn.error.message), "\n")
    elseif ENDINGS[turn.status] then
      M.note("%s", turn.error and turn.error.message or ENDINGS[turn.status])
    end
  end

  return { on_event = on_event, finish = finish }
end

return M

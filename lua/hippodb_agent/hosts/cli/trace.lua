---hippo trace: shows what each round of a turn was sent, and what came back.
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")
local text = require("hippodb_agent.core.text")

local M = {}

local SHOWN_BYTES = 2000

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:option("--user", "Whose conversation. By default the local user's.")
  parser:option("--conversation", "Which conversation.", "default")
  parser
    :option("--turn", "Which turn. By default the last.")
    :argname("<n>")
    :convert(function(word) return math.tointeger(tonumber(word) or 0.5) end)
  parser:flag("--json", "Write a line of JSON for each round, with the whole request.")
end

---@param round hippo.TracedRound
---@return string
local function heading(round)
  local parts, usage = { ("Turn %d, round %d"):format(round.turn_id, round.round) }, round.usage
  parts[#parts + 1] = round.at
  parts[#parts + 1] = round.model
  parts[#parts + 1] = round.ms and ("%d ms"):format(round.ms)
  parts[#parts + 1] = round.retries and ("retries: %d"):format(round.retries)
  parts[#parts + 1] = usage and ("%d tokens in (%d cached), %d out"):format(usage.input, usage.cached, usage.output)
  parts[#parts + 1] = round.cost and ("$%.6f"):format(round.cost) or usage and "cost unknown"
  return table.concat(parts, " | ")
end

---@param rounds hippo.TracedRound[]
---@return string
function M.describe(rounds)
  local lines, tools = {}, nil
  local function add(label, value)
    if not value or value == "" then return end
    if #value > SHOWN_BYTES then value = ("%s... (%d bytes)"):format(text.cut(value, SHOWN_BYTES), #value) end
    lines[#lines + 1] = ("  %-9s%s"):format(label, (text.trim(value):gsub("\n([^\n])", "\n           %1")))
  end
  for _, round in ipairs(rounds) do
    local reply, names = round.reply, table.concat(round.tools or {}, ", ")
    lines[#lines + 1] = (lines[1] and "\n" or "") .. heading(round)
    local size = ("%d bytes"):format(#hippo.json.encode(round.request))
    add("request", round.missing and ("cannot be shown (%s)"):format(round.missing) or size)
    add("history", round.compacted and "compacted before this round" or nil)
    add("system", round.system)
    add("tools", names ~= tools and names or nil)
    add("added", round.added)
    add("masked", round.masks and hippo.json.encode(round.masks))
    add("user", round.message)
    tools = names
    if reply == hippo.json.null then
      add("reply", round.error and "none: " .. round.error or "still awaited")
    else
      add("thinking", reply.thinking)
      add("reply", reply.text)
      for _, call in ipairs(reply.calls) do
        add(
          "call",
          ("%s %s%s"):format(call.name, hippo.json.encode(call.args), call.ms and (" (%d ms)"):format(call.ms) or "")
        )
        add(call.is_error and "error" or "result", call.result or "none yet")
      end
    end
  end
  return lines[1] and display.printable(table.concat(lines, "\n")) or "The model was not asked in that turn."
end

---Names the user's latest conversations, for someone who asked for one that is not there.
---@param agent hippo.Agent
---@param user string?
---@return string
local function hint(agent, user)
  local listed, names = agent:request("conversations", { user = user, limit = 5 }), {}
  for index, found in ipairs(listed or {}) do
    names[index] = hippo.json.encode(found.conversation)
  end
  if names[1] then return "--conversation can name one of the latest: " .. table.concat(names, ", ") end
  return user and "this user has no conversations" or "for a named user's conversation, give --user"
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  local agent <close> = hippo.open(args.agent, { run_schedules = false })
  local rounds, err = agent:request("trace", { user = args.user, conversation = args.conversation, turn = args.turn })
  if err and err.code == "not_found" and not args.turn then
    return nil, ("%s; %s"):format(err.message, hint(agent, args.user))
  end
  if not rounds then return nil, err end
  if not args.json then return print(M.describe(rounds)) end
  for _, round in ipairs(rounds) do
    print(hippo.json.encode(round))
  end
end

return M

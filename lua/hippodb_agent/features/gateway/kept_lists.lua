---Summarised lists: they are kept in their conversation's slots, where the tool `result_query` reaches them.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")

local M = {}

local KEPT, MAX_BYTES = 8, 16 << 20

local LARGE_BYTES, LARGE_PAGES, STEP_EVERY = 1 << 20, 16, 2048

---Lua collects garbage in proportion to each allocation, so growing one long list can run a whole collection at once.
---While work on a large list lasts, the collector is stepped from that work instead.
---@param runtime hippo.Runtime
---@param is_large boolean
---@return fun() pace, table? closable
local function pacer(runtime, is_large)
  local pace, state, count = slices.pacer(), runtime:state(M), 0
  if not is_large then return pace end
  state.jobs = (state.jobs or 0) + 1
  collectgarbage("stop")
  local function pace_and_collect()
    count = count + 1
    if count % STEP_EVERY == 0 then collectgarbage("step", 0) end
    pace()
  end
  return pace_and_collect,
    require("hippodb_agent.lib.defer")(function()
      state.jobs = state.jobs - 1
      if state.jobs == 0 then collectgarbage("restart") end
    end)
end

---The slot `results.rN` of a kept list. Its rows are in `results.rN.1` and so on. In 0.1.0 it held them itself.
---@class hippo.KeptList
---@field pages integer
---@field hashed string[] the names of the fields that hold hashes

---@param call hippo.Call
---@param threshold integer
---@param findings? hippo.MaskFinding[]
---@return table[] summarized for the audit
function M.summarize(call, threshold, findings)
  local conversation, kept, hashed = call.turn.conversation, 0, json.array()
  local pace, _ <close> = pacer(call.turn.runtime, #call.text > LARGE_BYTES)
  for _, finding in ipairs(findings or hashed) do
    if finding.strategy == "hash" then hashed[#hashed + 1] = finding.path:match("([^.[%]]*)[][]*$") end
  end
  local function keep(pages, bytes)
    if kept == KEPT or bytes > MAX_BYTES then return nil end
    local number = (conversation:get("results") or 0) + 1
    conversation:set("results", number)
    conversation:set("results.r" .. number - KEPT, nil)
    for _, slot in ipairs(conversation:slots(("results.r%d."):format(number - KEPT))) do
      conversation:set(slot, nil)
    end
    conversation:set("results.r" .. number, { pages = #pages, hashed = hashed })
    for i, page in ipairs(pages) do
      conversation:set(("results.r%d.%d"):format(number, i), page)
      pace()
    end
    kept = kept + 1
    return "r" .. number
  end
  local sample_size = call.turn.settings.gateway_sample_size
  local options = { threshold = threshold, sample_size = sample_size, keep = keep, pace = pace }
  options.is_one_page = call.is_one_page
  local text, summarized = require("hippodb_agent.features.gateway.summary").apply(call.text, options)
  call.text = text
  return summarized
end

---@param conversation hippo.Conversation
---@param handle string
---@param pace fun()
---@return any[]? rows nil if the list, or a part of it, is gone
---@return string[] hashed
local function rows_of(conversation, handle, pace)
  local kept = handle:find("^r%d+$") and conversation:get("results." .. handle) ---@type hippo.KeptList|string|nil
  if not kept then return nil, {} end
  if type(kept) == "string" then return require("hippodb_agent.features.gateway.large_json").decode(kept, pace), {} end
  local rows = {}
  for i = 1, kept.pages do
    local page = conversation:get(("results.%s.%d"):format(handle, i))
    if not page then return nil, {} end
    page = json.decode(page)
    table.move(page, 1, #page, #rows + 1, rows)
    pace()
  end
  return rows, kept.hashed
end

---@param args table
---@param call hippo.Call
function M.query(args, call)
  local pages = call.turn.conversation:slots(("results.%s."):format(args.result))
  local pace, _ <close> = pacer(call.turn.runtime, #pages > LARGE_PAGES)
  local rows, hashed = rows_of(call.turn.conversation, args.result, pace)
  if not rows then
    return nil,
      errors.new("not_found", ("No list is kept as %q. Call the tool that gave it again."):format(args.result))
  end
  args.offset, args.limit = math.tointeger(args.offset), math.tointeger(args.limit)
  return require("hippodb_agent.features.gateway.query").run(rows, args, hashed, pace)
end

return M

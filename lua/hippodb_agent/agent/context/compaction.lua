---Makes a history smaller in one large step, so that many requests can then extend it. Old results give way first, to
---notes by which they can be fetched again. If that is not enough, the oldest turns become a summary.
local tables = require("hippodb_agent.lib.tables")
local view = require("hippodb_agent.agent.context.view")

local M = {}

---A routine compaction keeps the results of the last WHOLE_TURNS, and does not summarise the last KEPT_TURNS.
local WHOLE_TURNS, KEPT_TURNS = 2, 8
local MAX_KEPT_TURNS, MAX_KEPT_BYTES = 100, 4 << 20
local MIN_RESULT_TOKENS = 80

---@class hippo.CompactionPlan
---@field state hippo.Compacted the next one, still with the old summary
---@field dropped integer how many of the first turns become the summary
---@field budget integer in tokens

---@param conversation hippo.Conversation
---@param head hippo.Head
---@param state hippo.Compacted?
---@return integer total, integer[] by_turn
local function measure(conversation, head, state)
  local total, sizes = 0, {}
  for i, stored in ipairs(conversation.turns) do
    sizes[i] = view.of_turn(stored, head, state, i == 1).tokens
    total = total + sizes[i]
  end
  return total, sizes
end

---A copy of `state` in which the tool results up to a message are cleared. The mark only moves forward, so a cleared
---result never comes back.
---@param state hippo.Compacted?
---@param stored hippo.StoredTurn?
---@param index? integer by default the turn's last
---@return hippo.Compacted
local function clearing(state, stored, index)
  local old, place = state and state.cleared, stored and { stored.id, index or #stored.messages }
  local is_further = place and (not old or place[1] > old[1] or place[1] == old[1] and place[2] > old[2])
  return tables.with(state or {}, { cleared = is_further and place or nil })
end

---@param sizes integer[]
---@param total integer
---@param target integer
---@param most integer
---@return integer dropped, integer left
local function drop_oldest(sizes, total, target, most)
  local dropped = 0
  while total > target and dropped < most do
    dropped = dropped + 1
    total = total - sizes[dropped]
  end
  return dropped, total
end

---Plans the compaction between two turns, whose purpose is a lower bill. It spares the latest turns whatever their
---size, and is skipped unless it would free a third of the history.
---@param conversation hippo.Conversation
---@param head hippo.Head
---@param bound integer
---@param is_long boolean there are too many turns, or too many stored bytes
---@return hippo.CompactionPlan?
function M.routine(conversation, head, bound, is_long)
  local turns, before = conversation.turns, measure(conversation, head, conversation.compacted)
  local state = clearing(conversation.compacted, turns[#turns - WHOLE_TURNS])
  state.plain = turns[#turns].id
  local total, sizes = measure(conversation, head, state)
  local dropped = 0
  if total > bound // 2 then
    dropped, total = drop_oldest(sizes, total, bound // 6, #turns - KEPT_TURNS)
  end
  if is_long then
    local first, bytes = #turns, turns[#turns].bytes
    while first > 1 and #turns - first < MAX_KEPT_TURNS and bytes + turns[first - 1].bytes <= MAX_KEPT_BYTES do
      first, bytes = first - 1, bytes + turns[first - 1].bytes
    end
    dropped = math.max(dropped, first - 1)
  end
  if total > before * 2 // 3 and not (is_long and dropped > 0) then return nil end
  return { state = state, dropped = dropped, budget = bound }
end

---Clears the running turn's tool results, a round at a time, until the turn takes at most `target`. The last round's
---are kept.
---@param stored hippo.StoredTurn
---@param head hippo.Head
---@param state hippo.Compacted
---@param target integer
---@return hippo.Compacted
local function clear_rounds(stored, head, state, target)
  for index, message in ipairs(stored.messages) do
    if message.role == "assistant" and index > 2 then
      if view.of_turn(stored, head, state, false).tokens <= target then break end
      state = clearing(state, stored, index - 1)
    end
  end
  return state
end

---Plans the compaction of a request that is over `budget`. The last turn is the one that is running.
---@param conversation hippo.Conversation
---@param head hippo.Head
---@param budget integer
---@return hippo.CompactionPlan? plan nil if nothing more can go
function M.forced(conversation, head, budget)
  local turns, before = conversation.turns, measure(conversation, head, conversation.compacted)
  local running, previous = turns[#turns], turns[#turns - 1]
  local state = clearing(conversation.compacted, previous)
  state.plain = previous and previous.id or state.plain
  state = clear_rounds(running, head, state, budget // 3)
  local limit = head.result_tokens
  while limit > MIN_RESULT_TOKENS and view.of_turn(running, head, state, false).tokens > budget * 5 // 8 do
    limit = math.max(MIN_RESULT_TOKENS, math.min(limit, budget) // 2)
    state = tables.with(state, { cut = { running.id, #running.messages, limit } })
  end
  local total, sizes = measure(conversation, head, state)
  local dropped = total > budget * 2 // 3 and drop_oldest(sizes, total, budget // 2, #turns - 1) or 0
  return (dropped > 0 or total < before) and { state = state, dropped = dropped, budget = budget } or nil
end

---Carries a plan out. The turns are dropped even if their summary fails, or the conversation could never go on.
---@param turn hippo.Turn
---@param plan hippo.CompactionPlan
function M.apply(turn, plan)
  local conversation, state, count, is_summarised = turn.conversation, tables.with(plan.state), 0, false
  local dropped = table.move(conversation.turns, 1, plan.dropped, 1, {})
  for _, stored in ipairs(dropped) do
    count = count + #stored.messages
  end
  if dropped[1] then
    is_summarised = require("hippodb_agent.agent.context.summary").write(turn, dropped, state, plan.budget)
    state.through = dropped[#dropped].id
  end
  state.at = conversation.turns[#conversation.turns].id
  conversation:record(state.at, { compacted = state, derived = true })
  conversation:set("summary", nil) -- where format 1 kept it
  conversation:keep()
  turn:log("INFO", "COMPACTED turns=%d summarised=%s", #dropped, is_summarised)
  turn:emit({ type = "history_compacted", messages = count, summarised = is_summarised })
end

return M

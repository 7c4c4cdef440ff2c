---Works out what an erasure takes from one conversation.
---
---A turn goes if it wrote the thing or holds a text that was given. A turn that was shown the thing loses that part of
---its context. From there on the model may have repeated it, so its value is struck out of the conversation's later
---turns, also in other words. Turns without an origin, which 0.1.0 stored, have no links, and go if their content
---holds the value.
local content = require("hippodb_agent.agent.erasure.content")
local json = require("hippodb_agent.core.json")
local phrases = require("hippodb_agent.core.phrases")
local retelling = require("hippodb_agent.agent.erasure.retelling")
local shown = require("hippodb_agent.agent.turn.shown")
local slices = require("hippodb_agent.lib.slices")
local slots = require("hippodb_agent.agent.slots")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local NONE = {}
local SEARCH_REMOVED = "[This result was removed, since some of it has been erased. Search again if you need it.]"

---@class hippo.JudgedTurn
---@field id integer
---@field entries table[] empty once it has gone
---@field origin? string
---@field is_changed? boolean

---@class hippo.Verdict
---@field turns hippo.JudgedTurn[]
---@field slots table<string, string|false> those that change
---@field gone hippo.JudgedTurn[]
---@field echoes string[] the origins of the turns that had a value struck out
---@field parts integer how many parts of context were cut, and turns had a value struck out
---@field is_changed boolean

---@class hippo.Judge: hippo.Verdict
---@field package erasure hippo.Erasure
---@field package loaded hippo.LoadedConversation
---@field package phrases hippo.Phrase[] with this conversation's stand-ins for them
---@field package is_linked boolean? a turn judged so far wrote the thing or was shown it
---@field package has_writer boolean
---@field package pace function
local Judge = {}
Judge.__index = Judge

---@param value any
---@return string folded all of its texts
local function folded_value(value)
  local texts = {}
  content.walk(value, function(text)
    texts[#texts + 1] = text
    return text
  end)
  return phrases.fold(table.concat(texts, " | "))
end

---@param folded string
---@param phrase hippo.Phrase
---@param context? string where to look for what a short value is the value of; by default `folded`
---@return boolean
local function holds(folded, phrase, context)
  if not phrases.holds(folded, phrase.text) then return false end
  context = context or folded
  return not phrase.label or phrases.holds(context, phrase.label) or phrases.holds(context, phrase.attribute or "")
end

---@package
---@param turn hippo.JudgedTurn
---@return string said, string by_user, string names all folded
function Judge:content_of(turn)
  local said, by_user, names = {}, {}, {}
  for _, entry in ipairs(turn.entries) do
    content.visit(entry, function(text, is_name)
      local folded = phrases.fold(text)
      table.insert(is_name and names or said, folded)
      if entry.role == "user" then by_user[#by_user + 1] = folded end
      self.pace()
      return text
    end)
  end
  return table.concat(said, " | "), table.concat(by_user, " | "), table.concat(names, " | ")
end

---Whether a text that no turn said, such as a slot's value, holds what is being erased.
---@package
---@param folded string
---@return boolean
function Judge:is_copy(folded)
  for _, phrase in ipairs(self.phrases) do
    local applies = phrase.given or phrase.unsourced or self.is_linked and phrase.distinct
    if applies and holds(folded, phrase) then return true end
  end
  return false
end

---Whether a part of a turn's context must be cut. A part with no ids, such as a hook's or one from format 1, is judged
---by its text.
---@package
---@param text string
---@param ids? string[]
---@return boolean
function Judge:is_doomed(text, ids)
  if self:shows(ids) then return true end
  local folded, has_ids = self.phrases[1] and phrases.fold(text), ids and ids[1]
  for _, phrase in ipairs(self.phrases) do
    local applies = phrase.given or not has_ids and (phrase.unsourced or not phrase.label)
    if (applies or self.is_linked and phrase.distinct) and holds(folded, phrase) then
      self.is_linked = true
      return true
    end
  end
  return false
end

---@package
---@param ids? string[]
---@return boolean
function Judge:shows(ids)
  for _, id in ipairs(ids or NONE) do
    if self.erasure.ids[id] then
      self.is_linked = true
      return true
    end
  end
  return false
end

---A search of memory quotes whole messages, and its result does not record which line came from where. So the results
---of a turn that read an erased thing go whole. What else they held is still in memory.
---@package
---@param turn hippo.JudgedTurn
---@return integer count
function Judge:cut_searches(turn)
  local has_read, count = false, 0
  for _, entry in ipairs(turn.entries) do
    has_read = self:shows(entry.read) or has_read
  end
  for _, entry in ipairs(has_read and turn.entries or NONE) do
    local tool = entry.role == "tool" and self.erasure.runtime.tools[entry.name]
    if tool and tool.traits.memory and tool.effect == "read" and entry.text ~= SEARCH_REMOVED then
      entry.text, count = SEARCH_REMOVED, count + 1
    end
  end
  return count
end

---Cuts from a turn what was put before it: recall, notes, and the exchanges that its conversation started with.
---@package
---@param turn hippo.JudgedTurn
function Judge:cut_shown(turn)
  local count = self:cut_searches(turn)
  local function is_doomed(text, ids) return self:is_doomed(text, ids) end
  turn.entries = tables.only(turn.entries, function(entry)
    if entry.context then count = count + shown.cut(entry, is_doomed) end
    if entry.note and entry.note.shown then
      local note = { context = entry.note.text, shown = entry.note.shown }
      count = count + shown.cut(note, is_doomed)
      entry.note.text, entry.note.shown = note.context, note.shown
      return note.context ~= nil
    elseif entry.note and is_doomed(entry.note.text or "", entry.note.ids) then
      count = count + 1
      return false
    end
    for at = #(entry.said or NONE) - 1, 1, -2 do
      if is_doomed(entry.said[at] .. " | " .. entry.said[at + 1]) then
        table.move(entry.said, at + 2, #entry.said + 2, at)
        count = count + 1
      end
    end
    return not entry.said or entry.said[1] ~= nil
  end)
  self.parts, turn.is_changed = self.parts + count, turn.is_changed or count > 0
end

---@package
---@param turn hippo.JudgedTurn
---@param keeps_effects? boolean
function Judge:remove(turn, keeps_effects)
  table.insert(self.gone, tables.with(turn))
  local effects = require("hippodb_agent.agent.erasure.effects")
  turn.entries, turn.is_changed =
    keeps_effects and effects.record(self.erasure.runtime, turn.id, turn.entries) or {}, true
end

---Notes that the user's message or the reply gave the value in other words. Memory searches only for the exact value,
---so it must be given that message's id.
---@package
---@param turn hippo.JudgedTurn
---@param is_users boolean
function Judge:note_retold(turn, is_users)
  if not turn.origin then return end
  local id = turn.origin .. (is_users and "" or "/reply")
  self.erasure.retold[id] = true
  self.erasure:add({ ids = { id } })
end

---Strikes out the sentences in which the model gave a value in other words, or the user respelt a number.
---@package
---@param turn hippo.JudgedTurn
---@param by_user string folded
---@return boolean changed
function Judge:strike_retellings(turn, by_user)
  local tests, changed = { assistant = {}, user = {} }, false
  for _, phrase in ipairs(self.erasure.phrases) do
    if not (phrase.given or phrase.label or phrase.shown_only) then
      tests.assistant[#tests.assistant + 1] = retelling.of(phrase.text, by_user)
      tests.user[#tests.user + 1] = retelling.of_number(phrase.text)
    end
  end
  for _, entry in ipairs(turn.entries) do
    local role = entry.role or (entry.texts or entry.replaced) and "assistant"
    local function strike(text, is_name) return is_name and text or retelling.strike(text, tests[role]) end
    local said = { text = entry.text, texts = entry.texts, replaced = entry.replaced }
    if (tests[role] or NONE)[1] and content.visit(said, strike) then
      entry.text, entry.replaced, changed = said.text, said.replaced, true
      self:note_retold(turn, role == "user")
    end
    self.pace()
  end
  return changed
end

---@package
---@param turn hippo.JudgedTurn
---@param is_asker boolean it asked for the erasure, which is no reason for it to go
function Judge:search(turn, is_asker)
  local is_about_it = self.has_writer or is_asker
  local may_repeat, is_searched = is_about_it or self.is_linked, false
  for _, phrase in ipairs(self.phrases) do
    if may_repeat or phrase.given or phrase.unsourced and not turn.origin then is_searched = true end
  end
  if not is_searched then return end
  local said, by_user, names = self:content_of(turn)
  local in_texts, in_names = {}, {}
  for _, phrase in ipairs(self.phrases) do
    local is_named = phrase.distinct and holds(names, phrase)
    if not phrase.shown_only and (is_named or holds(said, phrase)) then
      if phrase.given and not is_asker or phrase.unsourced and not turn.origin then return self:remove(turn) end
      -- A common word that the user brought up is their own, and not a copy of what memory held.
      if is_about_it or may_repeat and (phrase.distinct or not phrases.holds(by_user, phrase.text)) then
        in_texts[#in_texts + 1], in_names[#in_names + 1] = phrase.text, is_named and phrase.text or nil
      end
    end
  end
  for _, entry in ipairs(in_texts[1] and turn.entries or NONE) do
    content.visit(entry, function(text, is_name) return content.strike(text, is_name and in_names or in_texts) end)
    self.pace()
  end
  local is_retold = may_repeat and self:strike_retellings(turn, by_user)
  if not (in_texts[1] or is_retold) then return end
  for _, phrase in ipairs(self.phrases) do
    if phrase.is_respelt and phrases.holds(said, phrase.text) then self:note_retold(turn, holds(by_user, phrase)) end
  end
  self.echoes[#self.echoes + 1], self.parts, turn.is_changed = turn.origin, self.parts + 1, true
end

---A summary restates the turns before it, and a model's thinking is signed over them, so neither outlasts a change.
---@package
function Judge:drop_derived()
  local is_after_change = false
  for _, turn in ipairs(self.turns) do
    is_after_change = is_after_change or turn.is_changed == true
    local count, is_open = #turn.entries, turn == self.turns[#self.turns] and not turn.is_changed
    turn.entries = tables.only(turn.entries, function(entry)
      local derived = entry.compacted or entry.derived and entry
      local is_stale = (derived or entry.native)
        and (is_after_change and (derived or not is_open) or self:is_copy(folded_value(derived or entry.native)))
      if is_stale and not derived then
        entry.native, turn.is_changed = nil, true
      end
      return not (is_stale and derived)
    end)
    turn.is_changed = turn.is_changed or #turn.entries < count
    self.is_changed = self.is_changed or turn.is_changed == true
    self.pace()
  end
end

---The slots as a feature's own `erase` sees them.
---@package
---@return hippo.SlotStore
function Judge:slot_store()
  local function body_of(name)
    if self.slots[name] == nil then return self.loaded.slots[name] end
    return self.slots[name]
  end
  return {
    get = function(_, name)
      local body = body_of(name)
      return body and json.decode(body) or nil
    end,
    set = function(_, name, value) self.slots[name] = value ~= nil and json.encode(value) end,
  }
end

---@package
---@return table<string, true> names the stand-ins, such as <EMAIL_1>, in the turns and the plain slots that stay
function Judge:stand_ins_left()
  local names = {}
  local function note(text)
    for name in text:gmatch("[%u%d_]+_%d+") do
      names["<" .. name .. ">"] = true
    end
    self.pace()
  end
  for _, turn in ipairs(self.turns) do
    for _, entry in ipairs(turn.entries) do
      local without_files = (entry.images or entry.media) and tables.with(entry, { images = false, media = false })
      note((json.encode(without_files or entry):gsub("\\u%x%x%x%x", " ")))
    end
  end
  for name, body in pairs(self.loaded.slots) do
    if self.slots[name] ~= false and not slots.kind_of(self.erasure.runtime, name).stand_ins then note(body) end
  end
  return names
end

---What is derived from memory, such as a manifest, records no links, so it is searched for every name and value.
---@package
---@param body string
---@param kind hippo.SlotKind
---@return boolean
function Judge:is_in_slot(body, kind)
  local labels = kind.holds == "derived" and self.erasure.labels or NONE
  if not (self.phrases[1] or next(labels)) then return false end
  local folded = folded_value(json.decode(body))
  for label in pairs(labels) do
    if phrases.holds(folded, label) then return true end
  end
  for _, phrase in ipairs(kind.holds == "derived" and self.phrases or NONE) do
    if holds(folded, phrase) then return true end
  end
  return self:is_copy(folded)
end

---@package
---@param kinds table<hippo.SlotKind, true> those of its slots
function Judge:judge_slots(kinds)
  local runtime, slot_turns = self.erasure.runtime, self.loaded.slot_turns or NONE
  local has_gone = tables.by_key(self.gone, function(turn) return turn.id end)
  for name, body in pairs(self.loaded.slots) do
    local kind = slots.kind_of(runtime, name)
    if not kind.erase and kind.holds ~= "nothing" then
      local is_stale = kind.holds == "derived" and self.is_changed
        or has_gone[slot_turns[name]] and slots.has_text(body)
      if is_stale or self:is_in_slot(body, kind) then self.slots[name] = false end
    end
    self.pace()
  end
  local left
  for kind in pairs(kinds) do
    if kind.erase then
      kind.erase(self:slot_store(), {
        holds = function(text) return self:is_copy(phrases.fold(text)) end,
        remains = function(name)
          left = left or self.is_changed and self:stand_ins_left()
          return not left or left[name] == true
        end,
      })
    end
  end
  self.is_changed = self.is_changed or next(self.slots) ~= nil or self.loaded.has_leftovers == true
  for _, body in ipairs(self.loaded.former_slots or NONE) do
    self.is_changed = self.is_changed or self:is_in_slot(body, { holds = "derived" })
  end
end

---Turns are stored masked, so they hold a placeholder where the erased value was. This adds each such placeholder to
---the phrases that are searched for.
---@package
---@param kinds table<hippo.SlotKind, true>
function Judge:add_stand_ins(kinds)
  for kind in pairs(self.phrases[1] and kinds or NONE) do
    for name, value in pairs(kind.stand_ins and kind.stand_ins(self:slot_store()) or NONE) do
      local folded = phrases.fold(value)
      for _, phrase in ipairs(self.erasure.phrases) do
        local is_held, is_same_number = holds(folded, phrase), not phrase.given and retelling.of_number(phrase.text)
        if is_held or is_same_number and is_same_number(folded) then
          local stand_in = { text = phrases.fold(name), distinct = true, is_respelt = not is_held }
          table.insert(self.phrases, tables.with(phrase, stand_in))
        end
      end
    end
  end
end

---@param loaded hippo.LoadedConversation
---@param pace function
---@return hippo.JudgedTurn[]
function M.turns_of(loaded, pace)
  local turns = {}
  for _, row in ipairs(loaded.entries) do
    pace()
    if not turns[1] or turns[#turns].id ~= row.turn then turns[#turns + 1] = { id = row.turn, entries = {} } end
    local turn, entry = turns[#turns], assert(slices.decode(row.body))
    turn.entries[#turn.entries + 1], turn.origin = entry, turn.origin or entry.origin
  end
  return turns
end

---@class hippo.JudgeOptions
---@field pace function
---@field after? integer the turns after this one go
---@field through? integer but none after this one
---@field keeps_effects? boolean their calls that had an effect stay on record
---@field asker? string the origin of the turn that asked for the erasure

---@param erasure hippo.Erasure
---@param loaded hippo.LoadedConversation with all its turns
---@param options hippo.JudgeOptions
---@return hippo.Verdict
function M.run(erasure, loaded, options)
  local self = setmetatable({
    erasure = erasure,
    loaded = loaded,
    pace = options.pace,
    phrases = tables.with(erasure.phrases),
    turns = M.turns_of(loaded, options.pace),
    slots = {},
    gone = {},
    echoes = {},
    parts = 0,
    is_changed = false,
    is_linked = false,
    has_writer = false,
  }, Judge)
  local kinds = {}
  for name in pairs(loaded.slots) do
    kinds[slots.kind_of(erasure.runtime, name)] = true
  end
  self:add_stand_ins(kinds)
  for _, turn in ipairs(self.turns) do
    self.has_writer = self.has_writer or erasure:takes(turn.origin)
    self.pace()
  end
  self.is_linked = self.has_writer
  for _, turn in ipairs(self.turns) do
    local is_abandoned = options.after and turn.id > options.after and turn.id <= (options.through or turn.id)
    if erasure:takes(turn.origin) or is_abandoned and not (options.keeps_effects and turn.origin == "rewound") then
      self:remove(turn, is_abandoned and options.keeps_effects)
    else
      local is_asker = turn.origin ~= nil and turn.origin == options.asker
      self.is_linked = self.is_linked or is_asker
      local parts = self.parts
      self:cut_shown(turn)
      self:search(turn, is_asker)
      if not turn.entries[1] and turn.origin then self.parts = parts end -- it has gone whole after all
    end
    self.pace()
  end
  self:drop_derived()
  self:judge_slots(kinds)
  return self
end

---@param turns hippo.JudgedTurn[]
---@param pace function
---@param only_changed? boolean
---@return hippo.JournalEntry[] rows, integer[] ids of the turns that they replace
function M.rows_of(turns, pace, only_changed)
  local rows, ids = {}, {}
  for _, turn in ipairs(turns) do
    if turn.is_changed or not only_changed then
      ids[#ids + 1] = turn.id
      for _, entry in ipairs(turn.entries) do
        local encoder = (entry.images or entry.media) and require("hippodb_agent.agent.turn.attachments") or json
        rows[#rows + 1] = { turn = turn.id, body = encoder.encode(entry) }
        pace()
      end
    end
  end
  return rows, ids
end

return M

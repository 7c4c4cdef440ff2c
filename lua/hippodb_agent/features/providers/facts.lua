-- What the model table's source says of a model. scripts/update-models writes models/facts.json, a model a line, so
-- that one line is decoded and not the file.
local assets = require("hippodb_agent.core.assets")
local json = require("hippodb_agent.core.json")

local M = {}

local NOTICE_DAYS = 60

---@param id string
---@return table?
local function row_of(id)
  local row = assets.line("features/providers/models/facts.json", json.encode(id) .. ":")
  return row and json.decode(row:match("^.*}"))
end

---A model's name without the date or version at its end.
---@param name string
---@return string
function M.family(name) return (name:gsub("@.*", ""):gsub("%-%d%d%d%d%-?%d%d%-?%d%d$", "")) end

---An effort that the model refuses gives way to the next one up. Only efforts that are plain words are known this way.
local function efforts_within(efforts, takes)
  if not efforts or type(efforts.high) ~= "string" then return efforts end
  local within, word = {}, efforts.high
  for _, effort in ipairs({ "high", "medium", "low" }) do
    word = takes[effort] == false and word or efforts[effort]
    within[effort] = word
  end
  within.off = efforts.off
  if takes.off == false then within.off = within.low end
  return within
end

---Sets what is known of the first of `ids` that the source lists, by its own name or else by its family's.
---@param model hippo.ModelInfo
---@param ids string[]
function M.apply(model, ids)
  for _, id in ipairs(ids) do
    local row = row_of(id) or row_of(M.family(id))
    if row then
      model.context, model.max_output = row.context or model.context, row.max_output or model.max_output
      model.price, model.openai_path = row.price, row.openai_path
      model.retires = id == ids[1] and row.retires or nil -- each cloud keeps a model for as long as it likes
      if row.price then row.price.long = row.long end
      if row.takes then model.efforts = efforts_within(model.efforts, row.takes) end
      if row.responses_only and model.dialect == "chat" then model.dialect = "responses" end
      return
    end
  end
end

---Says that a model has been retired, or soon will be.
---@param model hippo.ModelInfo
---@return string?
function M.retirement(model)
  local retires = model.retires
  if not retires or retires > os.date("!%Y-%m-%d", os.time() + NOTICE_DAYS * 86400) then return nil end
  return ("%s %s retired on %s"):format(model.id, retires > os.date("!%Y-%m-%d") and "will be" or "was", retires)
end

---What to set in place of a model that cannot be had.
---@param model hippo.ModelInfo
---@return string
function M.advice(model)
  local example = model.default ~= model.name and model.default
  return ("set %s to %s"):format(
    model.source,
    model.advice
      or ("a model that %s offers"):format(model.provider)
        .. (example and (", such as %s/%s"):format(model.provider, example) or "")
  )
end

return M

---The arguments of a job that must not reach the queue's disk: `data`, and any that may hold a card or a secret. They
---stay in the front's memory, from where the worker fetches them.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local join = require("hippodb_agent.core.text").join
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local task = require("hippodb_agent.core.task")
local vaults = require("hippodb_agent.core.vault")

local M = {}

local PATIENCE_MS = 10000
local DATA_DEPTH = 3 -- as in args.files[1].data
---The journal stores these as they are.
local PLAIN = { user = true, conversation = true, request_id = true, id = true, images = true, caller = true }

---@param gateway hippo.Gateway
---@param value any
---@return boolean
local function holds_secret(gateway, value)
  local is_text = type(value) == "string"
  local text, masker = is_text and value or json.encode(value), is_text and gateway.values or gateway:masker()
  local vault <close> = vaults.new()
  local next_slice = gateway:copy(masker):slices(vault, text)
  while not next_slice() do
    task.sleep(0)
  end
  for index = 1, vault:count() do
    if select(3, vault:entry(index)) & vaults.SECRET ~= 0 then return true end
  end
  return false
end

---Takes them out of a job. Only a worker can read a file, so all files count. May wait.
---@param job hippo.Job
---@param gateway? hippo.Gateway nil when masking is off
---@return string? withheld JSON
function M.take(job, gateway)
  local withheld = {}
  for name, value in pairs(job.args) do
    local is_file = name == "files" and type(value) == "table" and next(value)
    if name == "data" or gateway and not PLAIN[name] and (is_file or holds_secret(gateway, value)) then
      withheld[name], job.args[name], job.has_data = value, nil, true
    end
  end
  return job.has_data and slices.encode_deep(withheld, DATA_DEPTH) or nil
end

---The front's answer to a worker that asks for the bytes after `offset`.
---@param withheld? string
---@param offset integer
---@param max_bytes integer of a NATS message
---@return table
function M.piece(withheld, offset, max_bytes)
  if not withheld then return {} end
  return { size = #withheld, piece = crypto.base64(withheld:sub(offset + 1, offset + max_bytes // 2)) }
end

---Puts them back in a job.
---@param job hippo.Job
---@param queue hippo.Queue
---@return true?, hippo.Error?
function M.fetch(job, queue)
  local pieces, offset = {}, 0
  repeat
    local asking = json.encode({ id = job.id, wants_from = offset })
    local answer = queue.js:request(queue:subject("front", job.front), asking, nil, PATIENCE_MS)
    if not (answer and answer.piece) then
      local text = "the request's data, files and secrets are never stored, and the host that held them is gone"
      return nil, errors.new("unavailable", text)
    end
    table.insert(pieces, crypto.unbase64(answer.piece))
    offset = offset + #pieces[#pieces]
  until offset >= answer.size
  for name, value in pairs(assert(slices.decode(join(pieces)))) do
    job.args[name] = value
  end
  return true
end

return M

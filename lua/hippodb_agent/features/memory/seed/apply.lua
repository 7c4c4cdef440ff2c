-- Writes a seed to a fabric once, and after an edit writes only the difference.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---@param client hippo.Memory
---@param label string
---@return table? properties empty if no seed was ever written
---@return hippo.Error? err
local function read_marker(client, label)
  local marker, err = client:call("inspect", { label = label })
  if marker then return marker.label == label and marker.properties or {} end
  if err and err.code == "not_found" then return {} end
  return nil, err
end

---@param list table[]?
local function without_retirements(list)
  local kept = tables.only(list, function(item) return not item.retire end)
  return kept[1] and kept
end

-- A HippoDb engine has no batch, and can add to a concept but not take from it.
local function run_one_by_one(client, calls, warn)
  for _, call in ipairs(calls) do
    for _, concept in ipairs(call.args.concepts or {}) do
      if concept.replace and not (concept.properties or {})._disabled then
        warn(("this memory server keeps what an earlier seed said of %s"):format(json.encode(concept.label)))
      end
      concept.replace = nil
      concept.facts, concept.timeline = without_retirements(concept.facts), without_retirements(concept.timeline)
    end
  end
  return client:call_all(calls)
end

---A marker concept records what was written. It goes last, so a load that was cut short is run again.
---@param client hippo.Memory
---@param agent string its name, since several agents may seed one fabric
---@param seed hippo.Seed
---@param warn fun(message: string)
---@return boolean? written false if the fabric was up to date
---@return hippo.Error? err
function M.run(client, agent, seed, warn)
  local label = ("_seed:%s:applied"):format(agent)
  local marker, err = read_marker(client, label)
  if not marker then return nil, err end
  if (marker.digest or "") == seed.digest then return false end

  local plans = require("hippodb_agent.features.memory.seed.plan")
  local plan = plans.of(seed)
  local calls = plans.changes(marker.plan and json.decode(marker.plan) or {}, plan)
  local record = { label = label, type = "SEED", properties = { digest = seed.digest, plan = json.encode(plan) } }
  calls[#calls + 1] = { op = "ingest", args = { concepts = { record }, skip_identity_check = true } }

  local done
  done, err = client:call("batch", { calls = calls })
  if err and err.code == "unsupported" then
    done, err = run_one_by_one(client, calls, warn)
  end
  if not done then return nil, err end
  return true
end

return M

---Counters and histograms, in Prometheus's text format.
local json = require("hippodb_agent.core.json")

local M = {}

local BOUNDS_S = { 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300 }

---Name, type, the names of its labels, help.
---@type [string, string, string[], string][]
local FAMILIES = {
  { "http_responses_total", "counter", { "code" }, "Responses, by status." },
  { "http_connections", "gauge", {}, "Open connections." },
  { "turns_running", "gauge", { "agent" }, "Turns running or queued." },
  { "turns_total", "counter", { "agent", "status" }, "Turns that ended." },
  { "tool_calls_total", "counter", { "agent", "outcome" }, "Tool calls that models made." },
  { "tokens_total", "counter", { "agent", "kind" }, "Model tokens; input includes cached and cache_write." },
  { "cost_dollars_total", "counter", { "agent" }, "The cost of the model calls whose price is known." },
  { "reloads_total", "counter", { "agent", "outcome" }, "Reloads of an agent's files." },
  { "turn_seconds", "histogram", { "agent" }, "The length of a turn, with its time in a queue." },
  { "queue_seconds", "histogram", { "agent" }, "How long a request waited for this worker." },
  { "queue_depth", "gauge", { "agent" }, "Requests in the workers' queue, those that run included." },
  { "first_token_seconds", "histogram", { "agent" }, "From a message to the first text of its reply." },
}

---@class hippo.Metrics
---@field package series table<string, table<string, any>> by family, then by label values joined with a line feed
local Metrics = {}
Metrics.__index = Metrics

---@return hippo.Metrics
function M.new()
  local series = {}
  for _, family in ipairs(FAMILIES) do
    series[family[1]] = {}
  end
  return setmetatable({ series = series }, Metrics)
end

---@param name string
---@param amount number
---@param first string the value of its first label
---@param second? string
function Metrics:add(name, amount, first, second)
  local series, key = self.series[name], second and first .. "\n" .. second or first
  series[key] = (series[key] or 0) + amount
end

---@param name string
---@param value? number nil if it is unknown
---@param label? string
function Metrics:set(name, value, label) self.series[name][label or ""] = value end

---@param name string
---@param seconds number
---@param label string
function Metrics:observe(name, seconds, label)
  local series = self.series[name]
  local histogram, at = series[label] or { sum = 0 }, 1
  while BOUNDS_S[at] and seconds > BOUNDS_S[at] do
    at = at + 1
  end
  series[label], histogram[at], histogram.sum = histogram, (histogram[at] or 0) + 1, histogram.sum + seconds
end

---@param agent string
---@param status string
---@param seconds number
function Metrics:count_turn(agent, status, seconds)
  self:add("turns_total", 1, agent, status)
  self:observe("turn_seconds", seconds, agent)
end

---@param names string[]
---@param key string
---@param bound? number|string
---@return string
local function labels(names, key, bound)
  local parts, next_value = {}, key:gmatch("[^\n]+")
  for i, name in ipairs(names) do
    parts[i] = ('%s="%s"'):format(name, (next_value():gsub('[\\"]', "\\%0")))
  end
  parts[#parts + 1] = bound and ('le="%s"'):format(bound)
  return parts[1] and "{" .. table.concat(parts, ",") .. "}" or ""
end

---@return string
function Metrics:render()
  local lines = {}
  local function line(...) lines[#lines + 1] = string.format(...) end
  for _, family in ipairs(FAMILIES) do
    local name, kind, names, help = family[1], family[2], family[3], family[4]
    local series = self.series[name]
    line("# HELP hippo_%s %s\n# TYPE hippo_%s %s", name, help, name, kind)
    for _, key in ipairs(json.keys(series)) do
      local value, count = series[key], 0
      if kind == "histogram" then
        for at = 1, #BOUNDS_S + 1 do
          count = count + (value[at] or 0)
          line("hippo_%s_bucket%s %d", name, labels(names, key, BOUNDS_S[at] or "+Inf"), count)
        end
        line("hippo_%s_sum%s %s", name, labels(names, key), value.sum)
        line("hippo_%s_count%s %d", name, labels(names, key), count)
      else
        line("hippo_%s%s %s", name, labels(names, key), value)
      end
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

return M

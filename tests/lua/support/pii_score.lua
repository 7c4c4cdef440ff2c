-- Scores the detectors on labelled texts: a span is right if its type, start and end all are.
local core = require("hippodb_agent.core.gateway")
local json = require("hippodb_agent.core.json")

local SIX = { CREDIT_CARD = 1, PHONE_NUMBER = 1, EMAIL_ADDRESS = 1, IBAN_CODE = 1, IP_ADDRESS = 1, US_SSN = 1 }

return function(path, detectors)
  local function counts() return { gold = 0, predicted = 0, correct = 0 } end
  local score = { six = counts(), types = {} }
  local function add(type, what)
    score.types[type] = score.types[type] or counts()
    score.types[type][what] = score.types[type][what] + 1
    if SIX[type] then score.six[what] = score.six[what] + 1 end
  end
  local function key(span) return span.type .. span.start .. "-" .. span["end"] end
  for line in io.lines(path) do
    local example, gold = json.decode(line), {}
    for _, span in ipairs(example.spans) do
      gold[key(span)] = true
      add(span.type, "gold")
    end
    for _, span in ipairs(core.spans(example.text, detectors)) do
      add(span.type, "predicted")
      if gold[key(span)] then add(span.type, "correct") end
    end
  end
  return score
end

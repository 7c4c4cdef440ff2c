-- Prices requests by each provider's cache rules, in multiples of the price of an input token. A token is four bytes of
-- the tools, the system prompt and then the messages. Nothing expires, since the turns follow each other at once.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent").json

local M = {}

-- The blocks of a request in the order in which they are cached, each with the fingerprint and size of all up to it.
local function prefixes(body)
  local list, deferred = {}, {}
  local function add(block)
    local last, is_marked = list[#list] or { id = 0, bytes = 0 }, type(block) == "table" and block.cache_control ~= nil
    if is_marked then block.cache_control = nil end
    local bytes = json.encode(block.type == "tool_addition" and deferred[block.tool.name] or block)
    list[#list + 1] = { id = crypto.fingerprint(last.id .. bytes), bytes = last.bytes + #bytes, is_marked = is_marked }
  end
  for _, tool in ipairs(body.tools or {}) do
    if tool.defer_loading then
      deferred[tool.name] = tool -- it costs nothing until it is added
    else
      add(tool)
    end
  end
  for _, block in ipairs(body.system or { body.instructions }) do
    add(block)
  end
  for _, message in ipairs(body.input or body.messages) do
    for _, block in ipairs(body.max_tokens and type(message.content) == "table" and message.content or { message }) do
      add(block)
    end
  end
  return list
end

-- Each rule gives the tokens that are read from the cache, and those up to which it is written.
local RULES = {}

-- OpenAI before GPT-5.6: any prefix that was sent before, in steps of 128 tokens.
function RULES.automatic(list, cache)
  local read = 0
  for _, prefix in ipairs(list) do
    read, cache[prefix.id] = cache[prefix.id] and prefix.bytes // 4 // 128 * 128 or read, true
  end
  return read, 0
end

-- GPT-5.6 onward: only where an earlier request ended.
function RULES.breakpoints(list, cache)
  local read = 0
  for _, prefix in ipairs(list) do
    read = cache[prefix.id] and prefix.bytes // 4 or read
  end
  cache[list[#list].id] = true
  return read, list[#list].bytes // 4
end

-- Anthropic: only where an earlier request had a mark, at most 20 blocks before a mark of this one.
function RULES.marks(list, cache)
  local read, written = 0, 0
  for at, prefix in ipairs(list) do
    for back = math.max(at - 20, 1), prefix.is_marked and at or 0 do
      read = cache[list[back].id] and math.max(read, list[back].bytes // 4) or read
    end
  end
  for _, prefix in ipairs(list) do
    if prefix.is_marked then
      cache[prefix.id], written = true, prefix.bytes // 4
    end
  end
  return read, written
end

-- Returns a function from a request's body to its price. `terms` has rule, minimum, read and write.
function M.meter(terms)
  local cache = {}
  return function(raw)
    local list = prefixes(json.decode(raw))
    local read, written = RULES[terms.rule](list, cache)
    read = read >= terms.minimum and read or 0
    written = written >= terms.minimum and math.max(written - read, 0) or 0
    return read * terms.read + written * terms.write + list[#list].bytes // 4 - read - written
  end
end

return M

-- Recorded traffic from $HIPPO_SHARED/data/llm-wire. Each body is decoded whole, a byte at a time, and cut in two at
-- a hundred places; or at every byte, with HIPPO_WRAPPER="env HIPPO_EVERY_BYTE=1" scripts/spec.
local catalog = require("hippodb_agent.features.providers.catalog")
local endpoint = require("hippodb_agent.features.providers.endpoint")
local failures = require("hippodb_agent.features.providers.failures")
local json = require("hippodb_agent.core.json")
local llm = require("hippodb_agent.core.llm")
local requests = require("support.provider_requests")

local shared = os.getenv("HIPPO_SHARED")
if not shared then return pending("needs the recordings in $HIPPO_SHARED") end
local root = shared .. "/data/llm-wire/"
local every_byte = os.getenv("HIPPO_EVERY_BYTE")

local function load(name)
  local file <close> = assert(io.open(root .. name .. ".json"))
  return json.decode(file:read("a"))
end

local names = {}
for path in io.popen(("cd '%s' && ls */*.json"):format(root)):lines() do
  names[#names + 1] = path:sub(1, -6)
end

local function endpoint_for(name, recording)
  local folder, request = name:match("^[^/]+"), recording.request ~= json.null and recording.request or {}
  local model = (request.url or ""):match("models/(.-):") or (request.body or {}).model or "unknown"
  local settings = {
    model = folder:match("^[^-]+") .. "/" .. model,
    llm_api_key = "a-key-for-recordings",
    llm_dialect = name:find("responses") and "responses"
      or (folder == "openai-chat" or folder == "ollama" and not name:find("native")) and "chat"
      or nil,
    llm_call_timeout_s = 1,
    llm_first_byte_timeout_s = 1,
    llm_idle_timeout_s = 1,
    llm_max_output_tokens = 4096,
  }
  return assert(endpoint.new(assert(catalog.resolve(settings.model, settings, "MODEL")), settings, error))
end

local function decode(chosen, name, response, pieces)
  if response.status ~= 200 then
    local failure = { kind = "http", status = response.status, text = response.body, headers = response.headers }
    return nil, failures.classify(failure, chosen.model)
  end
  local reply, detail, reasoning = llm.decode(chosen.model.dialect, name:find("stream") ~= nil, pieces)
  if not reply then return nil, failures.classify(detail, chosen.model) end
  return chosen:finish(reply, detail, reasoning)
end

local function summary(reply, err)
  if not reply then return { error = err.code } end
  local calls = {}
  for i, call in ipairs(reply.calls) do
    calls[i] = {
      id = call.id:find("^local_") and json.null or call.id,
      name = call.name,
      arguments = call.cut and json.null or json.decode(call.arguments),
    }
  end
  return {
    text = reply.text,
    thinking = reply.thinking,
    tool_calls = calls,
    finish = reply.finish,
    usage = reply.usage,
  }
end

describe("a recorded reply", function()
  it("is one of 151", function() assert.equal(151, #names) end)

  for _, name in ipairs(names) do
    it(name .. " decodes, however it is cut", function()
      local recording = load(name)
      local chosen, response = endpoint_for(name, recording), recording.response
      local body, bytes = response.body, {}
      for i = 1, #body do
        bytes[i] = body:sub(i, i)
      end
      assert.same(recording.expect, summary(decode(chosen, name, response, { body })))
      assert.same(recording.expect, summary(decode(chosen, name, response, bytes)))
      local whole = json.encode(summary(decode(chosen, name, response, { body })))
      local step = every_byte and 1 or #body // 100 + 1
      for at = 1, #body, step do
        local cut = json.encode(summary(decode(chosen, name, response, { body:sub(1, at), body:sub(at + 1) })))
        if cut ~= whole then error("it differs when cut after byte " .. at) end
      end
    end)
  end
end)

local CARRIED = {
  id = true,
  call_id = true,
  tool_call_id = true,
  tool_use_id = true,
  tool_name = true,
  signature = true,
  thoughtSignature = true,
  encrypted_content = true,
  data = true,
  phase = true,
  thinking = true,
  reasoning = true,
  reasoning_content = true,
}

---The opaque values in some messages, as a set. One client writes signatures in URL-safe base64.
local function carried(value, found)
  for key, item in pairs(value) do
    if type(item) == "table" then
      carried(item, found)
    elseif CARRIED[key] and type(item) == "string" then
      item = key == "thoughtSignature" and item:gsub("%-", "+"):gsub("_", "/") or item
      found[(key == "reasoning_content" and "reasoning" or key) .. "=" .. item] = true
    end
  end
  return found
end

describe("the request after a recorded reply", function()
  for _, name in ipairs(names) do
    if name:find("_round1$") then
      it(name .. " carries back what the recorded one does", function()
        local first, second = load(name), load((name:gsub("1$", "2")))
        local chosen = endpoint_for(name, first)
        local reply = assert(decode(chosen, name, first.response, { first.response.body }))
        local messages = {
          { role = "user", text = "Go" },
          {
            role = "assistant",
            text = reply.text,
            calls = reply.calls,
            native = json.decode(json.encode(reply)).native,
          },
        }
        for _, call in ipairs(reply.calls) do
          messages[#messages + 1] = { role = "tool", id = call.id, name = call.name, text = "Done" }
        end
        if not reply.calls[1] then messages[3] = { role = "user", text = "And?" } end
        local sent = {
          raw = table.concat((chosen.encoder:encode({ messages = messages }, true, true))),
          path = chosen.dialect.url(chosen.model, false),
          headers = endpoint.headers(chosen.model),
        }
        requests.read(sent)

        local ours, checked = carried(sent.body, {}), 0
        for value in
          pairs(carried(second.request.body.messages or second.request.body.input or second.request.body.contents, {}))
        do
          -- What the recorded client made up itself did not come from the provider.
          if not value:find("=pyd_ai_") and not value:find("=auto_load_") and value ~= "reasoning=" then
            assert(ours[value], "not carried back: " .. value:sub(1, 80))
            checked = checked + 1
          end
        end
        assert.is_true(checked > 0)
      end)
    end
  end
end)

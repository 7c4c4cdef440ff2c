local folders = require("support.folders")
local hippo = require("hippodb_agent")
local markdown = require("hippodb_agent.hosts.cli.markdown")
local providers = require("support.provider")

local function session(provider)
  local env = { DATA_DIR = folders.with({}), PATH = os.getenv("PATH"), TERM = "xterm" }
  for name, value in pairs(provider:settings()) do
    env[name:upper()] = tostring(value)
  end
  local argv = { "script", "-qec", os.getenv("HIPPO") .. " chat agents/shop", "/dev/null" }
  local terminal = assert(hippo.exec(argv, { env = env, stream = true }))
  -- Types at the prompt, and returns what is shown up to the next one.
  function terminal.type(keys)
    terminal:write(keys)
    local screen = ""
    repeat
      screen = screen .. assert(terminal:read(20000), screen)
    until screen:find("\27%[%?2004h.*❯ ")
    return screen
  end
  terminal.type("")
  return terminal
end

local function last_message(request) return request.messages[#request.messages].text end

describe("hippo chat at a terminal", function()
  it("takes a paste as one message, whether or not the terminal marks it", function()
    local provider <close> = providers.start({ "One", "Two", "Three" })
    local terminal <close> = session(provider)
    terminal.type("See: \27[200~première\r\n\tsecond\r\r/exit\r\27[201~ok\r")
    terminal.type("one\rtwo\rthree\r")
    local long = ("a line of a long log\n"):rep(500) .. "end"
    terminal.type("\27[200~" .. long .. "\27[201~\r")
    terminal:write("/exit\r")
    assert.same({ 0, 3 }, { terminal:wait(20000).code, #provider.requests })
    for i, text in ipairs({ "See: première\n\tsecond\n\n/exit\nok", "one\ntwo\nthree", long }) do
      assert.matches(text, last_message(provider.requests[i]), 1, true)
    end
  end)

  it("takes back one message for each /undo, and says what stays done", function()
    local refund = { call = "order_refund", args = { id = "1042", amount = 5 } }
    local provider <close> = providers.start({ "A", "B", refund, "Paid", "D" })
    local terminal <close> = session(provider)
    assert.matches("nothing to take back", terminal.type("/undo\r"))
    for _, message in ipairs({ "Apples\r", "Bananas\r", "Cherries\r" }) do
      terminal.type(message)
    end
    assert.matches('Took back "Cherries". What order_refund did is not undone.', terminal.type("/undo\r"), 1, true)
    assert.matches('Took back "Bananas".\27', terminal.type("/undo\r"), 1, true)
    terminal.type("Dates\r")
    local sent = hippo.json.encode(provider.requests[5].messages)
    assert.same({ "Apples" }, { sent:match("Apples"), sent:match("Bananas") or sent:match("Cherries") })
  end)

  it("renders Markdown, and answers its own commands without the model", function()
    local provider <close> = providers.start({ { text = { "It is **la", "te** now." } } })
    local terminal <close> = session(provider)
    assert.matches("It is \27[1mlate\27[0m now.", terminal.type("Where?\r"), 1, true)
    assert.matches("/tools.*/exit", terminal.type("/help\r"))
    assert.matches("order_refund.*calc_tax", terminal.type("/tools\r"))
    assert.matches("round 1.*system +Never promise.*Where%?.*reply", terminal.type("/trace\r"))
    assert.matches("no turn 7", terminal.type("/trace 7\r"))
    assert.equal(1, #provider.requests)
  end)
end)

describe("Markdown for a terminal", function()
  local SOURCE = [[
# Orders

Match *.lua and *.js, or `a_b`; see [the docs](https://x.test/d) for **all of it**, <EMAIL_1>.

3. one
   - inner *word*
4. two

> quoted
> twice

| id | 名前 |
|---|---|
| 1042 | - |
| - | tea |

```lua
local a = 2 * 3

return a
```
Done.]]
  local PLAIN = [[
Orders

Match *.lua and *.js, or a_b; see the docs (https://x.test/d) for all of it, <EMAIL_1>.

3. one
   • inner word
4. two

│ quoted
│ twice

id    名前
1042  -
-     tea

local a = 2 * 3

return a
Done.]]

  it("looks the same however the text is cut into pieces", function()
    for _, size in ipairs({ 1, 2, 3, 7, 50, #SOURCE }) do
      local shown = ""
      local stream = markdown.stream(function(text) shown = shown .. text end)
      for at = 1, #SOURCE, size do
        stream.add(SOURCE:sub(at, at + size - 1))
      end
      stream.flush()
      assert.equal(PLAIN, (shown:gsub("\27%[[%d;]*m", "")), size)
    end
  end)

  it("shows a paragraph's words before it ends", function()
    local shown = ""
    markdown.stream(function(text) shown = shown .. text end).add("It is `a` very **lat")
    assert.equal("It is \27[36ma\27[0m very", shown)
  end)
end)

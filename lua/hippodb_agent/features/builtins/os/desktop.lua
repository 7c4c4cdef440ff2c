---Notifications, the clipboard and the browser, through the desktop's usual programs.
local errors = require("hippodb_agent.lib.errors")
local exec = require("hippodb_agent.lib.exec")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local MAX_CLIPBOARD_BYTES = 1 << 20
local NOT_FOUND_STATUS = 127

---@param name? string of the program that does the work, if that is not the first
---@return string? stdout, hippo.Error? err
local function run(argv, options, name)
  name, options.timeout_ms = name or argv[1], options.timeout_ms or 5000
  local result, err = exec(argv, options)
  if err and err.code == "not_found" or result and result.code == NOT_FOUND_STATUS then
    return nil, errors.new("unsupported", name .. " is not installed")
  end
  if not result then return nil, err end
  if result.ok then return result.stdout end
  local status = ("%s failed with status %s. %s"):format(
    name,
    result.code or "none",
    text.cut(result.stderr --[[@as string]], 500)
  )
  return nil, errors.new("io", text.trim(status))
end

local function notify(args)
  -- The body is markup to a notification server, and notify-send reads escapes in it.
  local body = args.body:gsub("[&<>\\]", { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["\\"] = "\\\\" })
  local done, err = run({ "notify-send", "--", args.title, body }, { timeout_ms = 10000 })
  return done and { sent = true, title = args.title }, err
end

local function read_clipboard()
  local argv = os.getenv("WAYLAND_DISPLAY") and { "wl-paste", "--no-newline", "--type", "text" }
    or { "xclip", "-selection", "clipboard", "-out" }
  local pasted, err = run(argv, { max_bytes = MAX_CLIPBOARD_BYTES })
  return pasted and { text = pasted }, err
end

local function write_clipboard(args)
  local argv = os.getenv("WAYLAND_DISPLAY") and { "wl-copy" } or { "xclip", "-selection", "clipboard", "-in" }
  -- wl-copy and xclip each leave a process running to hold the clipboard, so do not wait for it.
  local done, err = run(argv, { stdin = args.text, detach = true })
  return done and { copied = true, length = utf8.len(args.text) }, err
end

-- xdg-open may last as long as the browser does, so only a failure within its first second is waited for.
local LAUNCH = 'xdg-open "$1" & for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 0.1; kill -0 $! || { wait $!; exit; }; done'

local function open_url(args)
  local done, err = run({ "sh", "-c", LAUNCH, "sh", args.url }, { detach = true }, "xdg-open")
  return done and { opened = true, url = args.url }, err
end

local function strings(properties)
  for _, property in pairs(properties) do
    property.type = "string"
  end
  return { type = "object", required = json.keys(properties), properties = properties }
end

---@return hippo.Tool[]
return function()
  return {
    {
      name = "os_notify",
      description = "Show a desktop notification",
      keywords = { "alert", "popup" },
      parameters = strings({ title = { maxLength = 200 }, body = { maxLength = 4000 } }),
      run = notify,
    },
    {
      name = "os_clipboard_read",
      description = "Read the text on the clipboard",
      keywords = { "paste", "copied" },
      effect = "read",
      run = read_clipboard,
    },
    {
      name = "os_clipboard_write",
      description = "Copy text to the clipboard",
      keywords = { "copy" },
      parameters = strings({ text = { maxLength = MAX_CLIPBOARD_BYTES } }),
      effect = "idempotent",
      run = write_clipboard,
    },
    {
      name = "os_open_url",
      description = "Open a web page in the user's browser",
      parameters = strings({ url = { pattern = "^https?://[^\\x00-\\x20]+$", maxLength = 8000 } }),
      run = open_url,
    },
  }
end

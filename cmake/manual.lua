-- Writes the man page and the shell completions from the commands' and the settings' own declarations.
-- usage: hippo lua manual.lua OUT_DIR
local hippo = require("hippodb_agent")

local root = require("argparse")("hippo", "Runs LLM agents that are written in Lua.")
root:flag("-V --version", "Show the version.")
for _, entry in ipairs(require("hippodb_agent.hosts.cli").commands) do
  local command, module = root:command(entry[1], entry[2] .. "."), require("hippodb_agent.hosts.cli." .. entry[1])
  if module.configure then
    module.configure(command)
  else
    command:argument("argument", "Passed on as it is."):args("*")
  end
end

local page = {}

local function escape(text)
  text = text:gsub("\\", "\\e"):gsub("%-", "\\-"):gsub("%s+", " ")
  return (text:gsub("^[.']", "\\&%0"))
end

local function add(request, heading, text)
  page[#page + 1] = request .. (heading and " " .. escape(heading) or "")
  page[#page + 1] = text and escape(text)
end

local function add_item(term, text)
  add(".TP")
  add(".B", term, text)
end

local function add_command(command, path)
  add(".SS", path, command._description)
  if not command._commands[1] then add(".PP", nil, (command:get_usage():gsub("^Usage: ", ""))) end
  for _, elements in ipairs({ command._arguments, command._options }) do
    for _, element in ipairs(elements) do
      local label = table.concat(element:_get_label_lines(), " ")
      if not element._hidden and not label:find("--help", 1, true) then add_item(label, element:_get_description()) end
    end
  end
  for _, verb in ipairs(command._commands) do
    add_command(verb, path .. " " .. verb._name)
  end
end

page[1] = ('.TH HIPPO 1 "" "hippodb_agent %s" "User Commands"'):format(hippo.version)
add(".nh")
add(".ad", "l")
add(".SH", "NAME", "hippo - run LLM agents that are written in Lua")
add(".SH", "SYNOPSIS", "hippo COMMAND [ARGUMENT...]")
add(".SH", "DESCRIPTION", "An agent is a folder with an agent.lua. The manual is installed in share/doc/hippodb_agent.")
add(".SH", "COMMANDS")
for _, command in ipairs(root._commands) do
  add_command(command, "hippo " .. command._name)
end
add(".SH", "ENVIRONMENT", "Each setting may also stand in the agent's .env, which the environment overrides.")
for _, area in ipairs(require("hippodb_agent.agent.settings.table").areas) do
  add(".SS", area.title)
  for _, setting in ipairs(area.settings) do
    local default = setting.default ~= nil and " Default: " .. hippo.json.encode(setting.default):gsub(",", ", ") .. "."
      or ""
    add_item(setting.name, setting.help .. default)
  end
end
add(".SH", "EXIT STATUS", "0 for success, 1 for a failure, 2 for a mistake in the command line.")

for name, text in pairs({
  ["hippo.1"] = table.concat(page, "\n") .. "\n",
  ["hippo.bash"] = root:get_bash_complete(),
  ["_hippo"] = root:get_zsh_complete(),
  ["hippo.fish"] = root:get_fish_complete(),
}) do
  local file <close> = assert(io.open(arg[1] .. "/" .. name, "w"))
  assert(file:write(text))
end

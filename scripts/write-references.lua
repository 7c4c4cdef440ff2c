-- Writes the files that follow from the tables of settings and commands, under a root that is by default the project's:
-- `build/hippo lua scripts/write-references.lua [ROOT]`.
local cli = require("hippodb_agent.hosts.cli")
local declared = require("hippodb_agent.agent.settings.table")
local tables = require("hippodb_agent.lib.tables")
local vendors = require("hippodb_agent.agent.settings.vendors")

local SETTINGS_INTRODUCTION = [[
# Settings

<!-- Written by scripts/write-references.lua from lua/hippodb_agent/agent/settings/declared/. -->

Put settings in the agent's `.env`, as `NAME=value`, or in the environment. Most agents need only a provider's key,
such as `ANTHROPIC_API_KEY`, and a few of these twelve.

| Name | Set it to |
|---|---|
| `MODEL` | Choose the [model](models.md), as `provider/model`. |
| `LLM_BASE_URL` | Use a [local server](local-models.md) or a proxy for that model. |
| `LLM_FALLBACK_MODELS` | Keep answering when a provider is down. |
| `LLM_MAX_OUTPUT_TOKENS` | Allow longer replies. |
| `DATA_DIR` | Keep conversations, memory and logs somewhere other than the agent's folder. |
| `USER_DAILY_COST` | Bound what each user can spend in a day. |
| `MAX_TURN_COST` | Bound what one message can cost. |
| `HISTORY_MAX_TOKENS` | Keep more of a [long conversation](context.md#long-conversations) word for word. |
| `EMBEDDING_MODEL` | Find memories, documents and tools by meaning as well as by words. |
| `MEMORY_LANGUAGE` | Search well in a language other than English. |
| `SERVE_APP_KEYS` | Let your own back end [name its users](serving.md#who-is-calling). |
| `SERVE_HOSTS` | Serve under a public name, behind a proxy. |

## Where a setting comes from

A setting comes from the first of these that has it:

1. the call to `chat`, for those marked "per turn"
2. the options to `hippo.open`, or `settings_json` in C
3. the process environment (a C host opts in)
4. the agent's `.env`
5. the role's `settings`
6. its default

Names ignore case, and an empty value is as good as none. A boolean is `true`, `yes`, `on` or `1`, or their opposites.
A list is separated by commas. A relative path starts from the agent's folder when it is in `.env` or the role, and
otherwise from the working folder. A bad value stops the agent from opening, with a message that names the setting and
where it was set. With `MEMORY`, `JOURNAL` and `LOGS` all off, nothing touches the disk.

`.env` holds `NAME=value` lines in UTF-8. It allows `export`, `#` comments, `${VAR}` and `${VAR:-default}`, double
quotes (with `\n`, `\t`, `\"` and `\\`) and single quotes (with nothing replaced).
A quoted value may span lines.
]]

local CLI_INTRODUCTION = [[
# The command line

<!-- Written by scripts/write-references.lua from each command's own help. -->

`hippo COMMAND --help` prints the same text. The exit code is 0 on success, 1 on failure, and 2 for a mistake in the
arguments. `tools`, `check`, `test` and `create --yes` need no key, and work with `${VAR}` unset.
]]

local function cell(text) return (text:gsub("|", "\\|")) end

local function describe_default(setting)
  local default = setting.default
  if type(default) == "table" then default = next(default) and table.concat(default, ",") or nil end
  return default ~= nil and ("`%s`"):format(default) or ""
end

---The providers' keys and addresses, a row for each provider.
---@return string section, table<string, true> names of the settings that it lists
local function providers_section()
  local lines, listed = { "## Providers\n\n| Provider | Key | Address | Its default |\n|---|---|---|---|" }, {}
  for _, vendor in ipairs(vendors) do
    local keys, address = {}, vendor.name:upper() .. "_BASE_URL"
    for index, key in ipairs(vendor.keys or {}) do
      keys[index], listed[key:upper()] = ("`%s`"):format(key:upper()), true
    end
    listed[address] = true
    local default = vendor.base_url or "See [clouds](clouds.md)."
    lines[#lines + 1] = ("| %s | %s | `%s` | %s |"):format(vendor.name, table.concat(keys, " or "), address, default)
  end
  return table.concat(lines, "\n") .. "\n", listed
end

local function settings_page()
  local providers, is_listed = providers_section()
  local lines = { SETTINGS_INTRODUCTION, providers }
  for _, area in ipairs(declared.areas) do
    lines[#lines + 1] = ("## %s\n\n| Name | Type | Default | Meaning |\n|---|---|---|---|"):format(area.title)
    for _, setting in ipairs(tables.only(area.settings, function(each) return not is_listed[each.name] end)) do
      local kind = setting.choices and table.concat(setting.choices, ", ") or setting.type
      kind = kind .. (setting.per_turn and "; per turn" or "")
      lines[#lines + 1] = ("| `%s` | %s | %s | %s |"):format(
        setting.name,
        kind,
        describe_default(setting),
        cell(setting.help)
      )
    end
    lines[#lines + 1] = ""
  end
  return table.concat(lines, "\n")
end

---@return string[] entries of the help's options and arguments, each with all its lines
local function entries_of(help)
  local entries = {}
  for section in (help .. "\n\n"):gmatch("%f[^\n][OA]%a+s:(\n.-)\n\n") do
    for line in section:gmatch("\n[^\n]+") do
      local goes_on = entries[1] and (line:find("^\n" .. (" "):rep(20)) or entries[#entries]:find("^\n +%-%a %u+, "))
      entries[#entries + (goes_on and 0 or 1)] = (goes_on and entries[#entries] or "") .. line
    end
  end
  return entries
end

local function help_of(parser) return (parser:get_help():gsub("\n *%-h, %-%-help[^\n]*", "")) end

---What several subcommands have in common is listed once, under their command.
local function add_help(lines, parser, title, listed)
  local help, counts, common = help_of(parser), {}, {}
  for _, entry in ipairs(listed or {}) do
    help = help:gsub(entry:gsub("%p", "%%%0") .. "%f[\n\0]", "")
  end
  help = (help .. "\n\n"):gsub("%f[^\n]%a+:\n\n", ""):gsub("\n\n+", "\n\n")
  for _, command in ipairs(parser._commands) do
    for _, entry in ipairs(entries_of(help_of(command))) do
      counts[entry] = (counts[entry] or 0) + 1
      common[#common + 1] = counts[entry] == 2 and entry or nil
    end
  end
  help = help:gsub("%s+$", "") .. (common[1] and "\n\nWhere a command below takes them:" .. table.concat(common) or "")
  lines[#lines + 1] = ("## %s\n\n```\n%s\n```\n"):format(title, help)
  for _, command in ipairs(parser._commands) do
    add_help(lines, command, title .. " " .. command._name, common)
  end
end

local function cli_page()
  local lines = { CLI_INTRODUCTION }
  for _, command in ipairs(cli.commands) do
    local module = require("hippodb_agent.hosts.cli." .. command[1])
    if module.configure then
      add_help(lines, cli.parser(command[1], command[2]), "hippo " .. command[1])
    else
      lines[#lines + 1] = ("## hippo %s\n\n```\n%s```\n"):format(command[1], module.usage)
    end
  end
  return table.concat(lines, "\n")
end

local LUA_TYPES = { list = "string[]", json = "table", url = "string", path = "string" }

local function settings_class()
  local lines = { "---@meta\n-- Written by scripts/write-references.lua.\n\n---@class hippo.Settings" }
  for _, area in ipairs(declared.areas) do
    for _, setting in ipairs(area.settings) do
      local is_always_set = setting.default ~= nil or setting.name == "DATA_DIR" or setting.name == "LOG_DIR"
      local name = setting.name:lower() .. (is_always_set and "" or "?")
      local kind = setting.callable and "string|hippo.KeyFunction" or LUA_TYPES[setting.type] or setting.type
      lines[#lines + 1] = ("---@field %s %s"):format(name, kind)
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

local FILES =
  { ["docs/settings.md"] = settings_page, ["docs/cli.md"] = cli_page, ["lua/meta/settings.lua"] = settings_class }
for name, page in pairs(FILES) do
  local file <close> = assert(io.open((arg[1] or ".") .. "/" .. name, "w"))
  assert(file:write(page()))
end

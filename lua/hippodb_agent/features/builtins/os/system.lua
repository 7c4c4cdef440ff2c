---`os_system_info`.
local exec = require("hippodb_agent.lib.exec")

local function output_of(...)
  local result = exec({ ... }, { timeout_ms = 5000 })
  return result and result.ok and result.stdout:match("^[^\n]*") or ""
end

local function system_info()
  local name, host, release, machine = output_of("uname", "-snrm"):match("^(%S+) (%S+) (%S+) (%S+)$")
  local locale, encoding = (os.getenv("LC_ALL") or os.getenv("LANG") or "C"):match("^([^.]*)%.?(.*)$")
  return {
    os = name,
    os_version = release,
    hostname = host,
    architecture = machine,
    username = output_of("id", "-un"),
    home_directory = os.getenv("HOME"),
    locale = locale,
    encoding = encoding ~= "" and encoding or nil,
    lua_version = _VERSION,
  }
end

---@return hippo.Tool[]
return function()
  return {
    {
      name = "os_system_info",
      description = "The operating system, host name, user name and locale of the machine that you run on",
      effect = "read",
      always_on = true,
      run = system_info,
    },
  }
end

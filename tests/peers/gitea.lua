-- Run by scripts/check-gitea.
local encoding = require("hippodb_agent.lib.encoding")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local wait_until = require("support.processes").wait_until

local USERS, PASSWORD = { "ann", "bob" }, "a-password-for-the-check"
local port = require("support.nats").free_port()
local url = "http://127.0.0.1:" .. port
local CONFIG = [[
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
]]
local home = folders.with({ ["app.ini"] = CONFIG:format(port, url) })

local function run(command)
  local result = assert(hippo.exec(command))
  assert(result.ok, result.stderr .. result.stdout)
  return result.stdout
end

local function gitea(...)
  return { "env", "HOME=" .. home, "gitea", "--work-path", home, "--config", home .. "/app.ini", ... }
end

-- Plays a browser in which the user logs in, follows the link and agrees.
local function agree(user, link)
  local cookies = {}
  local function visit(address, form)
    local _, headers, body = encoding.build("", { form = form, cookies = cookies })
    local response = assert(hippo.http({ url = address, headers = headers, body = body }))
    for _, name in ipairs({ "i_like_gitea", "_csrf" }) do
      for value in (response.headers["set-cookie"] or ""):gmatch(name .. "=([^;]*)") do
        cookies[name] = value
      end
    end
    return response
  end
  local function hidden_fields(page)
    local fields = {}
    for name, value in page.body:gmatch('<input type="hidden" name="([^"]*)" value="([^"]*)"') do
      fields[name] = value
    end
    return fields
  end
  local login = hidden_fields(visit(url .. "/user/login"))
  login.user_name, login.password = user, PASSWORD
  visit(url .. "/user/login", login)
  local grant = hidden_fields(visit(link))
  grant.granted = "true"
  local back = assert(visit(url .. "/login/oauth/grant", grant).headers.location, "Gitea did not grant it")
  local page = assert(hippo.http(back))
  assert(page.ok, page.body)
end

run(gitea("migrate"))
local tokens = {}
for _, user in ipairs(USERS) do
  run(
    gitea(
      "admin",
      "user",
      "create",
      "--username",
      user,
      "--password",
      PASSWORD,
      "--email",
      user .. "@example.com",
      "--must-change-password=false"
    )
  )
  tokens[user] =
    run(gitea("admin", "user", "generate-access-token", "-u", user, "--scopes", "all", "--raw")):match("(%x+)%s*$")
end
local server <close> = assert(hippo.exec(gitea("web"), { stream = true }))
wait_until(function() return hippo.http(url .. "/api/healthz") end)
local application = assert(hippo.http({
  url = url .. "/api/v1/user/applications/oauth2",
  headers = { authorization = "token " .. tokens.ann },
  json = { name = "agent", redirect_uris = { "http://127.0.0.1/" }, confidential_client = false },
})):json()

local folder = home .. "/forge"
run({ os.getenv("HIPPO"), "create", folder, "--yes", "--openapi", url .. "/swagger.v1.json" })
local created = assert(files.read(folder .. "/agent.lua"))

local tool
local provider = require("support.provider").start(function(request)
  local last = request.messages[#request.messages]
  return last.role == "tool" and "Done."
    or { call = tool, args = { name = last.text:match("Create the repository (%w+)") } }
end)

-- Opens the created agent with its one credential for all replaced.
local function open(credential, on_event)
  local source, count = created:gsub("headers = %b{}", credential, 1)
  assert(count == 1, created)
  assert(fs.write_private(folder .. "/agent.lua", source))
  local agent = hippo.open(folder, {
    settings = provider:settings(),
    variables = { FORGE_API_URL = url .. "/api/v1" },
    use_environment = false,
    on_event = on_event,
  })
  for _, each in ipairs(agent:request("describe").tools) do
    tool = each.name:find("create_current_user_repo$") and each.name or tool
  end
  return agent
end

local function assert_owned(user, name)
  local found = assert(hippo.http(("%s/api/v1/repos/%s/%s"):format(url, user, name)))
  assert(found.ok and found:json().owner.login == user, ("%s does not own %s"):format(user, name))
  print(("ok: %s owns %s"):format(user, name))
end

do
  local agent <close> = open("bearer = function(ctx) return ctx.data.token end")
  for _, user in ipairs(USERS) do
    local turn = agent:chat("Create the repository token" .. user, { user = user, data = { token = tokens[user] } })
    assert(not turn.calls[1].is_error, hippo.json.encode(turn.calls))
    assert_owned(user, "token" .. user)
  end
end

do
  local finished = {}
  local agent <close> = open(("oauth = { client_id = %q }"):format(application.client_id), function(event)
    if event.type == "turn_finished" then finished[event.user] = event end
  end)
  for _, user in ipairs(USERS) do
    local turn = agent:chat("Create the repository oauth" .. user, { user = user })
    agree(user, assert(turn.waiting[1], hippo.json.encode(turn)).url)
    wait_until(function() return finished[user] end)
    assert_owned(user, "oauth" .. user)
  end
end
server:kill()
server:wait()
run({ "rm", "-rf", home })

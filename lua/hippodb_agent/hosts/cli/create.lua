---hippo create DIR: writes a new agent, from an interview or straight from an OpenAPI document.
local display = require("hippodb_agent.hosts.cli.display")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local plans = require("hippodb_agent.hosts.creator.plan")
local prose = require("hippodb_agent.lib.prose")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("dir", "The folder to write the agent in.")
  parser:option("--openapi", "A Swagger 2.0 or OpenAPI 3 document, in JSON or YAML."):argname("<file|url>")
  parser:flag("-y --yes", "Ask nothing and take every operation. Needs no model.")
  parser:flag("--force", "Replace files that are already there. A .env is never touched.")
  parser:option("--model", "provider/model for the interview, in place of MODEL. With --yes, it writes keywords.")
end

---@param plan hippo.Plan
---@return integer? exit_code, any err
local function create_at_once(plan, force)
  local folder = require("hippodb_agent.hosts.creator.folder").new(plan.folder)
  local project = require("hippodb_agent.hosts.creator.project").files(plan)
  local written, err = folder:write(project, force)
  if not written then return nil, err and err.code == "exists" and err.message .. "; --force replaces them" or err end
  print(
    ("Wrote %d files in %s, with %s."):format(#project, plan.folder, prose.count(math.max(#plan:chosen(), 1), "tool"))
  )
  local report = folder:verify()
  if not report.ok then
    local command = report.test and "test" or "check"
    return nil, ("`hippo %s` fails on what was written:\n%s"):format(command, report[command])
  end
  print("It passes `hippo check` and `hippo test`: " .. display.printable(report.test:match("[^\n]*$")))
  local word = plan.folder:find("[^%w_./\128-\255-]") and "'" .. plan.folder:gsub("'", "'\\''") .. "'" or plan.folder
  print("Next, copy .env.example to .env in that folder, fill it in, and run: hippo chat " .. word)
  return 0
end

---@return integer? exit_code, any err
local function create_by_interview(plan, args, settings)
  local interview = require("hippodb_agent.hosts.creator.interview").new(
    plan,
    { force = args.force, settings = settings, model = args.model }
  )
  local agent <close> = hippo.open(interview:role(), { settings = { model = args.model } })
  local about = assert(agent:request("describe", { brief = true }))
  if about.model_error then
    return nil, ("%s\nThe interview needs a model; with --yes none is needed."):format(about.model_error.message)
  end
  display.note("Say what the agent should do, and which API it should use, if any.")
  require("hippodb_agent.hosts.cli.chat").session(agent, { agent = plan.folder })
  if interview.verified then return 0 end
  return nil,
    next(interview.folder.written) and "the agent was written, but has not passed its checks" or "no agent was written"
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  local existing = fs.stat(args.dir)
  if args.dir == "" or existing and existing.type ~= "directory" then
    return nil, ("%q is not a folder"):format(args.dir)
  end
  local plan = plans.new(args.dir)
  local settings = require("hippodb_agent.agent.settings").load({ use_environment = true, use_dotenv = false })
  if args.openapi then
    local api, problem = require("hippodb_agent.features.openapi").read(args.openapi, { settings = settings })
    if not api then
      return nil, display.printable(problem --[[@as string]])
    end
    for _, message in ipairs(api.skipped) do
      display.note("left out: %s", message)
    end
    for _, message in ipairs(api.warnings) do
      display.note("warning: %s", message)
    end
    plan:import(api)
  end
  if args.yes and args.model then
    local count, err = require("hippodb_agent.hosts.creator.search_words").write(plan, args.model)
    if err then return nil, "nothing was written, since the model failed: " .. err.message end
    display.note("The model wrote keywords and examples for %s.", prose.count(count, "tool"))
  end
  if args.yes then return create_at_once(plan, args.force) end
  return create_by_interview(plan, args, settings)
end

return M

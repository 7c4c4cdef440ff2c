-- The creator as an agent: a model that fills in a plan by talking to the user.
local assets = require("hippodb_agent.core.assets")
local hippo = require("hippodb_agent")

local SLOW_TOOL_MS = 600000 -- reading a large document, or testing what was written

local IDENTITY = "Ask what the agent is for and who will talk to it. Write its system prompt yourself."
local API = "Show the system prompt. Next is the API, unless it is settled: an OpenAPI document (a file or a URL), "
  .. "a server to probe for one, or endpoints to add by hand. With no API the agent is a small starter."
local OPERATIONS = "Show the groups, report any operations that were left out, and ask which are wanted. Fewer tools "
  .. "make a better agent. After that come the API's address and how it is authorised."
local BACKEND = "If more than twelve tools are chosen, call creator_write_search_words. Next, settle the API's address "
  .. "and how it is authorised. The user puts keys and passwords in .env afterwards."
local SEED = "Next, propose what the agent should know at the start: terms, usual phrases, workflows and house rules."
local SCENARIOS = "Next, propose a few realistic messages for each group, with the tools that each should call."
local PREVIEW = "Offer a preview. When the user agrees, call creator_generate."
local REPORT = "Never say that the agent works unless this report says ok. If it does, tell the user to copy "
  .. ".env.example to .env, fill it in, run `hippo chat` on the folder, and type quit here. If not, mend the cause: "
  .. "change the plan and generate again, or else use creator_edit_file and creator_verify. After three attempts, stop "
  .. "and say what still fails."

---What the model is told after each tool. Given all the steps at once, a small model recites them and records nothing.
local AFTER = {
  creator_set_identity = API,
  creator_import_openapi = OPERATIONS,
  creator_probe_api = OPERATIONS,
  creator_add_endpoint = "Ask whether there are more endpoints. If not: " .. BACKEND,
  creator_select_endpoints = BACKEND,
  creator_set_backend = SEED,
  creator_set_seed = SCENARIOS,
  creator_add_test_scenario = PREVIEW,
  creator_generate = REPORT,
  creator_verify = REPORT,
}

---@class hippo.Interview
---@field plan hippo.Plan
---@field folder hippo.ProjectFolder
---@field force boolean? overwrite without asking
---@field settings hippo.Settings?
---@field model string? in place of MODEL
---@field verified boolean? whether the files were written, and then passed
---@field package said string[] the user's messages
local Interview = {}
Interview.__index = Interview

---Whether the user typed `address` as a whole. Any other may come from a document that wants the model to fetch it.
---@param address string
---@return boolean
function Interview:was_said(address)
  local pattern = "[%s\"'`(<]" .. address:gsub("%p", "%%%0") .. "/?[.,;!?\"'`)>]*%s"
  return (" " .. table.concat(self.said, " ") .. " "):find(pattern) ~= nil
end

---Has each tool that succeeds tell the model what comes next.
---@private
---@param tools hippo.Tool[] changed
---@return hippo.Tool[] tools
function Interview:guided(tools)
  for _, tool in ipairs(tools) do
    local run, step = tool.run, AFTER[tool.name]
    function tool.run(args, ctx, call)
      local result, err = run(args, ctx, call)
      if result and step then
        call.turn:note(("[%s]"):format(self.plan.system_prompt and step or IDENTITY .. " Then: " .. step))
      end
      return result, err
    end
  end
  return tools
end

---@return hippo.Role
function Interview:role()
  return hippo.agent({
    name = "agent_creator",
    display_name = "The creator",
    system_prompt = assets.get("hosts/creator/prompt.txt"),
    builtins = {},
    tools = {
      self:guided(require("hippodb_agent.hosts.creator.api_tools")(self)),
      self:guided(require("hippodb_agent.hosts.creator.project_tools")(self)),
    },
    hooks = {
      hippo.hook({
        name = "note_user_words",
        on = "turn_start",
        run = function(turn) table.insert(self.said, turn.text) end,
      }),
    },
    settings = {
      memory = false,
      journal = false,
      logs = false,
      enable_tool_discovery = false,
      history_window = 100,
      watchdog_ms = SLOW_TOOL_MS,
      tool_timeout_ms = SLOW_TOOL_MS,
    },
  })
end

local M = {}

---@param plan hippo.Plan
---@param options { force: boolean?, settings: hippo.Settings?, model: string? }?
---@return hippo.Interview
function M.new(plan, options)
  options = options or {}
  local folder = require("hippodb_agent.hosts.creator.folder").new(plan.folder)
  return setmetatable({
    plan = plan,
    folder = folder,
    force = options.force,
    settings = options.settings,
    model = options.model,
    said = {},
  }, Interview)
end

return M

-- The interview's tools for the agent's identity, seed and scenarios, and for writing and mending its files.
local check = require("hippodb_agent.lib.check")
local hippo = require("hippodb_agent")
local plans = require("hippodb_agent.hosts.creator.plan")
local project = require("hippodb_agent.hosts.creator.project")
local scenarios = require("hippodb_agent.hosts.testing.scenarios")
local text = require("hippodb_agent.core.text")
local yaml_text = require("hippodb_agent.hosts.creator.yaml_text")

local json = hippo.json

local MAX_SHOWN_BYTES = 8000

local function list_of(fields, description)
  return { "array?", description, items = assert(require("hippodb_agent.lib.schema").normalize(fields)) }
end

local SEED = {
  concepts = list_of({ label = "string", description = "string", aliases = "string[]?", tags = "string[]?" }, "Terms"),
  intents = list_of({ phrases = "string[]", tools = "string[]" }, "What users say, and the tools that it calls for"),
  bridges = list_of({ concept = "string", tools = "string[]" }, "The tools that go with a concept's label"),
  workflows = list_of({ name = "string", description = "string?", chain = "string[]" }, "Tools used in order"),
  rules = list_of({ label = "string", when = "string", ["then"] = "string", tools = "string[]?" }, "Advice"),
}

local SCENARIO = {
  message = "string",
  tools = { "string[]?", "Each must be called" },
  not_tools = "string[]?",
  reply = { "object?", properties = { contains = { type = "array", items = { type = "string" } } } },
  status = { "string?", "Give waiting for a tool that needs approval", enum = { "completed", "waiting" } },
}

local function tool_names(plan)
  local names = { words_count = not plan:chosen()[1] or nil }
  for _, operation in ipairs(plan:chosen()) do
    names[operation.name] = true
  end
  return names
end

local function seed_problem(plan, seed)
  local names = tool_names(plan)
  for _, section in ipairs(json.keys(seed)) do
    for _, entry in ipairs(seed[section]) do
      for _, name in ipairs(entry.tools or entry.chain or {}) do
        if not names[name] then
          return ("%s: %q is not a chosen tool%s"):format(section, name, check.suggest(name, names))
        end
      end
    end
  end
  local _, problem = require("hippodb_agent.features.memory.seed").parse(yaml_text.encode(seed), "seed.yaml")
  return problem and tostring(problem)
end

local function scenarios_problem(plan, list)
  return select(2, scenarios.parse(yaml_text.encode(json.array(list)), "spec/scenarios.yaml", tool_names(plan)))
end

-- The seed and the scenarios were right when they were set, but the choice of tools may have changed since.
local function plan_problem(plan)
  return plan.seed and seed_problem(plan, plan.seed) or scenarios_problem(plan, plan.scenarios)
end

local function set_seed(plan, args)
  local seed, counts = {}, {}
  for section in pairs(SEED) do
    seed[section] = args[section] or (plan.seed or {})[section]
    counts[section] = #(seed[section] or {})
  end
  local problem = seed_problem(plan, json.order(seed, { "concepts", "intents", "bridges", "workflows", "rules" }))
  if problem then return nil, problem end
  plan.seed = seed
  return counts
end

local function add_scenarios(plan, args)
  local list = table.move(plan.scenarios, 1, args.replace and 0 or #plan.scenarios, 1, {})
  table.move(args.scenarios, 1, #args.scenarios, #list + 1, list)
  local problem = scenarios_problem(plan, list)
  if problem then return nil, problem end
  plan.scenarios = list
  return { scenarios = #list }
end

local function status(interview)
  local plan = interview.plan
  return {
    folder = plan.folder,
    name = plan.name,
    display_name = plan:title(),
    system_prompt = plan.system_prompt or hippo.null,
    endpoints = #plan.operations,
    chosen = #plan:chosen(),
    url = plan.url or hippo.null,
    auth = plan.credentials[1] and plan.credentials[1].kind or "none",
    has_seed = plan.seed ~= nil,
    scenarios = #plan.scenarios,
    problem = plan_problem(plan),
    written_and_verified = interview.verified == true,
  }
end

local function preview(interview, args)
  local listing = {}
  for i, file in ipairs(project.files(interview.plan)) do
    if file.path == args.file then
      local content = args.on_disk and interview.folder.written[file.path] or file.text
      local part = text.cut(text.repair(content:sub((args.offset or 0) + 1)), MAX_SHOWN_BYTES)
      local shown = (args.offset or 0) + #part
      return shown < #content and ("%s\n[For more, give offset %d]"):format(part, shown) or part
    end
    listing[i] = ("%s (%d bytes)"):format(file.path, #file.text)
  end
  if args.file then return nil, "there is no such file; there are: " .. table.concat(listing, ", ") end
  return table.concat(listing, "\n")
end

local function verify(interview)
  if not next(interview.folder.written) then return nil, "nothing has been generated yet" end
  local report = interview.folder:verify()
  interview.verified = report.ok
  report.check = text.cut(report.check or "", MAX_SHOWN_BYTES)
  report.test = report.test and text.cut(report.test, MAX_SHOWN_BYTES)
  return report
end

---@param interview hippo.Interview
---@return hippo.Tool[]
return function(interview)
  local plan, folder = interview.plan, interview.folder
  return {
    hippo.tool({
      name = "creator_set_identity",
      description = "Name the agent and give it its system prompt.",
      parameters = { name = { "string", "Short, such as shop" }, display_name = "string?", system_prompt = "string" },
      run = function(args)
        local prompt = args.system_prompt
        plan.name, plan.display_name = plans.identifier(args.name), args.display_name
        plan.system_prompt = prompt:find("{manifest}", 1, true) and prompt or text.trim(prompt) .. "\n\n{manifest}"
        return { name = plan.name }
      end,
    }),
    hippo.tool({
      name = "creator_set_seed",
      description = "Set what the agent knows at the start. Each section that is given replaces the last.",
      parameters = SEED,
      run = function(args) return set_seed(plan, args) end,
    }),
    hippo.tool({
      name = "creator_write_search_words",
      description = "Write keywords and example requests for every chosen tool, so that it can be found.",
      run = function()
        local count, err = require("hippodb_agent.hosts.creator.search_words").write(plan, interview.model)
        return { written = count, chosen = #plan:chosen(), error = err and err.message }
      end,
    }),
    hippo.tool({
      name = "creator_add_test_scenario",
      description = "Add scenarios, which `hippo test --live` runs against the real model and API.",
      parameters = {
        scenarios = { "array", items = list_of(SCENARIO).items },
        replace = { "boolean?", "Drop the earlier ones" },
      },
      run = function(args) return add_scenarios(plan, args) end,
    }),
    hippo.tool({
      name = "creator_show_status",
      description = "Show what is known so far.",
      effect = "read",
      run = function() return status(interview) end,
    }),
    hippo.tool({
      name = "creator_preview",
      description = "Show one of the agent's files, or with no file list them all.",
      parameters = {
        file = "string?",
        offset = { "integer?", "In bytes", minimum = 0 },
        on_disk = { "boolean?", "As it was last written or edited, rather than as it would be generated now" },
      },
      effect = "read",
      run = function(args) return preview(interview, args) end,
    }),
    hippo.tool({
      name = "creator_generate",
      description = "Write the agent's files, then check and test them.",
      atomic = true,
      approval = function()
        local conflicts = interview.force and {} or folder:conflicts(project.files(plan))
        return conflicts[1] and "This replaces your files: " .. table.concat(conflicts, ", ")
      end,
      run = function(_, _, call)
        local problem = plan_problem(plan)
        if problem then return nil, problem end
        local written, err = folder:write(project.files(plan), interview.force or call.approved_by ~= nil)
        if not written then return nil, err end
        return verify(interview)
      end,
    }),
    hippo.tool({
      name = "creator_edit_file",
      description = "Replace a piece of text in a generated file. Generating again undoes the edit.",
      parameters = { file = "string", old = { "string", "It must occur exactly once", minLength = 1 }, new = "string" },
      approval = "The model wrote this change, and the checks will run it on your machine.",
      run = function(args)
        interview.verified = false
        local edited, err = folder:edit(args.file, args.old, args.new)
        return edited and "Edited. Call creator_verify.", err
      end,
    }),
    hippo.tool({
      name = "creator_verify",
      description = "Check and test the files as they are now.",
      run = function() return verify(interview) end,
    }),
  }
end

---Lists the skills in the prompt, and adds the tool that loads one. A skill grants no tool and no approval.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local gateway_feature = require("hippodb_agent.features.gateway.feature")
local json = require("hippodb_agent.core.json")
local loader = require("hippodb_agent.agent.loader")
local reading = require("hippodb_agent.features.skills.reading")

local M = {}

local HEADING = "Skills. When a task matches one, call skill_load first, and follow its instructions.\n"

---@param runtime hippo.Runtime
---@return table<string, hippo.Skill>
local function read_skills(runtime)
  local root, skills = files.join(runtime.dir, "skills"), {}
  for _, name in ipairs(fs.list(root) or {}) do
    local folder = root .. "/" .. name
    local is_folder = not name:find("^%.") and (fs.stat(folder) or {}).type == "directory"
    if runtime.options.watch then loader.note(runtime.files, folder .. "/SKILL.md") end
    if is_folder then
      local skill, problem = reading.skill(folder, name)
      skills[name] = skill
      if problem then runtime:warn("a skill was not loaded: %s", problem) end
      if skill and skill.asks_for_tools then runtime:warn("the skill %q: allowed-tools grants nothing here", name) end
    elseif name:lower():find("%.md$") and name:lower() ~= "readme.md" then
      runtime:warn("a skill was not loaded: %s must be skills/NAME/SKILL.md", folder)
    end
  end
  return skills
end

---@param skill hippo.Skill
---@return string
local function instructions_of(skill)
  local paths = reading.list(skill)
  local more = paths[1] and "\n\nIts files, which skill_load gives with `file`: " .. table.concat(paths, ", ") or ""
  return ("<skill name=%s>\n%s%s\n</skill>"):format(json.encode(skill.name), skill.body, more)
end

---For the model the instructions become a note, which is sent once and outlasts compaction.
---@param skill hippo.Skill
---@param file string?
---@param call hippo.Call
---@return string? text, hippo.Error? err
local function load_skill(skill, file, call)
  if file and file ~= "" and file ~= "SKILL.md" then return reading.file(skill, file) end
  if call.source ~= "model" then return instructions_of(skill) end
  local turn, key = call.turn, "skill:" .. skill.name
  local instructions = gateway_feature.publish(turn, instructions_of(skill))
  if turn:noted(key) == instructions then return "This skill is already loaded, above. Follow it." end
  turn:note(instructions, { key = key })
  return "The skill is loaded."
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local skills = read_skills(runtime)
  local names, lines = json.keys(skills), {}
  if not names[1] then return end
  for i, name in ipairs(names) do
    lines[i] = ("- %s: %s"):format(name, skills[name].description)
  end
  runtime:add_prompt(HEADING .. table.concat(lines, "\n"))
  runtime:add_tool({
    name = "skill_load",
    description = "Load a skill's instructions, or one of its files",
    parameters = {
      type = "object",
      required = { "name" },
      properties = { name = { type = "string", enum = names }, file = { type = "string" } },
    },
    effect = "read",
    builtin = true,
    always_on = true,
    traits = { published = true },
    run = function(args, _, call) return load_skill(skills[args.name], args.file, call) end,
  })
  runtime:on("check", function(_, report) table.insert(report.notes, "skills: " .. table.concat(names, ", ")) end)
end

return M

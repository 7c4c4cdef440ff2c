-- Fails on an import from a lower row of lua/hippodb_agent/, or on a circle between packages. Any string that names a
-- module counts as an import, so one that is loaded late is checked too. One that `lazy` names must also exist.
-- A feature that each runtime copies may be imported only by another such, since any other would get a new copy.
-- usage: lua5.4 scripts/check-imports.lua FILE...
local ROWS = { lib = 1, http = 2, agent = 3, features = 4, hosts = 5 }

-- A package is a folder or a file directly in a row. Modules outside the rows are the public names, which any
-- program may use; in the library only hosts do.
local function package_of(module)
  local row, name = module:match("^([%w_]+)%.?([%w_]*)")
  if not ROWS[row] then return "public", ROWS.hosts end
  return row .. "." .. (name == "" and "init" or name), ROWS[row]
end

local is_copied = {}
do
  local file <close> = assert(io.open("lua/hippodb_agent/features/init.lua"))
  for module in file:read("a"):match("local COPIED = (%b{})"):gmatch('"hippodb_agent%.([%w_.]+)"') do
    is_copied[module] = true
  end
end

local imports, problems = {}, {}
for _, path in ipairs(arg) do
  local own_name = path:match("hippodb_agent/(.*)%.lua$"):gsub("/", ".")
  local from, row = package_of(own_name)
  local may_import_copies = own_name == "features.init" or is_copied[own_name:gsub("%.init$", "")]
  local number = 0
  imports[from] = imports[from] or {}
  for line in io.lines(path) do
    number = number + 1
    local deferred = line:match('^local [%w_]+ = lazy%("([%w_.]+)"')
    if deferred and not package.searchpath(deferred, "lua/?.lua;lua/?/init.lua") then
      problems[#problems + 1] = ("%s:%d: there is no module %s"):format(path, number, deferred)
    end
    for module in line:gmatch('"hippodb_agent%.([%w_.]+)"') do
      local to, its_row = package_of(module)
      local place = ("%s:%d"):format(path, number)
      if is_copied[module] and not may_import_copies then
        problems[#problems + 1] = ("%s: %s must move to IMPORTED in features/init.lua"):format(place, module)
      end
      if not module:find("^core%.") and to ~= from then
        if its_row > row then problems[#problems + 1] = ("%s: %s is in a lower row"):format(place, module) end
        imports[from][to] = place
      end
    end
  end
end

local visited = {}
local function visit(name, trail)
  if visited[name] == "open" then problems[#problems + 1] = ("a circle through %s:%s"):format(name, trail) end
  if visited[name] then return end
  visited[name] = "open"
  for other, place in pairs(imports[name] or {}) do
    visit(other, ("%s\n  %s imports %s"):format(trail, place, other))
  end
  visited[name] = "done"
end
for name in pairs(imports) do
  visit(name, "")
end

for _, problem in ipairs(problems) do
  io.stderr:write(problem, "\n")
end
os.exit(#problems == 0)

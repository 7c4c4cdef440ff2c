-- Eight published documents. What a request must look like is read from each document here, apart from the reader.
local api_mock = require("support.api_mock")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local openapi = require("hippodb_agent.features.openapi")
local sample = require("hippodb_agent.hosts.creator.sample")
local uri = require("hippodb_agent.lib.schema.uri")
local yaml = require("hippodb_agent.lib.yaml")

local json, shared = hippo.json, os.getenv("HIPPO_SHARED")
if not shared then return pending("real OpenAPI documents need HIPPO_SHARED") end
local data = shared .. "/data/openapi/"

local listed = {}
for line in io.lines(data .. "operations.jsonl") do
  local entry = json.decode(line)
  listed[entry.file] = listed[entry.file] or {}
  table.insert(listed[entry.file], entry.method .. " " .. entry.path)
end

local function resolved(document, node)
  return node and node["$ref"] and resolved(document, uri.follow(document, node["$ref"]:sub(2))) or node
end

local function unescaped(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

local function check_parameter(parameter, args, request)
  local name, place = parameter.name, parameter["in"]
  local value = args[place .. "_" .. name] or args[name]
  if place == "query" and type(value) ~= "table" then
    local pair = "&" .. name .. "=" .. tostring(value) .. "&"
    local query = "&" .. unescaped(request.target:match("%?(.*)") or "") .. "&"
    assert(query:find(pair, 1, true) or value == nil and not parameter.required, "the query lacks " .. pair)
  elseif place == "query" then
    assert(unescaped(request.target):find(name .. "=", 1, true) or json.kind(value) == "object", "no " .. name)
  elseif place == "header" and (parameter.required or value) then
    assert.equal(tostring(value), request.headers[name:lower()])
  elseif place == "formData" then
    assert(request.body:find(name, 1, true), "the form lacks " .. name)
  end
end

local function check_body(document, declared, args, request)
  local media_type = (request.headers["content-type"] or ""):match("^[^;]*")
  local media = assert(declared[media_type], "the body was sent as " .. media_type)
  if not media_type:find("json") then return assert(#request.body > 0) end
  local body = assert(json.decode(request.body))
  if args.body ~= nil and json.encode(args.body) == request.body then return end
  for name, property in pairs(resolved(document, media.schema).properties or {}) do
    assert(body[name] ~= nil or property.readOnly or resolved(document, property).readOnly, "the body lacks " .. name)
  end
  for name, value in pairs(body) do
    assert.same(args["body_" .. name] or args[name], value)
  end
end

local function check_request(document, operation, args, request)
  local item = document.paths[operation.path]
  local source = item[operation.method:lower()]
  local path = operation.path:match("^[^#]*"):gsub("{(.-)}", function(name) return tostring(args[name]) end)
  assert.equal(operation.method .. " " .. path, request.method .. " " .. unescaped(request.target:match("^[^?]*")))
  local declared = source.requestBody and resolved(document, source.requestBody).content
  for _, owner in ipairs({ item, source }) do
    for _, entry in ipairs(owner.parameters or {}) do
      local parameter = resolved(document, entry)
      check_parameter(parameter, args, request)
      for _, media_type in ipairs(parameter["in"] == "body" and (source.consumes or document.consumes) or {}) do
        declared = declared or {}
        declared[media_type] = parameter
      end
    end
  end
  if declared then check_body(document, declared, args, request) end
end

local function created_agent(path, url)
  local folder, variables = folders.with() .. "/made", {}
  local made =
    assert(hippo.exec({ os.getenv("HIPPO"), "create", folder, "--openapi", path, "--yes" }, { timeout_ms = 300000 }))
  assert(made.ok, made.stderr)
  assert.matches(" 0 failures / 0 errors / 0 pending", made.stdout)
  for name in assert(files.read(folder .. "/.env.example")):gmatch("\n(MADE_[%u_]+)=") do
    variables[name] = name:find("URL$") and url or "credential"
  end
  return api_mock.open(folder, variables)
end

local function plain(request)
  local boundary = (request.headers["content-type"] or ""):match("boundary=(.*)")
  local body = boundary and request.body:gsub(boundary:gsub("%p", "%%%0"), "") or request.body
  return { request.method, request.target, body }
end

describe("every operation sends the right request, imported and generated, in", function()
  for _, file in ipairs(json.keys(listed)) do
    it(file, function()
      local mock <close> = api_mock.listen()
      local text = assert(files.read(data .. file))
      local document, api = json.decode(text) or yaml.decode(text), assert(openapi.read(data .. file))
      local role = 'return hippo.agent({ name = "a", backends = { a = { url = "${URL}", openapi = "${FILE}" } } })'
      local imported <close> =
        api_mock.open(folders.with({ ["agent.lua"] = role }), { URL = mock.url, FILE = data .. file })
      local generated <close> = created_agent(data .. file, mock.url)
      local found, names = {}, {}
      for i, operation in ipairs(api.operations) do
        found[i] = operation.method .. " " .. operation.path
        assert(operation.name:find("^[%w_-]+$") and #operation.name <= 64 and not names[operation.name], operation.name)
        assert(#json.encode(operation.parameters) <= openapi.MAX_SCHEMA_BYTES, operation.name)
        names[operation.name], mock.requests = true, {}
        local args = assert(sample.arguments(operation.parameters, true), operation.name)
        for _, agent in ipairs({ imported, generated }) do
          local call, waited = agent.run(operation.name, args)
          assert(not call.is_error, json.encode(call))
          assert.equal(operation.method == "DELETE", waited)
        end
        local right, problem = pcall(check_request, document, operation, args, mock.requests[1])
        assert(right, ("%s: %s"):format(operation.name, type(problem) == "table" and problem.message or problem))
        assert.same(plain(mock.requests[1]), plain(mock.requests[2]))
      end
      table.sort(found)
      table.sort(listed[file])
      assert.same(listed[file], found)
    end)
  end
end)

-- Google Vertex AI: Gemini and Claude, each under its publisher, with an OAuth token.
local encoding = require("hippodb_agent.lib.encoding")

local HOSTS = { global = "aiplatform", us = "aiplatform.us.rep", eu = "aiplatform.eu.rep" }

local function bearer(key) return { authorization = key and "Bearer " .. key } end

local function url(model, publisher, method)
  local name = encoding.escape(model.name):gsub("%%40", "@")
  return ("%s/publishers/%s/models/%s:%s"):format(model.base_url, publisher, name, method)
end

local function claude(dialect)
  return {
    auth = bearer,
    url = function(model, stream) return url(model, "anthropic", stream and "streamRawPredict" or "rawPredict") end,
    head = function(...)
      local head = dialect.head(...)
      head.model, head.anthropic_version = nil, "vertex-2023-10-16"
      return head
    end,
  }
end

local function gemini()
  return {
    auth = bearer,
    url = function(model, stream)
      return url(model, "google", stream and "streamGenerateContent?alt=sse" or "generateContent")
    end,
  }
end

---@type hippo.ModelTable
return {
  default = "gemini-3.8-flash",
  families = {
    { match = "", adds_tools = false },
    { match = "^claude%-", dialect = "anthropic" },
    { match = "^gemini%-[12]%.", call_ids = false },
  },
  maker = function(name) return name:find("^claude%-") and "anthropic" or "gemini", name end,
  address = function(_, settings)
    local project, location = settings.google_cloud_project, settings.google_cloud_location
    if not (project and project:find("^[%w.:-]+$")) then return nil, "GOOGLE_CLOUD_PROJECT" end
    if not location:find("^[%l%d-]+$") then return nil, "GOOGLE_CLOUD_LOCATION" end
    local host = HOSTS[location] or location .. "-aiplatform"
    return ("https://%s.googleapis.com/v1/projects/%s/locations/%s"):format(host, project, location)
  end,
  adapt = function(model, dialect) return model.dialect == "anthropic" and claude(dialect) or gemini() end,
}

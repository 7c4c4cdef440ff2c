---How an error's code reads in HTTP.
local M = {}

local STATUSES = {
  invalid = 400,
  context_window = 400,
  unauthenticated = 401,
  forbidden = 403,
  foreign_host = 403,
  foreign_origin = 403,
  not_found = 404,
  method_not_allowed = 405,
  conflict = 409,
  expired = 410,
  too_large = 413,
  busy = 429,
  quota = 429,
  rate_limit = 429,
  unsupported = 501,
  -- The provider's or the memory server's faults. A key of ours that they refuse is not the caller's 401.
  auth = 502,
  bad_request = 502,
  connection = 502,
  invalid_output = 502,
  overloaded = 502,
  unavailable = 503,
  timeout = 504,
}

local HEADERS = {
  [401] = { ["www-authenticate"] = "Bearer" },
  [429] = { ["retry-after"] = 1 },
  [503] = { ["retry-after"] = 1 },
}

---@param err hippo.Error
---@return integer status, table<string, string|integer>? headers
function M.status_of(err)
  local status = STATUSES[err.code] or 500
  if err.code == "quota" then return status, { ["retry-after"] = err.retry_after } end
  return status, HEADERS[status]
end

---The body that tells of an error. It has `type` too, which OpenAI's clients read.
---@param err hippo.Error
---@return table
function M.body_of(err) return { error = { code = err.code, type = err.code, message = err.message } } end

---@param response hippo.Responder
---@param err hippo.Error
function M.send(response, err)
  local status, headers = M.status_of(err)
  response:json(status, M.body_of(err), headers)
end

return M

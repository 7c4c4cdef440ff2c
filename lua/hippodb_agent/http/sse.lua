---Server-sent events. A stream begins with its first event, so that until then a refusal can have its own status.
local M = {}

local HEADERS = { ["content-type"] = "text/event-stream", ["x-accel-buffering"] = "no" }
local KEEP_ALIVE_MS = 15000

---@param request hippo.HttpRequest
---@return boolean
function M.is_accepted(request) return (request.headers.accept or ""):find("text/event-stream", 1, true) ~= nil end

---@param response hippo.Responder
---@param frames string
function M.write(response, frames)
  if not response.status then response:start(200, HEADERS) end
  response:write(frames)
end

---@param response hippo.Responder
---@param data string one line
function M.send(response, data) M.write(response, "data: " .. data .. "\n\n") end

---Waits until the response is over or its client has left. On a stream, comments keep proxies from giving up.
---@param response hippo.Responder
---@param is_stream boolean
function M.attend(response, is_stream)
  while not response:wait_closed(KEEP_ALIVE_MS) do
    if is_stream then M.write(response, ":\n\n") end
  end
end

return M

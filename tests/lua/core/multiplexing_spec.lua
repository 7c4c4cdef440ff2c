local folders = require("support.folders")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.core.http")
local nats = require("support.nats")

local function certificate()
  local pem = folders.with({}) .. "/own.pem"
  local make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    .. ' -addext subjectAltName=IP:127.0.0.1 -keyout "$0" -out "$0"'
  assert(hippo.exec({ "sh", "-c", make, pem }).ok)
  return pem
end

local function start_all(count, url, pem)
  local transfers = {}
  for i = 1, count do
    transfers[i] = assert(http.start({ url = url, ca_file = pem, body = "{}", timeout_ms = 60000 }))
  end
  return transfers
end

-- Starts an HTTP/2 server. Returns it, a URL on it, its certificate and a function that reads its log.
local function serve(flags)
  local pem, port, root = certificate(), nats.free_port(), folders.with({ hello = "hi" })
  local command = 'PATH=$PATH:/usr/sbin; exec nghttpd -v -a 127.0.0.1 $0 -d "$1" "$2" "$3" "$3" >"$1/log"'
  local server = assert(hippo.exec({ "sh", "-c", command, flags, root, tostring(port), pem }, { stream = true }))
  local function log()
    local file <close> = io.open(root .. "/log")
    return file and file:read("a") or ""
  end
  while not log():find("listen") do
    assert.equal("timeout", select(2, server:read_line(10)).code)
  end
  return server, ("https://127.0.0.1:%d/hello"):format(port), pem, log
end

-- Sends POSTs, which may not be repeated, all at once to an HTTP/2 server. Returns how many connections it saw.
local function connections_for(count, max_streams, before)
  local _ <close>, url, pem, log = serve("-m " .. max_streams)
  local transfers = start_all(count, url, pem)
  for _, transfer in ipairs(before and before(transfers) or transfers) do
    assert.equal("hi", select(3, assert(transfer:wait())))
  end
  assert.equal(#transfers, select(2, log():gsub(":status: 200", "")))
  local seen, connections = {}, 0
  for id in log():gmatch("%[id=(%d+)%]") do
    if not seen[id] then connections = connections + 1 end
    seen[id] = true
  end
  return connections
end

describe("requests that start together over HTTPS", function()
  it("share one connection", function() assert.equal(1, connections_for(90, 100)) end)

  it("open one more for each that fills", function() assert.is_true(connections_for(450, 100) <= 5) end)

  it("keep within a server's lower limit of streams", function() assert.is_true(connections_for(90, 10) <= 9) end)

  it("are each sent once to a server that allows very few streams", function()
    for _, max_streams in ipairs({ 1, 2, 4 }) do
      connections_for(30, max_streams)
    end
  end)

  it("go on when the first is cancelled", function()
    local function cancel_first(transfers)
      table.remove(transfers, 1):close()
      return transfers
    end
    assert.equal(1, connections_for(5, 100, cancel_first))
  end)

  it("each get their own answer whole, while others are still sending", function()
    local _ <close>, url, pem = serve("--echo-upload")
    local senders = {}
    for i = 1, 40 do
      senders[i] = hippo.spawn(function()
        for round = 1, 3 do
          local body = ("%d.%d "):format(i, round):rep(1 << (i + 5 * round) % 17)
          local transfer = assert(http.start({ url = url, ca_file = pem, body = body, timeout_ms = 60000 }))
          assert.is_true(body == select(3, assert(transfer:wait())))
        end
      end)
    end
    for _, sender in ipairs(senders) do
      sender:wait()
    end
  end)

  it("all fail when nothing listens", function()
    for _, transfer in ipairs(start_all(20, "https://127.0.0.1:" .. nats.free_port(), certificate())) do
      assert.equal("connection", select(2, transfer:wait()).code)
    end
  end)
end)

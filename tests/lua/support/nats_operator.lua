-- A new NATS operator with one account and one user: a server's `config`, and the user's `credentials_file`.
local crypto = require("hippodb_agent.core.crypto")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

local M = {}

local OPERATOR, ACCOUNT, USER, SEED = 14 << 3, 0, 20 << 3, 18 << 3
local PKCS8_ED25519 = "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"

-- An nkey is its bytes and their CRC-16, in base32.
local function nkey(bytes)
  local crc, text, held, bits = 0, {}, 0, 0
  for i = 1, #bytes do
    crc = crc ~ bytes:byte(i) << 8
    for _ = 1, 8 do
      crc = (crc << 1 ~ (crc & 0x8000 ~= 0 and 0x1021 or 0)) & 0xffff
    end
  end
  bytes = bytes .. string.pack("<I2", crc)
  for i = 1, #bytes + 1 do
    local padding = -bits % 5
    held, bits = i <= #bytes and held << 8 | bytes:byte(i) or held << padding, bits + (i <= #bytes and 8 or padding)
    while bits >= 5 do
      bits = bits - 5
      local at = (held >> bits & 31) + 1
      text[#text + 1] = ("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"):sub(at, at)
    end
  end
  return table.concat(text)
end

local function openssl(secret, input, ...)
  local folder = folders.with({ key = PKCS8_ED25519 .. secret, input = input })
  local result = hippo.exec({ "openssl", ... }, { cwd = folder })
  return assert(result.ok and result.stdout, result.stderr)
end

local function new_key(kind)
  local secret = crypto.random(32)
  local public = openssl(secret, "", "pkey", "-inform", "DER", "-in", "key", "-pubout", "-outform", "DER"):sub(-32)
  local seed = nkey(string.char(SEED | kind >> 5, (kind & 31) << 3) .. secret)
  return { secret = secret, id = nkey(string.char(kind) .. public), seed = seed }
end

local URL_SAFE = { ["+"] = "-", ["/"] = "_", ["="] = "" }

local function base64url(bytes) return (crypto.base64(bytes):gsub("[+/=]", URL_SAFE)) end

local function jwt(issuer, subject, claims)
  claims.version = 2
  local body = hippo.json.encode({ iss = issuer.id, sub = subject.id, iat = os.time(), nats = claims })
  local signed = base64url('{"typ":"JWT","alg":"ed25519-nkey"}') .. "." .. base64url(body)
  local signature =
    openssl(issuer.secret, signed, "pkeyutl", "-sign", "-rawin", "-keyform", "DER", "-inkey", "key", "-in", "input")
  return signed .. "." .. base64url(signature)
end

function M.new()
  local operator, account, user = new_key(OPERATOR), new_key(ACCOUNT), new_key(USER)
  local limits = { subs = -1, data = -1, payload = -1, conn = -1 }
  local credentials = "-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n"
    .. "-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n"
  credentials = credentials:format(jwt(account, user, { type = "user", subs = -1, data = -1, payload = -1 }), user.seed)
  return {
    config = ("operator: %q\nresolver: MEMORY\nresolver_preload: { %s: %q }"):format(
      jwt(operator, operator, { type = "operator" }),
      account.id,
      jwt(operator, account, { type = "account", limits = limits })
    ),
    credentials_file = folders.with({ creds = credentials }) .. "/creds",
  }
end

return M

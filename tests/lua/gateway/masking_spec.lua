local core = require("hippodb_agent.core.gateway")
local json = require("hippodb_agent.core.json")
local vaults = require("hippodb_agent.core.vault")

local function gateway_with(changes, options)
  local settings = { gateway_hash_key = "k" }
  for _, setting in ipairs(require("hippodb_agent.agent.settings.declared.safety")) do
    settings[setting.name:lower()] = settings[setting.name:lower()] or setting.default
  end
  for name, value in pairs(changes or {}) do
    settings[name] = value
  end
  return require("hippodb_agent.features.gateway").new(settings, options)
end

local function mask(text, fields, frameworks, options)
  local gateway = gateway_with({ gateway_compliance = frameworks }, options)
  return gateway:masker({ name = "t", sensitive_fields = fields }):mask(vaults.new(), text)
end

local function masks(text, expected, ...) assert.equal(expected or text, (mask(text, ...))) end

describe("masking", function()
  it("takes a card and leaves numbers that only pass its checksum", function()
    local around = '{"created_ms":1773185400000,"file":"20260310233008_init.sql","ratio":0.4111111111111111,"x":%s}'
    masks(around:format('"4111 1111 1111 1111"'), around:format('"<CARD_1>"'))
    masks(around:format("4111111111111111"), around:format('"<CARD_1>"'))
    masks('{"order_id":4111111111111111,"traceId":"4111111111111111"}')
  end)

  it("replaces a span once and keeps the text around it", function()
    masks("🙂é 4111 1111 1111 1111, ok", "🙂é <CARD_1>, ok")
    masks("phone: 4111 1111 1111 1111", "phone: <CARD_1>")
  end)

  it("reaches nested lists, keys, escapes and JSON inside strings", function()
    masks('[[["a@b.io"]],{"a@b.io":1},"\\u0061@b.io"]', '[[["<EMAIL_1>"]],{"<EMAIL_1>":1},"<EMAIL_1>"]')
    masks([[{"body":"{\"password\":\"x\",\"n\":1}"}]], [[{"body":"{\"password\":\"<SECRET_1>\",\"n\":1}"}]])
  end)

  it("applies field names to JSON amid prose, cut off or broken", function()
    masks('HTTP 400: {"dob":"1990-01-02"} for a@b.io', 'HTTP 400: {"dob":"<BIRTH_DATE_1>"} for <EMAIL_1>')
    masks('[{"dob":"1990-01-02"},{"note":"mail a@b.io an', '[{"dob":"<BIRTH_DATE_1>"},{"note":"mail <EMAIL_1> an')
    masks('{"card": 4111 1111 1111 1111}', '{"card": <CARD_1>}')
    masks("[4111 1111 1111 1111]", "[<CARD_1>]")
  end)

  it("matches names by whole words", function()
    masks(
      '{"company":"a","cancelled":"b","max_tokens":5,"next_page_token":"abc","token_count":7,"has_password":true,'
        .. '"email_subject":"Hi","password_changed_at":"2026","cell":"B7","mobile_users":12345678,"address_id":4}'
    )
    masks(
      '{"accessToken":"a","user-password":"b","SSN":1,"salary_2026":9,"passwords":["x",null]}',
      '{"accessToken":"<SECRET_1>","user-password":"<SECRET_2>","SSN":"<NATIONAL_ID_1>","salary_2026":"<PAY_1>",'
        .. '"passwords":["<SECRET_3>",null]}'
    )
    masks('{"target":"a","hotel":"b","market_cap":1,"shipping":"c"}', nil, nil, { "GDPR", "PCI_DSS" })
  end)

  it("finds the telling names among thousands of unlike keys, and does not classify the rest", function()
    local members = {}
    for i = 1, 3000 do
      members[i] = ('"k%s":1,'):format((tostring(i):gsub("%d", function(digit) return string.char(103 + digit) end)))
    end
    local text = "{"
      .. table.concat(members)
      .. '"user":{"userPassword":%s,"a_d_o_b":%s,"name":%s,"card":{"number":%s}}}'
    local masked = gateway_with({ gateway_compliance = { "GDPR" } })
      :masker()
      :mask(vaults.new(), text:format('"a"', '"b"', '"Pat"', '"4111111111111112"'))
    assert.equal(text:format('"<SECRET_1>"', '"***"', '"<NAME_1>"', '"<CARD_1>"'):sub(-90), masked:sub(-90))

    local asked = 0
    local function classify()
      asked = asked + 1
      return {}
    end
    core.masker({}, classify, false, { password = true }):mask(vaults.new(), text:format(1, 2, 3, 4))
    assert.is_true(asked < 600, asked)
  end)

  it("takes secrets from JSON that a user pasted or a tool logged, where no field policy applies", function()
    local text = 'Use {"db":{"Password":%s,"api_key":[%s]},"cvv":%s,"pin":%s,"page_token":"abc123","token_count":1200}'
    local gone = '"[SECRET]"'
    local scrubbed = gateway_with():scrub(text:format('"swordfish"', '"abcDEF123"', '"123"', 1234))
    assert.equal(text:format(gone, gone, gone, gone), scrubbed)
    masks('{"pin":1234,"pin_count":1234,"gpio":{"pin":17}}', '{"pin":"<SECRET_1>","pin_count":1234,"gpio":{"pin":17}}')
  end)

  it("masks all that lies under a sensitive name", function()
    local result = '{"address":{"line1":"1 High St","geo":[1,2]}}'
    masks(result, '{"address":{"line1":"<ADDRESS_1>","geo":["<ADDRESS_2>","<ADDRESS_3>"]}}')
  end)

  it(
    "gives placeholders to contact fields, whatever their form",
    function()
      masks(
        '{"email_address":"pat at example","phone":5550132,"to":{"address":"a@b.io"},"email":{"subject":"Hi"}}',
        '{"email_address":"<EMAIL_1>","phone":"<PHONE_1>","to":{"address":"<EMAIL_2>"},"email":{"subject":"Hi"}}'
      )
    end
  )

  it(
    "knows a value again where nothing marks it, even earlier in the text",
    function()
      masks(
        '{"note":"ref 5550132, Acme Ltd","phone":"5550132","vendor":"Acme Ltd","other":"Acme Ltda"}',
        '{"note":"ref <PHONE_1>, <VENDOR_1>","phone":"<PHONE_1>","vendor":"<VENDOR_1>","other":"Acme Ltda"}',
        { vendor = "pseudonymize" }
      )
    end
  )

  it("changes nothing the second time", function()
    local masker, vault = gateway_with():masker(), vaults.new()
    local once = masker:mask(vault, '{"email":"x","phone":"5550132","n":"password=hunter2 4111111111111111 a@b.io"}')
    assert.equal(once, (masker:mask(vault, once)))
  end)

  it("reports what it masked by path", function()
    local _, findings = mask('{"rows":[{"pay":1},{"pay":2}]}', { pay = "redact" })
    assert.same(
      { { path = "rows[].pay", strategy = "redact", source = "tool:t", count = 2, type = "FIELD" } },
      findings
    )
  end)

  it("treats the rows of a map keyed by ids alike, unless a policy names one", function()
    local text = '{"550e8400-e29b":{"ssn2026":1},"6ba7b810-9dad":{"ssn2026":2},"q_2025":3,"q_2026":4,"77":5}'
    local _, findings = mask(text)
    assert.same({ 1, "*.ssn*", 2 }, { #findings, findings[1].path, findings[1].count })
    assert.matches(
      '"q_2025":3,"q_2026":"***","77":"***"',
      (mask(text, { q_2026 = "redact", ["77"] = "redact" })),
      1,
      true
    )
  end)

  it("keeps valid JSON valid", function()
    local pieces =
      { "a@b.io", "4111111111111111", '"', "\\", "{", '{"', '":', "password=", "x1", " ", "\n", "é", "+1 415" }
    local keys = { "email", "phone", "ssn", "a", "a@b.io", "7", "" }
    local function value(depth)
      local pick = math.random(depth > 3 and 2 or 5)
      if pick == 1 then return ("x"):rep(6):gsub(".", function() return pieces[math.random(#pieces)] end) .. "" end
      if pick == 2 then return ({ 4111111111111111, 0.5, true, json.null })[math.random(4)] end
      if pick == 3 then return json.encode(value(depth + 1)) end
      return pick == 4 and { value(depth + 1), value(depth + 1) } or { [keys[math.random(#keys)]] = value(depth + 1) }
    end
    local masker = gateway_with():masker()
    math.randomseed(3)
    for _ = 1, 3000 do
      local text = json.encode({ value(0) })
      assert.is_true(json.valid((masker:mask(vaults.new(), text))), text)
    end
  end)
end)

describe("a tool's policy", function()
  it("has every strategy", function()
    local fields = { a = "redact", B = "keep_last_4", c = "partial", d = "type_only", email = "type_only", f = "allow" }
    masks(
      '{"a":true,"b":"ab-ñ234","c":"1234","d":1,"email":"a@b.io","f":["a@b.io"],"A":null}',
      '{"a":"***","b":"***ñ234","c":"***","d":"<redacted>","email":"<email>","f":["a@b.io"],"A":null}',
      fields
    )
  end)

  it("hashes with a key", function()
    local crypto = require("hippodb_agent.core.crypto")
    masks(
      '{"badge":"77"}',
      ('{"badge":"%s"}'):format(crypto.hex(crypto.hmac("k", "77")):sub(1, 16)),
      { badge = "hash" }
    )
  end)

  it(
    "can name a path",
    function()
      masks(
        '{"rows":[{"pay":1}],"pay":2,"m":{"x":{"n":3}},"address":{"city":"Oslo","line":"a"}}',
        '{"rows":[{"pay":"***"}],"pay":2,"m":{"x":{"n":"***"}},"address":{"city":"Oslo","line":"<ADDRESS_1>"}}',
        { ["rows[].pay"] = "redact", ["m.*.n"] = "redact", ["address.city"] = "allow" }
      )
    end
  )

  it(
    "beats the built-in names but neither turns off nor weakens a framework",
    function()
      masks(
        '{"salary":1,"city":"Oslo","zip":"0150"}',
        '{"salary":1,"city":"***","zip":"***"}',
        { salary = "allow", city = "allow" },
        { "GDPR" }
      )
    end
  )

  it("yields to the host's classifier", function()
    local function classify(name, path, tool) return name == "a" and path == "x.a" and tool == "t" and "hash" or nil end
    assert.matches(
      '^{"x":{"a":"%x+"},"a":"%*%*%*"}$',
      (mask('{"x":{"a":1},"a":1}', { a = "redact" }, nil, { classify = classify }))
    )
    assert.error_matches(function()
      mask('{"a":1}', nil, nil, { classify = function() return "hsah" end })
    end, "hash")
  end)
end)

describe("frameworks", function()
  it("mask their own fields", function()
    for name, field in pairs({
      GDPR = "prénom",
      CCPA = "browsingHistory",
      SOX = "board_minutes",
      HIPAA = "insurance_id",
      PCI_DSS = "expiry",
      LGPD = "religião",
      DPDP = "caste",
    }) do
      local text = ('{"%s":"x"}'):format(field)
      masks(text)
      masks(text, ('{"%s":"***"}'):format(field), nil, { name:lower() })
    end
  end)

  it("show no more of an IBAN than the defaults do", function()
    masks('{"iban":"DE89370400440532013000"}', '{"iban":"<IBAN_1>"}', nil, { "GDPR" })
    masks('{"iban":"DE89370400440532013001"}', '{"iban":"<IBAN_1>"}', nil, { "GDPR" })
  end)

  it("let the strictest win, in any order, and keep contacts usable", function()
    for _, order in ipairs({ { "DPDP", "PCI_DSS", "GDPR" }, { "GDPR", "PCI_DSS", "DPDP" } }) do
      masks(
        '{"pan_card":"ABCDE1234F","email_address":"a@b.io"}',
        '{"pan_card":"***","email_address":"<EMAIL_1>"}',
        nil,
        order
      )
    end
  end)

  it(
    "tell a person's name from a product's",
    function()
      masks(
        '{"name":"Pat Lee","items":[{"name":"Mug"}],"customer":{"name":"Sam Roe"},"file_name":"a"}',
        '{"name":"<NAME_1>","items":[{"name":"Mug"}],"customer":{"name":"<NAME_2>"},"file_name":"a"}',
        nil,
        { "GDPR" }
      )
    end
  )

  it("mask the parts of a person's name", function()
    for _, name in ipairs({ "HIPAA", "CCPA", "LGPD", "DPDP" }) do
      masks(
        '{"patient":{"first_name":"Pat","lastName":"Lee","surname":"Roe"},"product_name":"Mug"}',
        '{"patient":{"first_name":"<FIRST_NAME_1>","lastName":"<LAST_NAME_1>","surname":"<SURNAME_1>"},'
          .. '"product_name":"Mug"}',
        nil,
        { name }
      )
    end
  end)

  it("can be added and extended", function()
    local own =
      { frameworks = { ACME = { fields = { redact = { "badge" } } }, SOX = { fields = { redact = { "memo" } } } } }
    masks(
      '{"badge_no":1,"memo":2,"whistleblower":3}',
      '{"badge_no":"***","memo":"***","whistleblower":"***"}',
      nil,
      { "ACME", "SOX" },
      own
    )
  end)

  it("refuse an unknown name", function()
    local _, err = pcall(gateway_with, { gateway_compliance = { "GPDR" } })
    assert.equal('GATEWAY_COMPLIANCE: unknown framework "GPDR"; did you mean "GDPR"?', err.message)
  end)
end)

describe("a vault", function()
  local vault = vaults.new()
  vault:add("EMAIL", "me@example.com", vaults.OWN)
  vault:add("EMAIL", "pat@example.com")
  vault:add("PHONE", "+44 20 7946 0958")
  local text = "<b><EMAIL_1>, <<EMAIL_2>, <PHONE_1> <EMAIL_7> <TAG_1> <EMAIL_"

  it("turns back as much as the mode allows", function()
    assert.equal(
      "<b>me@example.com, <p***@example.com, ***0958 <EMAIL_7> <TAG_1> <EMAIL_",
      vault:restore(text, "partial")
    )
    assert.equal("<b>me@example.com, <[EMAIL], [PHONE] [EMAIL] <TAG_1> <EMAIL_", (vault:restore(text, "label")))
  end)

  local loose = "EMAIL_1, &lt;EMAIL_1&gt; (mailto:EMAIL_1) ?to=%3CEMAIL_1%3E \\<EMAIL\\_1\\> **EMAIL_1** "
    .. "xEMAIL_1 MY_EMAIL_1 EMAIL_12 EMAIL_1x"

  it(
    "knows a placeholder without its brackets or with escaped ones, but not within a word",
    function()
      assert.equal(
        "me@example.com, me@example.com (mailto:me@example.com) ?to=me%40example.com me@example.com **me@example.com** "
          .. "xEMAIL_1 MY_EMAIL_1 EMAIL_12 EMAIL_1x",
        vault:restore(loose, "partial")
      )
    end
  )

  it("gives the same text however a stream is split", function()
    local streamed = loose .. text
    for size = 1, #streamed do
      local filter, out = vault:filter("all"), {}
      for at = 1, #streamed, size do
        out[#out + 1] = filter:apply(streamed:sub(at, at + size - 1))
      end
      assert.equal(vault:restore(streamed, "all"), table.concat(out) .. filter:apply("", true))
    end
  end)
end)

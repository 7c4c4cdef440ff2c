local hippo = require("hippodb_agent")
local safety = require("support.safety")

local RECORD = { street = [[1 O'Hara "A" <b> & Co]], salary = 91050, dob = "1990-01-02", password = [[a\b-91]] }

-- What a tool is given for `args` once the model has read `record`, or else the refusal.
local function given(args, record, text)
  local put, calls = safety.tool("record_put", "saved")
  local agent <close> = safety.open({ tools = { safety.tool("record_get", record or RECORD), put } })
  local turn = agent:play({ { call = "record_get" }, { call = "record_put", args = args } }, nil, text)
  return calls[1] or turn.calls[2].result.error
end

local function puts_back(cases)
  for _, case in ipairs(cases) do
    it(case[1], function() assert.same({ text = case[2] }, given({ text = case[1] })) end)
  end
end

local function refuses(cases)
  for written, advice in pairs(cases) do
    it("is refused: " .. written, function() assert.matches(advice, given({ text = written })) end)
  end
end

describe("a placeholder in SQL", function()
  local street = [['1 O''Hara "A" <b> & Co']]
  puts_back({
    {
      "UPDATE c SET tier = 'it''s', street = '<ADDRESS_1>', salary = <PAY_1> WHERE c.dob = <BIRTH_DATE_1>",
      "UPDATE c SET tier = 'it''s', street = " .. street .. ", salary = 91050 WHERE c.dob = '1990-01-02'",
    },
    {
      "insert into c (id, \"street\", `birthday`) values (max(1, 2), '<ADDRESS_1>', date('<BIRTH_DATE_1>'))",
      'insert into c (id, "street", `birthday`) values (max(1, 2), ' .. street .. ", date('1990-01-02'))",
    },
    {
      "-- who?\nSELECT id FROM c WHERE street NOT IN ('x', '<ADDRESS_1>')",
      "-- who?\nSELECT id FROM c WHERE street NOT IN ('x', " .. street .. ")",
    },
  })
  refuses({
    ["UPDATE c SET street = 'x', note = '<ADDRESS_1>'"] = 'only go back to the field "street"',
    ["INSERT INTO c(street, note) VALUES ('x', '<ADDRESS_1>')"] = "may not be passed there",
    ["SELECT street = 1, '<ADDRESS_1>' FROM c"] = "may not be passed there",
    ["UPDATE c SET password = '<SECRET_1>'"] = "cannot be written safely.*as a parameter",
  })

  it("goes to its column as a parameter", function()
    local sql = "UPDATE c SET note = ?, password = ? WHERE salary > ?"
    local params = { "x", "<SECRET_1>", "<PAY_1>" }
    assert.same({ "x", RECORD.password, 91050 }, given({ sql = sql, params = params }).params)
    assert.matches("may not be passed there", given({ sql = sql, params = { "<SECRET_1>" } }))
  end)

  it("stays text if it is the user's own, and a sentence stays a sentence", function()
    local function own(text) return given({ text = text }, {}, "I am o'hara@example.com") end
    assert.equal("DELETE FROM c WHERE a = 'o''hara@example.com'", own("DELETE FROM c WHERE a = '<EMAIL_1>'").text)
    assert.matches("cannot be written safely", own([[DELETE FROM c WHERE b = 'x\' AND a = '<EMAIL_1>']]))
    for _, sql in ipairs({ "call f('%s')", "select f(1, '%s');", "EXEC f @a = '%s'", "EXPLAIN SELECT '%s' FROM c" }) do
      assert.equal(sql:format("o''hara@example.com"), own(sql:format("<EMAIL_1>")).text)
    end
    assert.equal("Select one from o'hara@example.com", own("Select one from <EMAIL_1>").text)
  end)

  it("is not escaped twice if it was read from a script", function()
    local script = "ALTER USER a IDENTIFIED BY 'it''s-91';"
    assert.same({ text = script }, given({ text = "ALTER USER a IDENTIFIED BY '<SECRET_1>';" }, script))
  end)
end)

describe("a placeholder in GraphQL", function()
  local written = 'mutation { put(input: { street: "<ADDRESS_1>", salary: <PAY_1>, password: <SECRET_1> }) { id } }'
  local expected =
    [[mutation { put(input: { street: "1 O'Hara \"A\" <b> & Co", salary: 91050, password: "a\\b-91" }) { id } }]]
  puts_back({ { written, expected } })
  refuses({
    ['mutation { put(street: "x", note: "<ADDRESS_1>") }'] = "may not be passed there",
    ['mutation { put(street: """<ADDRESS_1>""") }'] = "cannot be written safely.*variables",
  })

  it("is put back within a body of JSON", function()
    local body = given({ body = hippo.json.encode({ query = written }) }).body
    assert.equal(expected, hippo.json.decode(body).query)
  end)
end)

describe("a placeholder in XML", function()
  local street = [[1 O'Hara "A" &lt;b&gt; &amp; Co]]
  puts_back({
    {
      "<c><a:Street><ADDRESS_1></a:Street><dob>&lt;BIRTH_DATE_1&gt;</dob></c>",
      "<c><a:Street>" .. street .. "</a:Street><dob>1990-01-02</dob></c>",
    },
    {
      '<?xml version="1.0"?><c street="<ADDRESS_1>"><f name="salary"><PAY_1></f></c>',
      '<?xml version="1.0"?><c street="' .. street:gsub('"', "&quot;") .. '"><f name="salary">91050</f></c>',
    },
    {
      "<street><![CDATA[<ADDRESS_1>]]></street>",
      "<street><![CDATA[" .. RECORD.street .. "]]></street>",
    },
  })
  refuses({ ["<c><street/><note><ADDRESS_1></note></c>"] = "may not be passed there" })

  it("is not escaped twice if it was read from XML", function()
    local config = "<db><password>a&amp;b-91</password></db>"
    assert.same({ text = config }, given({ text = "<db><password><SECRET_1></password></db>" }, config))
  end)
end)

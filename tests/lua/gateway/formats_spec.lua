local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

describe("a table in a file", function()
  for name, case in pairs({
    csv = {
      '\239\187\191dob,port,street,note\r\n1990-01-02,80,"1 Elm, ""A""\nB","{""a"":1}"\r\n,1,Oak Way,pat@example.com',
      'dob,port,street,note\r\n<BIRTH_DATE_1>,80,"<ADDRESS_1>","{""a"":1}"\r\n,1,<ADDRESS_2>,<EMAIL_1>',
    },
    tsv = { "port\tSalary\n80\t91050\n", "port\tSalary\n80\t<PAY_1>\n" },
    md = {
      "| port | password |\n|--|:-:|\n| 80 | hunter |\n\nEnd",
      "| port | password |\n|--|:-:|\n| 80 | <SECRET_1> |\n\nEnd",
    },
    ["after prose, twice"] = {
      "# Staff\n\nAs of May:\n\nport | Salary (EUR)\n---|---\n80 | 91050\n\nSo, that is all.\n\n"
        .. "| a | b |\n|-|-|\n| 1 | 2 |\n"
        .. "\nResult: id,dob\n1,2 May\n\n2,3 May\n\nThanks, Pat",
      "# Staff\n\nAs of May:\n\nport | Salary (EUR)\n---|---\n80 | <PAY_1>\n\nSo, that is all.\n\n"
        .. "| a | b |\n|-|-|\n| 1 | 2 |\n"
        .. "\nResult: id,dob\n1,<BIRTH_DATE_1>\n\n2,<BIRTH_DATE_2>\n\nThanks, Pat",
    },
    ["drawn by a database's shell, with JSON in a cell"] = {
      '$ mysql\n+--+--+\n| more | salary |\n+--+--+\n| {"dob": "2 May", "n": 80} | 91050 |\n| x | 7 |\n+--+--+\n',
      "$ mysql\n+--+--+\n| more | salary |\n+--+--+\n"
        .. '| {"dob": "<BIRTH_DATE_1>", "n": 80} | <PAY_1> |\n| x | <PAY_2> |\n+--+--+\n',
    },
    ["far into a long text"] = {
      ("Some words here.\n"):rep(1500) .. "port;wage\n80;15\n",
      ("Some words here.\n"):rep(1500) .. "port;wage\n80;<PAY_1>\n",
    },
    ["with a telling word in a row, and code"] = {
      "id,topic\n1,password\n80,billing\n\nlogin(user,password)\nshow(a,b)\n\npassword,\nname,\n",
    },
    txt = { "Send name, address, salary\nby 80, 81, 82\n", "Send name, address, salary\nby 80, 81, 82\n" },
  }) do
    it("is masked by its headings, and saved whole: " .. name, function()
      local root = folders.with({ table = case[1] })
      local agent <close> = safety.open({ builtins = { files = { root = root } } })
      local seen = agent:try("os_file_read", { path = "table" }).content
      assert.equal(case[2] or case[1], seen)
      assert.is_nil(agent:try("os_file_write", { path = "table", content = (seen:gsub("80", "90")) }).error)
      assert.equal((case[1]:gsub("80", "90")), files.read(root .. "/table"))
    end)
  end

  it("is searched in its masked form, with no warning that is meant for scripts", function()
    local root = folders.with({ table = "name,dob\npat,1990-01-02\n" })
    local agent <close> = safety.open({ builtins = { files = { root = root } } })
    local matches = { { path = "table", line = 2, text = "pat,<BIRTH_DATE_1>" } }
    assert.same({ matches = matches }, (agent:try("os_file_search", { text = "pat" })))
  end)

  it("changes its line ends only when the model asks for that", function()
    local root = folders.with({ table = "a\r\nb\r\n" })
    local agent <close> = safety.open({ builtins = { files = { root = root } } })
    for _, step in ipairs({ { false, "a\r\nc\r\n" }, { "lf", "a\nc\n" }, { "crlf", "a\r\nc\r\n" } }) do
      agent:try("os_file_write", { path = "table", content = "a\nc\n", line_ends = step[1] or nil })
      assert.equal(step[2], files.read(root .. "/table"))
    end
  end)
end)

describe("a field in a text", function()
  for text, masked in pairs({
    ["<p><a:dob>1990-01-02</a:dob><n>80</n></p>"] = "<p><a:dob><BIRTH_DATE_1></a:dob><n>80</n></p>",
    ["n: 80\n- wage: 910\n  **Street:** 12 Elm Rd\r\n"] = "n: 80\n- wage: <PAY_1>\n  **Street:** <ADDRESS_1>\r\n",
    ["| n | 80 |\n| Date of birth | 2 May 1990 |\n"] = "| n | 80 |\n| Date of birth | <BIRTH_DATE_1> |\n",
    ["{'n': 80, 'dob': '1990-01-02', 'wage': 150}"] = "{'n': 80, 'dob': '<BIRTH_DATE_1>', 'wage': <PAY_1>}",
    ["| n | 80 |\n| Password | hunter2 |\n"] = "| n | 80 |\n| Password | <SECRET_1> |\n",
    ["address: An IPv4 address\n-- @field token string|nil\n-- @field n80 string|nil\n"] = false,
    ["dob=1990-01-02&n=80&salary=91050"] = "dob=<BIRTH_DATE_1>&n=80&salary=<PAY_1>",
    ['{"columns":["n","dob"],"rows":[[80,"May"]]}'] = '{"columns":["n","dob"],"rows":[[80,"<BIRTH_DATE_1>"]]}',
    ['[["n","salary"],[80,91050],[2,null]]'] = '[["n","salary"],[80,"<PAY_1>"],[2,null]]',
    ["salary: int64()\nsalary = base * 80\naddress: 0.0.0.0:80\ndob: date\nWe talked about the salary: 80%"] = false,
  }) do
    it("is masked by its name, and saved whole: " .. text, function()
      local root = folders.with({ a = text })
      local agent <close> = safety.open({ builtins = { files = { root = root } } })
      local seen = agent:try("os_file_read", { path = "a" }).content
      assert.equal(masked or text, seen)
      agent:try("os_file_write", { path = "a", content = (seen:gsub("80", "81")) })
      assert.equal((text:gsub("80", "81")), files.read(root .. "/a"))
    end)
  end
end)

describe("a JSON file", function()
  local content = '{\n  "port": 80,\n  "street": "Rue de l\\u0027\\u00C9glise 1\\/2",\n'
    .. '  "a": "\\u00e9 pat@example.com",\n'
    .. '  "b": "é pat@example.com",\n  "db": "{\\"password\\":\\"a\\\\u0026b-91\\"}"\n}\n'

  it("keeps the escapes of its masked values, when saved and when edited", function()
    local root = folders.with({ a = content })
    local agent <close> = safety.open({ builtins = { files = { root = root } } })
    local seen = agent:try("os_file_read", { path = "a" }).content
    agent:try("os_file_write", { path = "a", content = (seen:gsub("80", "81")) })
    assert.equal((content:gsub("80", "81")), files.read(root .. "/a"))
    local old = '"port": 81,\n  "street": "<ADDRESS_1>",'
    agent:try("os_file_edit", { path = "a", old_text = old, new_text = (old:gsub("81", "82")) })
    assert.equal((content:gsub("80", "82")), files.read(root .. "/a"))
  end)
end)

describe("a service's record", function()
  local function open(record, fields)
    local put, calls = safety.tool("record_put", "saved")
    return safety.open({ tools = { safety.tool("record_get", record, fields), put } }), calls
  end

  it("has its pairs of a name and a value masked, and put back", function()
    local record = { Env = { { Name = "DB_PASSWORD", Value = "hunter" }, { Name = "PORT", Value = "80" } } }
    record.custom = { { key = "dob", value = "1990-01-02" } }
    local agent <close>, calls = open(record)
    local seen = agent:try("record_get", {})
    assert.same(
      { "<SECRET_1>", "80", "<BIRTH_DATE_1>" },
      { seen.Env[1].Value, seen.Env[2].Value, seen.custom[1].value }
    )
    agent:try("record_put", seen)
    assert.equal(hippo.json.encode(record), hippo.json.encode(calls[1]))
  end)

  it("has a birthday, a pass and an account's number masked, but no count of passes", function()
    local agent <close> = open({ birthday = "2 May", pass = "hunter", accountNumber = 12345678, tests = { pass = 12 } })
    local masked =
      { birthday = "<BIRTH_DATE_1>", pass = "<SECRET_1>", accountNumber = "<BANK_1>", tests = { pass = 12 } }
    assert.same(masked, (agent:try("record_get", {})))
  end)

  it("takes its values back under their fields' other names", function()
    local agent <close>, calls = open({ dob = "2 May", email = "pat@example.com", account_no = "12345678" })
    agent:try("record_get", {})
    agent:try(
      "record_put",
      { birthDate = "<BIRTH_DATE_1>", work_email_address = "<EMAIL_1>", from_account = "<BANK_1>" }
    )
    assert.same({ { birthDate = "2 May", work_email_address = "pat@example.com", from_account = "12345678" } }, calls)
    for _, field in ipairs({ "to_email", "to", "street" }) do
      assert.matches("may not be passed", agent:try("record_put", { [field] = "<EMAIL_1>" }).error)
    end
  end)

  it("is saved whole as CSV, also under an explicit policy", function()
    local csv = "badge,dob\nB-17,1990-01-02\n"
    local agent <close>, calls = open(csv, { sensitive_fields = { badge = "redact" } })
    assert.equal("badge,dob\n<VALUE_1>,<BIRTH_DATE_1>\n", agent:try("record_get", {}))
    agent:try("record_put", { csv = "badge,dob\n<VALUE_1>,<BIRTH_DATE_1>\n" })
    assert.equal(csv, calls[1].csv)
  end)

  it("gets its value for a placeholder in another case or with a space", function()
    local agent <close>, calls = open({ note = "Mail pat@example.com" })
    agent:try("record_get", {})
    agent:try("record_put", { note = "Mail <email_1> or <EMAIL 1>, see <page 2>" })
    assert.equal("Mail pat@example.com or pat@example.com, see <page 2>", calls[1].note)
  end)

  it("is not called the whole list when it is one page", function()
    local rows = {}
    for i = 1, 30 do
      rows[i] = { id = i, text = ("x"):rep(200) }
    end
    local list = hippo.tool({ name = "list", effect = "read", run = function(_, ctx) return ctx.api:get("/") end })
    local backend = { handler = function() return rows, 200, { ["x-total-count"] = "50" } end }
    local agent <close> = safety.open({ tools = { list }, backends = { crm = backend } })
    assert.equal(30, agent:try("list", {}).rows_in_this_page)
    assert.is_nil(safety.sent(agent):find("total_count"))
  end)
end)

describe("a key that was masked before a restart", function()
  it("is masked without the word that gave it away", function()
    local key, dir = "q7Zk29fLw0Xb81nTr5Vc3Hd6", folders.with()
    for _, text in ipairs({ "api_key=" .. key, "try " .. key }) do
      local agent <close> = safety.open({}, { data_dir = dir })
      agent:play({}, { conversation = text:sub(1, 3) }, text)
      assert.is_nil(safety.sent(agent):find(key, 1, true))
    end
    assert.is_nil(safety.stored(dir):find(key, 1, true))
  end)
end)

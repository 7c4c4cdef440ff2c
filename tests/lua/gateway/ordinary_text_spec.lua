local folders = require("support.folders")
local safety = require("support.safety")

local ORDINARY = {
  ["source code"] = [[
def connect(user, password=None, token=token):
    c = Client(user=user, password=password, api_key=api_key, token=self.token, secret=client_secret)
    token = tokens[0]
    user_pass = '%s:%s' % (user, password)
    account_number = 1000 + i
    salary = row1.salary
    dob: datetime64
labels = { password: "Password" }
]],
  ["a shell script"] = [[
PASSWORD=$DB_PASSWORD; export TOKEN="$GITHUB_TOKEN"
After login run mkdir -p build/out; gh auth login -p https
docker run --name mongo -p 127.0.0.1:27017:27017 -u 1000:1000 x
docker exec mongo mkdir -p /data/db; docker build --secret id=npm,src=.npmrc .
]],
  ["a log of tests"] = "PASS: test_login_2fa\npass=1204 fail=0\n",
  ["counts"] = "NUM_PASS=1204\nUNIT_TESTS_PASS: 3120\nLOW_PASS=8000\nmax_token=4096\nexport TOTAL_PASS='1204'\n",
  ["counts in JSON"] = '{"NUM_PASS":1204,"TOTAL_PASS":"1204","max_token":128000}',
  ["counts in a table"] = "suite,NUM_PASS\nunit,1204\nlint,120455\n",
  ["SQL"] = "UPDATE u SET password=:password WHERE token=@token;\n",
  ["Markdown"] = [[
| Name | Description |
|---|---|
| password | The user's password, at least 8 characters |

| Test | Pass | Fail |
|---|---|---|
| unit | 1203 | 0 |
| lint | yes | no |

| Token | Address |
|---|---|
| IDENTIFIER | 0x7ffe10 |
| USDC | https://example.com/v1 |
]],
}

local SECRET_BEARING = {
  ["a.env"] = "DB_PASSWORD=my_secret_password\r\nTOKEN=supersecret\r\npass=12345\r\nPASSWORD='$ecretPassword'\r\n",
  ["b.env"] = "NUM_PASS=hunter22\nACCOUNT_PASS=123456\nADMIN_PASS=912345\nMAX_PASS=123457\nTEST_PASS=123458\n",
  ["a.csv"] = 'user,pass,token,address\nann,hunter,ab12cd34,"1 O\'Hara ""A"" St"\n',
  ["a.sql"] = "ALTER USER a IDENTIFIED BY 'it''s-91';\n-- o'hara@example.com\nSELECT \"pat@example.com\" FROM t;\n",
  ["a.xml"] = "<a><!-- o'hara@example.com --><password>a&amp;b-91</password><b c='pat@example.com'/></a>\n",
  ["a.sh"] = "docker login -u a -p hunter\ncurl -u 'ann:a\\b-91' x\n",
}

describe("the gateway", function()
  for kind, text in pairs(ORDINARY) do
    it("masks nothing in " .. kind, function()
      local agent <close> = safety.open({ tools = { (safety.tool("get", text)) } })
      assert.equal(text, (agent:try("get")))
    end)
  end

  for name, text in pairs(SECRET_BEARING) do
    it(("masks the values in %s, and saves a change to it byte for byte"):format(name), function()
      local folder = folders.with({ [name] = text })
      local agent <close> = safety.open({ builtins = { files = { root = folder } } })
      local seen = agent:try("os_file_read", { path = name }).content
      for value in ("my_secret supersecret 12345 ecretPass hunter ab12cd34 Hara -91 example.com"):gmatch("%S+") do
        assert.is_nil(seen:find(value, 1, true), seen)
      end
      assert.is_nil(agent:try("os_file_write", { path = name, content = seen .. "end" }).error)
      assert.equal(text .. "end", safety.stored(folder))
    end)
  end
end)

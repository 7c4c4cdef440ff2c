local core = require("hippodb_agent.core.gateway")

local DETECTORS = { "email", "phone", "iban", "ip", "card", "ssn", "driver_license", "national_id", "secret" }

-- Each text marks what must be found, and nothing else may be, between « and ».
local function finds(type, texts)
  for _, marked in ipairs(texts) do
    it(marked, function()
      local text, out, copied = marked:gsub("«", ""):gsub("»", ""), {}, 0
      for _, span in ipairs(core.spans(text, DETECTORS)) do
        out[#out + 1] = text:sub(copied + 1, span.start) .. "«" .. text:sub(span.start + 1, span["end"]) .. "»"
        copied = span["end"]
        assert.equal(type, span.type)
      end
      assert.equal(marked, table.concat(out) .. text:sub(copied + 1))
    end)
  end
end

describe(
  "cards",
  function()
    finds("CREDIT_CARD", {
      "«4111111111111111»",
      "🙂é «4111 1111 1111 1111», ok",
      "pay with «5500-0000-0000-0004».",
      "«3782 822463 10005»",
      "«4111 1111 1111 1111» 12/27",
      "qty 2 «4111 1111 1111 1111» 2027",
      "call 12 «4111 1111 1111 1111»",
      "7,«4111111111111111»,paid",
      "/cards/«4111111111111111»/charges",
      "card_«4111111111111111»",
      "«4111\u{A0}1111\u{A0}1111\u{A0}1111»",
      "«4111–1111–1111–1111»",
      "«4111.1111.1111.1111»",
      "?n=«4111%201111%201111%201111»",
      "n=«4111+1111+1111+1111»",
      "line\\n«4111111111111111»",
      "«4111111111111111» «5500000000000004»",
      "«4111 1111 1111 1111» «5500 0000 0000 0004»",
      "my card is «4111 1111 1111 1112»",
      "card «41 11 11 11 11 11 11 11»",
      "カード«4111111111111111»です",
      "«4111 - 1111 - 1111 - 1111»",
      "the card on order 1042 is «4111111111111111»",
      "«4111111111111111»|12|2027",
      "Visa «4111111111111111»/12/27",
      "refund order 1042 «4111111111111111»",
      "\27[1;32m«4111111111111111»\27[0m",
      "番号：«４１１１　１１１１　１１１１　１１１１»、«５５０００００００００００００４»",
      "«٤١١١١١١١١١١١١١١١» و «४१११-११११-११११-११११»",
      "\u{202A}«4111\u{200B}1111\u{200B}1111\u{AD}1111»\u{202C}",
      "«4111111111111111»\u{200E}2027",
      "«4111_1111_1111_1111».pdf",
      "«4111/1111/1111/1111»",
      "please use «4111 1111\r\n1111 1111» for it",
      "card: «4111, 1111, 1111, 1111»",
      "card\t«4111\t1111\t1111\t1111»",
      "sizes 4111,1111,1111,1111",
      "4111\n1111\n1111\n1111",
      "4111_1111_1111_1112",
    })
  end
)

describe(
  "e-mail addresses",
  function()
    finds("EMAIL_ADDRESS", {
      "«pat@example.com».",
      "<«pat.o'neil+shop@mail.example.co.uk»>",
      "'«pat@example.com»'",
      "mailto:«pat@example.com»?x",
      "«josé@exämple.de»",
      "/users?email=«pat%40example.com»&x=1",
      "to:\\n«pat@example.com»",
      "«a@b.io»,«c@d.io»",
      "«4111111111111111@example.com»",
      "メールは«pat@example.com»です",
      "«PAT@EXAMPLE.COM»",
      "宛先：«ｐａｔ＠ｅｘａｍｐｌｅ．ｃｏｍ»！",
      "«pat＠example.com»",
      "«pat@\u{200B}example.com»",
      "wait...«pat@example.com»",
      "«pat\\u0040example.com»",
      "https://shop.example/users/«pat@example.com»/orders",
    })
  end
)

describe(
  "telephone numbers",
  function()
    finds("PHONE_NUMBER", {
      "«+44 20 7946 0958»",
      "«+14155550132»",
      "電話は«０９０ー１２３４ー５６７８»です",
      "هاتف «+٩٧١ ٥٠ ١٢٣ ٤٥٦٧»",
      "«(415) 555-0132»",
      "«415-555-0132» 24 hours",
      "«415.555.0132 ext. 12»",
      "«1-800-555-0199»",
      "«020 7946 0958»",
      "«06 12 34 56 78»",
      "«030/1234567»",
      "«(11) 91234-5678»",
      "«+49 (0)30 123456»",
      "«(+34) 612 345 678»",
      "my phone is «4155550132»",
      "text me at «612 345 678»",
      "«555 0132» (mobile)",
      "«415-555-0132» «415-555-0133»",
      "tel:«+1-415-555-0132»",
      "«0044 20 7946 0958»",
      "Phone: «555 0132», «555 0133»",
      "my number is «4155550132»",
    })
  end
)

describe("other personal data", function()
  finds(
    "IBAN_CODE",
    { "«DE89370400440532013000»", "to «GB82 WEST 1234 5698 7654 32» today", "«nl91abna0417164300»" }
  )
  finds("IP_ADDRESS", {
    "from «203.0.113.7».",
    "«203.0.113.7»:8080",
    "«10.1.2.0»/24",
    "[«2001:db8::8a2e:370:7334»]:443",
    "dns «8.8.8.8»",
    "http://«192.0.2.44»/x",
    "«fe80::1»",
    "::ffff:«192.0.2.44»",
    "«192.0.2.1»-«192.0.2.9»",
  })
  finds("US_SSN", { "«078-05-1120»", "SSN: «078051120»", "social security number is «078 05 1120»" })
  finds("NATIONAL_ID", { "«529.982.247-25»", "passport no. «X12345678»", "Aadhaar «2345 6789 0124»" })
  finds("NATIONAL_ID", { "TFN «123 456 782»", "CCCD «001099012345»", "Medicare number «2123 45670 1»" })
  finds("NATIONAL_ID", { "«ABCPE1234F»", "my PAN is «abcde1234f».", "SKU ABCPE1234F, ABCDE1234F" })
  finds("US_DRIVER_LICENSE", { "my driver's license number is «D1234567»" })
end)

describe("secrets", function()
  local body = ("aB3"):rep(12)
  finds("SECRET", {
    "use «sk-proj-" .. body .. "».",
    "«ghp_" .. body .. "»",
    "«AKIA" .. ("Q7"):rep(8) .. "»",
    "Authorization: Bearer «" .. body .. "»",
    "«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." .. body .. "»",
    "GET https://api.example/v1?key=«" .. body .. "»&q=1 failed",
    "?api_key=«abcdef»&page=2",
    "postgres://app:«s3cr@t»@db.example.com/shop",
    "DB_PASSWORD=«correct&horse»",
    'password = "«open sesame»"',
    "my password is «hunter2».",
    "x-api-key: «" .. body .. "»",
    "cvv «123»",
    "export DB_PASS='«hunter»' DB_PWD=«hunter» PWD=/home/pat",
    "Server=db;User Id=sa;Pwd=«hunter2»;",
    "<db:password>«open sesame»</db:password> and <password> is required",
    '<add key="Password" value="«hunter»"/>',
    "- name: DB_PASSWORD\n  value: «hunter2»",
    "password: >-\n    «hunter2»\nport: 80",
    "password    = '''«hunter»'''",
    "'password' => '«hunter»'",
    "define('DB_PASSWORD', '«hunter-22»');",
    "**Password:** «hunter2» or **password**: `«hunter»`",
    "machine x login pat password «Tr0ub4dor-91»",
    "ALTER ROLE b WITH PASSWORD '«hunter-22»';",
    "CREATE USER 'a'@'%' IDENTIFIED BY '«x»';",
    "alter user a identified with mysql_native_password by '«it''s me»';",
    "CREATE USER scott IDENTIFIED BY «tiger»;",
    "create role a login password '«hunter»'; SET PASSWORD FOR 'a'@'b' = '«hunter»';",
    "SET PASSWORD = PASSWORD('«hunter»'); CREATE LOGIN a WITH PASSWORD = N'«hunter»'",
    "A row is identified by 'id'. WE WERE IDENTIFIED AS LATE",
    'password = "«a\\"b c»" and more',
    "curl -u ann:«hunter» https://x.example, curl -sSu 'ann:«open sesame»' x",
    "curl -X POST \\\n  --user ann:«hunter» \\\n  --proxy-user=bob:'«hunter»' x",
    'curl -u ann x; curl -u "$USER:$PASS" x; docker run -u 1000:1000 x; sort -u a:b',
    "mysql -u root -p«hunter» shop && /usr/bin/mysqldump -p'«open sesame»' shop",
    "mysql -u root -p shop; mysql -P3306; mkdir -pv x; ssh -p 2222 x; docker run --name mongo -p 27017:27017 mongo",
    "sshpass -p «hunter» ssh -p 22 x; redis-cli -h x -a «hunter» ping; docker login -u a -p «hunter»",
    "tool --password «hunter» --api-key '«abc»' --db-pass «hunter» -storepass «changeit» --token «abcdef»",
    "Use the --password option, --password PASSWORD, --password <pw>, --password $PW or --no-password now",
    "tool --password --verbose --password-file secrets --page-token abc",
    "openssl pkcs12 -passin pass:«hunter»; smbclient -U ann%«hunter» //x/y",
    "Authorization: Token «9944b09199c62bcf»\nCookie: «sessionid=38afes7a8; theme=dark»\nAuthorization: not required",
    "db:\n  password: «correcthorse»\n  client_secret = «abcdefghijkl»\nX-Api-Key: «abcdefghijklmnop»",
    "password: required\npassword: string\npassword = newPassword\npassword: SecretStr\nWrong password: please",
    "user=ann&pass=«hunter»",
    "smtp_pass: «hunter2»\npass: «hunter2»\nThe first pass: 120ms",
    "my password for the guest wifi is «Tr0ub4dor-91».",
    "I changed my password to «Tr0ub4dor-91»",
    "password reset, password sha256sum, password Windows-7/8, bypass=true1, first_pass=1234, ['password', 'email']",
    "my PIN is «4821»",
    "«-----BEGIN RSA PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----» after",
  })
end)

describe("ordinary text", function()
  finds(nil, {
    "created 1773185400000, 20260310233008_init.sql and 0.4111111111111111",
    "order 4111111111111111",
    "2026-03-10T23:30:08.123456+01:00",
    "2026-03-10 23:30:08",
    "10.03.2026 14:05",
    "03/10/2026",
    "call on 2026-03-10",
    "$1,234,567.89 or 1 234 567,89 € or 12345678.90",
    "1999-2024",
    "ZIP 02134-1234",
    "ORD-2026-000123",
    "#10428837",
    "550e8400-e29b-41d4-a716-446655440000",
    "d41d8cd98f00b204e9800998ecf8427e",
    "commit 4b96d0d1234567",
    "v1.2.3.4, version 10.2.3.4, 1.2.3, 1.2.3.4.5",
    "Chrome/120.0.0.0",
    "pkg==10.2.3.4",
    "10.0.19045.3803",
    "127.0.0.1:8080 and 0.0.0.0",
    "12:30:45",
    "00:1A:2B:3C:4D:5E",
    "std::vector a::b",
    "ISBN 978-0-306-40615-7",
    "lodash@4.17.21, logo@2x.png, git@github.com:org/repo.git, @channel",
    "48.858370, 2.294481",
    "+12.5% and +0100",
    "tracking 1Z999AA10123456784",
    "order 112-1234567-1234567",
    "call me about order 12345678",
    "1 2 3 4 5 6 7 8 9 10",
    "the call took 1234567 ms",
    "invoice 415-555-0132",
    "part 123-45-6789",
    "DE89370400440532013001",
    "?page_token=aB3aB3aB3aB3aB3&continuationToken=aB3aB3aB3aB3",
    "token = lexer.next()",
    "the password is required",
    "max_tokens=4096",
    "a token: the smallest unit",
    "Basic information: none",
    "password=${DB_PASSWORD}",
    "1920x1080 at 60.000 Hz",
    "population 8 336 817",
    "Our office is at 17031 2202 Main St",
    "tool_call 12345678",
    "sk-learn-compatible-estimators",
    "1234567890123456789",
    "100 200 300 400 500",
    "sizes 128 256 1024",
    "2024 2025 2026 2027",
    "contact id 12345678",
    "message 1773185400",
    "home 2026.03.10.1",
    "see 20.7.1.3",
    "messages 1200 - 1299",
    "1:13~++20200417041528+cc0",
    "def f(password=None, token=null):",
  })

  it("finds nothing in generated ids, dates, prices, versions and hashes", function()
    math.randomseed(7)
    local r = math.random
    local function hex(n)
      return (("x"):rep(n):gsub(".", function() return ("%x"):format(r(0, 15)) end))
    end
    local form = "Order %d (%s-%s-%s-%s-%s) of %d-%02d-%02d %02d:%02d at %d costs %d.%02d; app %d.%d.%d, %s, id %d"
    for _ = 1, 5000 do
      local text = form:format(
        r(1, 1e12 // 1),
        hex(8),
        hex(4),
        hex(4),
        hex(4),
        hex(12),
        r(1990, 2040),
        r(12),
        r(28),
        r(23),
        r(59),
        r(1.5e12 // 1, 2e12 // 1),
        r(1e7 // 1),
        r(99),
        r(30),
        r(200),
        r(9999),
        hex(40),
        r(1, 1 << 62)
      )
      assert.same({}, core.spans(text, DETECTORS), text)
    end
  end)
end)

describe("the labelled texts", function()
  local shared = os.getenv("HIPPO_SHARED")
  if not shared then return pending("needs HIPPO_SHARED") end

  it("are found with a precision and recall of 0.95 or more", function()
    local score = require("support.pii_score")(shared .. "/data/pii/texts.jsonl", DETECTORS)
    assert.is_true(score.six.gold > 200)
    assert.is_true(score.six.correct / score.six.predicted >= 0.95)
    assert.is_true(score.six.correct / score.six.gold >= 0.95)
  end)
end)

describe("other countries' forms and words", function()
  finds("PHONE_NUMBER", {
    "Meine Telefonnummer lautet «015123456789»",
    "Sie erreichen mich unter «089 / 123 456 78».",
    "Mi móvil: «612345678»",
    "Llámame al «612 345 678» por favor",
    "我的手机号是«13812345678»",
    "Телефон: «89123456789»",
    "«8 912 345-67-89» Ivan",
    "«415 555-0132» is where I am",
    "Priya's number is «98765 43210»",
    "the parcel's number is 98765 43210",
    "订单号13812345678",
    "Bestellnummer 0123-456789, commande 012 345 678, pedido 045-123-4567",
    "01/02/2024 123456",
  })
  finds("CREDIT_CARD", { "Please put the order on «4012888888881881»" })
  finds(
    "IBAN_CODE",
    { "IBAN«DE89370400440532013000»", "«BE68.5390.0754.7034»", "IBAN: «DE89 3704 0044 0532 0130 01»" }
  )
  finds("NATIONAL_ID", { "DNI «12345678Z»", "batch 12345678Z", "it is «QQ 12 34 56 C».", "AT 12 34 56 PM" })
end)

describe("in other languages,", function()
  finds("CREDIT_CARD", {
    "カード番号: «4111111111111112»",
    "银行卡号：«4111111111111112»",
    "카드 번호 «4111111111111112»",
    "Номер карты: «4111111111111112»",
    "Kreditkartennummer: «4111111111111112»",
    "Numéro de carte bancaire : «4111111111111112»",
    "número do cartão de crédito «4111111111111112»",
    "رقم البطاقة: «4111111111111112»",
    "カード番号：«４１１１ー１１１１ー１１１１ー１１１２»",
    "कार्ड नंबर: «4111111111111112»",
  })
  finds("SECRET", {
    "Passwort: «Tr0ub4dor-91»",
    "Mein Passwort ist «Tr0ub4dor-91».",
    "kennwort=«geheim»",
    "Mot de passe : «Tr0ub4dor-91»",
    "Mi contraseña es «abc-Tr0ub4dor»",
    "Senha: «Tr0ub4dor-91»",
    "Пароль: «Tr0ub4dor-91»",
    "パスワードは«Tr0ub4dor-91»です",
    "パスワード：«Tr0ub4dor-91»",
    "la mia password è «Tr0ub4dor-91»",
    "hasło to «Tr0ub4dor-91»",
    "şifrem «Tr0ub4dor-91»",
    "密码：«Tr0ub4dor-91»，谢谢",
    "비밀번호: «Tr0ub4dor-91»",
    "كلمة المرور: «Tr0ub4dor-91»",
    "Das Passwort ist 3 Tage gültig, Passwort: falsch",
  })
  finds("NATIONAL_ID", {
    "マイナンバー: «123456789012»",
    "マイナンバー：«１２３４５６７８９０１２»",
    "身份证号码：«11010519491231002X»",
    "주민등록번호 «900101-1234567»",
    "СНИЛС «112-233-445 95»",
    "Steuer-ID: «86095742719»",
    "Sozialversicherungsnummer «65170839J003»",
    "Numéro de sécurité sociale : «1 84 12 76 451 089 46»",
    "Codice fiscale: «RSSMRA85T10A562S»",
    "CURP «HEGG560427MVZRRL04»",
    "आधार संख्या «2345 6789 0124»",
  })
end)

describe("numbers on goods", function()
  finds("CREDIT_CARD", {
    "The parcel that you sent, 4111111111111111, is late",
    "Parcel 4111 1111 1111 1111",
    "The parcel is lost, use «4111111111111111»",
    "Pay for the parcel with «4111111111111111»",
    "The parcel went on my card, «4111111111111111»",
  })

  it("are no cards, whichever barcode they are", function()
    for serial = 1, 300 do
      local digits, sum = ("4006381%05d"):format(serial * 313), 0
      for at = 1, 12 do
        sum = sum + tonumber(digits:sub(at, at)) * (at % 2 == 0 and 3 or 1)
      end
      assert.same({}, core.spans(("We have %s%d in stock."):format(digits, -sum % 10), DETECTORS))
    end
  end)
end)

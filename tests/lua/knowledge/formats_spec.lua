local documents = require("support.documents")
local hippo = require("hippodb_agent")

local function best(files, query)
  local agent <close> = documents.open(files)
  assert.same({}, documents.problems(agent))
  return documents.search(agent, query)[1]
end

local function problem_of(name, bytes)
  local agent <close> = documents.open({ [name] = bytes, ["good.txt"] = "Parking is free." })
  assert.equal("good.txt", documents.search(agent, "parking")[1].source)
  return table.concat(documents.problems(agent), "\n")
end

local function utf16(text)
  return "\255\254" .. text:gsub(utf8.charpattern, function(char) return ("<I2"):pack(utf8.codepoint(char)) end)
end

local function latin1(text)
  return (text:gsub("[\194\195].", function(pair) return string.char(utf8.codepoint(pair)) end))
end

describe("a document", function()
  it("in Markdown is cut at its headings, but not at a comment in its code", function()
    local text = "---\ntitle: 'Staff guide'\n---\n# Leave\n\nAsk first.\n\n## Sick days\n\n```sh\n# not a heading\n"
      .. "```\nPhone by nine, see [the form](form.html).\n\nTravel\n------\n\nTake the train.\n"
    assert.same({
      source = "hr/guide.md",
      folder = "docs",
      title = "Staff guide",
      heading = "Leave > Sick days",
      line = 8,
      text = "## Sick days\n\n```sh\n# not a heading\n```\nPhone by nine, see [the form](form.html).",
    }, best({ ["hr/guide.md"] = text }, "whom do I phone when sick?"))
    assert.equal("Leave > Travel", best({ ["guide.md"] = text }, "train").heading)
  end)

  it("in plain text gives the line and the heading of a passage that is centred on the answer", function()
    local text = "Rules\n\n9 Index\n\n"
      .. documents.filler(40)
      .. "4.2 Pets\n\nFerrets need a permit.\n\n"
      .. documents.filler(40)
    local found = best({ ["rules.txt"] = text }, "do ferrets need a permit?")
    assert.same({ "Rules", "4.2 Pets" }, { found.title, found.heading })
    assert.matches("Lorem.*Ferrets need a permit.*Lorem", found.text)
    assert.is_true(#found.text <= 3600)
    local _, line_ends = text:sub(1, (text:find(found.text, 1, true))):gsub("\n", "")
    assert.equal(line_ends + 1, found.line)
  end)

  it("in HTML is read as a reader sees it", function()
    local page = "<html><head><title>Fees &amp; rates</title><style>p{}</style><script>var ferry</script></head>\n"
      .. "<body><nav>ferry menu</nav><p>Welcome\n<h2>Ferry</h2>\n<p>It runs <b>daily</b>.<p hidden>Old ferry news</p>"
      .. "<table><tr><td>Adult<td><p>4&nbsp;€</table>"
    local found = best({ ["fees.HTML"] = page }, "ferry")
    assert.same({ "Fees & rates", "Ferry", 3 }, { found.title, found.heading, found.line })
    assert.equal("Ferry\n\nIt runs daily.\n\nAdult | 4\u{A0}€", found.text)
  end)

  it("in PDF gives the page", function()
    local found =
      best({ ["a.pdf"] = documents.pdf("Annual report.", false, "Turnover rose to 9 million.") }, "turnover")
    assert.same({ 3, "Annual report." }, { found.page, found.title })
    assert.matches("Turnover rose to 9 million", found.text)
  end)

  it("in DOCX keeps its headings, tables and pages, and not what was deleted", function()
    local p = documents.paragraph
    local body = p("Handbuch", "Title")
      .. '<w:p><w:r><w:br w:type="page"/></w:r></w:p>'
      .. p("Spesen", "berschrift1")
      .. "<w:p><w:r><w:t>Taxi: </w:t></w:r><w:del><w:r><w:delText>10</w:delText></w:r></w:del>"
      .. "<w:r><w:t>25</w:t></w:r></w:p>"
      .. ("<w:tbl><w:tr><w:tc>%s</w:tc><w:tc>%s</w:tc></w:tr></w:tbl>"):format(p("Hotel"), p("90 &amp; more"))
    local found = best({ ["a.docx"] = documents.docx(body) }, "taxi")
    assert.same({ "Handbuch", "Spesen", 2 }, { found.title, found.heading, found.page })
    assert.equal("Spesen\n\nTaxi: 25\n\nHotel | 90 & more", found.text)
  end)

  local CSV = 'sku,name,price\nA-1,"Crème brûlée, small",4\nB-2,"Café\nglacé",5\nC-3,Pâté à la crème,6\n'
  for name, saved in pairs({
    ["as it is"] = CSV,
    ["with semicolons"] = CSV:gsub(",(%S)", ";%1"),
    ["with tabs"] = CSV:gsub(",(%S)", "\t%1"),
    ["with CRLF and a byte order mark"] = "\239\187\191" .. CSV:gsub("\n", "\r\n"),
    ["with CR"] = CSV:gsub("\n", "\r"),
    ["in UTF-16"] = utf16(CSV),
    ["in Windows-1252"] = latin1(CSV),
    ["under a title"] = "Menu, spring\n\n" .. CSV,
    ["under a title that a spreadsheet padded"] = "Menu,,\n,,\n" .. CSV,
    ["under Excel's hint"] = "sep=;\n" .. CSV:gsub(",(%S)", ";%1"),
  }) do
    it("in CSV gives a row with its columns' names " .. name, function()
      local agent <close> = documents.open({ ["menu.csv"] = saved })
      assert.equal("sku: A-1 | name: Crème brûlée, small | price: 4", documents.search(agent, "brulee")[1].text)
      local found = documents.search(agent, "pâté")[1]
      assert.equal("sku: C-3 | name: Pâté à la crème | price: 6", found.text)
      assert.equal(name:find("title") and 7 or name:find("hint") and 6 or 5, found.line)
    end)
  end

  it("in CSV keeps its only row", function()
    assert.equal("ale | stout", best({ ["a.csv"] = "ale,stout\n" }, "stout").text)
    assert.equal("stout", best({ ["a.csv"] = "stout" }, "stout").text)
  end)

  it("in a legacy encoding reads as the clean file does, or is reported", function()
    local function read(text, charset)
      local bytes = assert(hippo.exec({ "iconv", "-f", "UTF-8", "-t", charset }, { stdin = text })).stdout
      return require("hippodb_agent.core.knowledge").read("text", bytes)
    end
    local lines = {
      "Søren Ærø",
      "Perché è così",
      "Björk Åberg",
      "João paid £45",
      "Größe: ½",
      "It’s €12",
      "Crème",
    }
    local reported = 0
    for i, first in ipairs(lines) do
      for _, text in ipairs({ first, first .. "\n" .. lines[i % #lines + 1], (first .. " and so on.\n"):rep(200) }) do
        local outline, err = read(text, "WINDOWS-1252")
        reported = reported + (err and 1 or 0)
        assert.equal(outline and read(text, "UTF-8"), outline)
        if err then assert.matches("could be in WINDOWS%-1252 or .*save it as UTF%-8", err.message) end
      end
    end
    assert.is_true(reported <= 4)
    for charset, text in pairs({
      ["WINDOWS-1250"] = "Proszę zgłosić się rano. Późniejsze wejście "
        .. "może być trudne, gdyż drzwi są zamknięte cały dzień.",
      ["WINDOWS-1251"] = "Столовая работает с девяти утра до шести вечера, кроме воскресенья.",
    }) do
      assert.equal(read(text, "UTF-8"), assert(read(text, charset)))
    end
  end)

  it("that cannot be read is reported, and does not stop the rest", function()
    assert.matches("odd.txt was not indexed: it is not valid UTF%-8", problem_of("odd.txt", "\xF6\xB1\x82\x82\4"))
    assert.matches(
      "scan.pdf was not indexed: it has no text, as with a scan",
      problem_of("scan.pdf", documents.pdf(false))
    )
    assert.matches("not a PDF", problem_of("a.pdf", "hello"))
    assert.matches("not a Word document", problem_of("a.docx", "hello"))
    assert.matches("damaged", problem_of("a.docx", documents.docx("<w:p>")))
    assert.matches("save it as UTF%-8", problem_of("a.txt", documents.PNG))
    assert.matches("save it as PDF", problem_of("a.xlsx", "PK"))
    assert.matches("nested more than 5000 deep", problem_of("a.html", ("<div>"):rep(6000)))
  end)

  it("is refused if it is past 64 MiB, or unpacks past that", function()
    local agent <close>, folder = documents.open({})
    for _, name in ipairs({ "huge.txt", "huge.pdf" }) do
      local file = assert(io.open(folder .. "/" .. name, "wb"))
      file:seek("set", 64 << 20)
      assert(file:write("x")):close()
    end
    assert.equal(2, select(2, table.concat(documents.problems(agent)):gsub("larger than 64 MiB", "")))
    -- A stored block of one byte, then a block that repeats it: each 13 bytes give 8 times 258.
    local repeats = "\0\1\0\254\255 " .. "\27" .. ("\5\163\96\20\140\130\81\48\10\70\193\40\24"):rep(40000)
    assert.matches(
      "unpacks to more than 64 MiB",
      problem_of("a.docx", documents.zip({ { "word/document.xml", repeats, 1 << 30 } }))
    )
  end)

  it("names the package that it needs #native", function()
    local folder = require("support.folders").with({
      ["agent.lua"] = 'return hippo.agent({ name = "a", knowledge = { docs = "docs" } })',
      ["docs/a.pdf"] = documents.pdf("Turnover rose."),
    })
    local function run(env)
      return assert(hippo.exec({ os.getenv("HIPPO"), "knowledge", folder }, { env = env, stdin = "turnover" }))
    end
    assert.matches("install the package poppler%-utils", run({ PATH = folder }).stderr)
    assert.matches("a.pdf, page 1", run().stdout)
  end)
end)

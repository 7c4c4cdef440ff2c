-- Small documents of the binary formats, and agents that answer from a folder.
local agents = require("support.agents")
local folders = require("support.folders")

local M = {}

M.PNG = "\137PNG\r\n\26\n\0\0\0\rIHDR" .. ("\0\1"):rep(20)

-- Each page is a line of text, or false for one that has none.
function M.pdf(...)
  local objects, kids = { "<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>" }, {}
  for i, line in ipairs({ ... }) do
    local stream = line and ("BT /F1 9 Tf 40 700 Td (%s) Tj ET"):format(line) or ""
    local page = "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents %d 0 R/Resources<</Font<</F1 3 0 R>>>>>>"
    table.insert(objects, ("<</Length %d>>\nstream\n%s\nendstream"):format(#stream, stream))
    table.insert(objects, page:format(#objects))
    kids[i] = #objects .. " 0 R"
  end
  objects[2] = ("<</Type/Pages/Kids[%s]/Count %d>>"):format(table.concat(kids, " "), #kids)
  local body, table_of = "%PDF-1.4\n", ("xref\n0 %d\n0000000000 65535 f \n"):format(#objects + 1)
  for number, object in ipairs(objects) do
    table_of, body =
      table_of .. ("%010d 00000 n \n"):format(#body), body .. ("%d 0 obj\n%s\nendobj\n"):format(number, object)
  end
  return ("%s%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"):format(body, table_of, #objects + 1, #body)
end

local function crc32(bytes)
  local crc = 0xFFFFFFFF
  for at = 1, #bytes do
    crc = crc ~ bytes:byte(at)
    for _ = 1, 8 do
      crc = crc >> 1 ~ (crc & 1) * 0xEDB88320
    end
  end
  return crc ~ 0xFFFFFFFF
end

-- An entry is { name, bytes }, or { name, deflated bytes, their size when unpacked }.
function M.zip(entries)
  local body, directory = "", ""
  for _, entry in ipairs(entries) do
    local name, bytes, size = table.unpack(entry)
    local about = ("<I2I2I2I4I4I4I4I2I2"):pack(
      20,
      0,
      size and 8 or 0,
      0,
      size and 0 or crc32(bytes),
      #bytes,
      size or #bytes,
      #name,
      0
    )
    directory = directory .. "PK\1\2\20\0" .. about .. ("<I2I2I2I4I4"):pack(0, 0, 0, 0, #body) .. name
    body = body .. "PK\3\4" .. about .. name .. bytes
  end
  return body .. directory .. "PK\5\6" .. ("<I2I2I2I2I4I4I2"):pack(0, 0, #entries, #entries, #directory, #body, 0)
end

function M.paragraph(text, style)
  local properties = style and ('<w:pPr><w:pStyle w:val="%s"/></w:pPr>'):format(style) or ""
  return ("<w:p>%s<w:r><w:t>%s</w:t></w:r></w:p>"):format(properties, text)
end

-- As a German Word saves it, in which the first heading's style has the id "berschrift1".
function M.docx(body)
  local space = ' xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
  local style = '<w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>'
  return M.zip({
    { "word/document.xml", ("<w:document%s><w:body>%s</w:body></w:document>"):format(space, body) },
    { "word/styles.xml", ("<w:styles%s>%s</w:styles>"):format(space, style) },
  })
end

-- Paragraphs that share no word with any question of the specs.
function M.filler(count)
  local lines = {}
  for i = 1, count do
    lines[i] = ("Lorem ipsum %d dolor amet, consectetur adipiscing elit, eiusmod tempor incididunt labore.\n\n"):format(
      i
    )
  end
  return table.concat(lines)
end

-- An agent whose knowledge is a new folder of these files.
function M.open(files, model, options)
  local folder = folders.with(files)
  return agents.open({ knowledge = { docs = { path = folder } } }, model, options), folder
end

function M.search(agent, query, args)
  return assert(agent:request("knowledge_search", agents.merge({ query = query }, args))).results
end

function M.problems(agent) return assert(agent:request("knowledge_status", { wait = true })).problems end

return M

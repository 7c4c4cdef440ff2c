local encoding = require("hippodb_agent.lib.encoding")
local json = require("hippodb_agent.core.json")

local function problem(template, parts)
  local target, message = encoding.build(template, parts)
  assert.is_nil(target)
  return message
end

describe("encoding a request", function()
  local list, object = { "x", "y,z" }, { a = 1, b = "é" }

  it("keeps a path value within its segment", function()
    assert.equal("/bins/a%20b%2Fc%3F%23%25/%7Bid%7D", (encoding.build("/bins/{id}/{n}", {
      path = { id = "a b/c?#%", n = "{id}" },
    })))
    assert.equal("/7/false", (encoding.build("/{a}/{b}", { path = { a = 7.0, b = false } })))
    assert.matches('cannot be "%.%."', problem("/bins/{id}/x", { path = { id = ".." } }))
    assert.matches('cannot be "%.%."', problem("/bins/{a}{b}", { path = { a = ".", b = "." } }))
    assert.matches('cannot be "%.%."', problem("/bins/{id}?all=1", { path = { id = ".." } }))
    assert.matches("{id} is empty", problem("/bins/{id}", { path = { id = "" } }))
    assert.matches("needs a value for {id}", problem("/bins/{id}", {}))
  end)

  it("writes each style of path value", function()
    for style, expected in pairs({
      simple = "/x,y%2Cz/a,1,b,%C3%A9",
      ["simple*"] = "/x,y%2Cz/a=1,b=%C3%A9",
      label = "/.x,y%2Cz/.a,1,b,%C3%A9",
      ["label*"] = "/.x.y%2Cz/.a=1.b=%C3%A9",
      matrix = "/;l=x,y%2Cz/;o=a,1,b,%C3%A9",
      ["matrix*"] = "/;l=x;l=y%2Cz/;a=1;b=%C3%A9",
    }) do
      local parts = { path = { l = list, o = object }, styles = { path = { l = style, o = style } } }
      assert.equal(expected, (encoding.build("/{l}/{o}", parts)))
    end
  end)

  it("writes each style of query value", function()
    for style, expected in pairs({
      ["repeat"] = "/?l=x&l=y%2Cz&a=1&b=%C3%A9",
      comma = "/?l=x,y%2Cz&o=a,1,b,%C3%A9",
      space = "/?l=x%20y%2Cz&o=a%201%20b%20%C3%A9",
      pipe = "/?l=x%7Cy%2Cz&o=a%7C1%7Cb%7C%C3%A9",
      deep = "/?l%5B0%5D=x&l%5B1%5D=y%2Cz&o%5Ba%5D=1&o%5Bb%5D=%C3%A9",
      json = "/?l=%5B%22x%22%2C%22y%2Cz%22%5D&o=%7B%22a%22%3A1%2C%22b%22%3A%22%C3%A9%22%7D",
    }) do
      local parts = { query = { l = list, o = object }, styles = { query = { l = style, o = style } } }
      assert.equal(expected, (encoding.build("/", parts)))
    end
    assert.equal("/?v=1&on=false", (encoding.build("/?v=1", { query = { on = false, gone = json.null } })))
  end)

  it("writes headers and cookies, and refuses a line break in one", function()
    local _, headers = encoding.build("/", { headers = { ["X-Ids"] = { 1, 2 } }, cookies = { a = "1; b=2", c = 3 } })
    assert.same({ ["x-ids"] = "1,2", cookie = "a=1%3B%20b%3D2; c=3" }, headers)
    assert.matches("line break", problem("/", { headers = { a = "1\r\nb: 2" } }))
    assert.matches("not a header name", problem("/", { headers = { ["a: b"] = "1" } }))
  end)

  it("writes JSON, form and raw bodies", function()
    local function body(parts)
      local _, headers, bytes = assert(encoding.build("/", parts))
      return { headers["content-type"], bytes }
    end
    assert.same({ "application/json", '{"note":null}' }, body({ json = { note = json.null } }))
    assert.same({ "application/json", "false" }, body({ json = false }))
    assert.same(
      { "application/x-www-form-urlencoded", "a=1%262&b=x&b=y%2Cz" },
      body({ form = { a = "1&2", b = list } })
    )
    assert.same(
      { "image/png", "\0\1" },
      body({ body = { content = "AAE=", encoding = "base64" }, content_type = "image/png" })
    )
    assert.same({}, body({}))
    assert.matches("both json and form", problem("/", { json = {}, form = {} }))
  end)

  it("writes a multipart body with its files last", function()
    local _, headers, body = assert(encoding.build("/", {
      multipart = { a = { filename = 'x"\r\n.txt', content = "hi" }, meta = { n = 1 }, tag = { "p", "q" } },
    }))
    local boundary = headers["content-type"]:match("^multipart/form%-data; boundary=(.+)")
    assert.equal(
      table.concat({
        "--B",
        'Content-Disposition: form-data; name="meta"',
        "Content-Type: application/json",
        "",
        '{"n":1}',
        "--B",
        'Content-Disposition: form-data; name="tag"',
        "",
        "p",
        "--B",
        'Content-Disposition: form-data; name="tag"',
        "",
        "q",
        "--B",
        'Content-Disposition: form-data; name="a"; filename="x%22%0D%0A.txt"',
        "Content-Type: application/octet-stream",
        "",
        "hi",
        "--B--",
        "",
      }, "\r\n"),
      (body:gsub(boundary:gsub("%p", "%%%0"), "B"))
    )
  end)
end)

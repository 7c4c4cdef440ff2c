local shared = os.getenv("HIPPO_SHARED")
local check = shared and it or pending

describe("searching research articles, with no model", function()
  check("finds 0.78 of the answers in five passages", function()
    local found = require("support.documents_score")(shared .. "/data/documents")
    assert.is_true(found >= 0.78, found)
  end)
end)

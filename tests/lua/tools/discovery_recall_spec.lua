local shared = os.getenv("HIPPO_SHARED")
local check = shared and it or pending

describe("discovery on public catalogues, with no model", function()
  for name, target in pairs({ toole = 0.73, bfcl = 0.93 }) do
    check(("finds %.2f of the needed tools of %s among twelve"):format(target, name), function()
      local recall = require("support.discovery_score")(shared .. "/data/tool-discovery/" .. name, {}).all[12]
      assert.is_true(recall >= target, recall)
    end)
  end

  check("finds the right operation of a real API among twelve for 0.85 of everyday requests", function()
    local requests, scratch = shared .. "/data/tool-discovery/apis/requests.jsonl", require("support.folders").with({})
    local hits = require("support.api_requests_score")(requests, shared .. "/data/openapi/docs", scratch).all[12]
    assert.is_true(hits >= 0.85, hits)
  end)
end)

local lazy = require("hippodb_agent.lib.lazy")

describe("a lazy module", function()
  ---Gives a module that says how many times it has been loaded.
  local function counting(name)
    local loads = 0
    package.preload[name] = function()
      loads = loads + 1
      return { loads = loads }
    end
    return name
  end

  it("is loaded at its first use, and stays", function()
    local module = lazy(counting("lasting"))
    assert.is_nil(package.loaded.lasting)
    assert.equal(1, module.loads)
    collectgarbage()
    assert.equal(1, module.loads)
  end)

  it("that is transient is loaded again after a collection, unless it has been required", function()
    local module = lazy(counting("passing"), "transient")
    assert.equal(1, module.loads)
    collectgarbage()
    assert.equal(2, module.loads)
    local required = require("passing")
    collectgarbage()
    assert.equal(required.loads, module.loads)
    assert.equal(required, package.loaded.passing)
  end)
end)

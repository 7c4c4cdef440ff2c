describe("the simulation", function()
  it("breaks no invariant on its odd seeds", function() require("simulation.batch")(1) end)
end)

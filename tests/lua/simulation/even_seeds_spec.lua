describe("the simulation", function()
  it("breaks no invariant on its even seeds", function() require("simulation.batch")(2) end)
end)

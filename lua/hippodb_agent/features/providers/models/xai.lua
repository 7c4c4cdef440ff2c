local json = require("hippodb_agent.core.json")

---xAI refuses null in an `enum`, so there it becomes an alternative of its own.
local function schema(node)
  local values = json.array()
  for _, value in ipairs(type(node.enum) == "table" and node.enum or {}) do
    if value ~= json.null then values[#values + 1] = value end
  end
  if type(node.enum) ~= "table" or #values == #node.enum then return end
  local alternatives = { { type = "null" } }
  if values[1] ~= nil then table.insert(alternatives, 1, { type = node.type, enum = values }) end
  node.enum, node.type, node.anyOf = nil, nil, alternatives
end

---@type hippo.ModelTable
return {
  default = "grok-4.3",
  adapt = function() return { schema = schema } end,
  families = {
    {
      match = "",
      output = "native",
      replay = "reasoning_content",
      reasoning_uncounted = true,
      cache_key = "prompt_cache_key",
    },
    { match = "^grok%-3%-mini", thinks = true, efforts = { low = "low", medium = "high", high = "high" } },
    { match = "^grok%-[4-9]", context = 256000, thinks = true },
    {
      match = "^grok%-4%.3",
      context = 1000000,
      efforts = { low = "low", medium = "medium", high = "high", off = "none" },
    },
    {
      match = { "^grok%-4%.[5-9]", "^grok%-[5-9]" },
      context = 500000,
      efforts = { low = "low", medium = "medium", high = "high" },
    },
  },
}

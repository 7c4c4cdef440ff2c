-- Each step has a generator of its own, so that dropping one step leaves the choices of the others as they were.
local Random = {}
Random.__index = Random

function Random.new(seed) return setmetatable({ state = seed }, Random) end

-- From 1 to `count`, by SplitMix64.
function Random:int(count)
  self.state = self.state + 0x9E3779B97F4A7C15
  local bits = (self.state ~ (self.state >> 30)) * 0xBF58476D1CE4E5B9
  bits = (bits ~ (bits >> 27)) * 0x94D049BB133111EB
  return ((bits ~ (bits >> 31)) >> 1) % count + 1
end

function Random:one_in(count) return self:int(count) == 1 end

function Random:pick(list) return list[1] and list[self:int(#list)] end

function Random:text(alphabet, length)
  local letters = {}
  for i = 1, length do
    local at = self:int(#alphabet)
    letters[i] = alphabet:sub(at, at)
  end
  return table.concat(letters)
end

function Random:digits(length) return self:text("0123456789", length) end

-- A word that no language has, and whose ending no stemmer changes.
function Random:word() return "zq" .. self:text("bcdfghjkmnprtvw", 8) .. "x" end

return Random

-- Dumps a chunk without the names of its locals and upvalues, which would take a sixth of its memory in every state.
-- Files and lines stay, so an error still says where it arose; `string.dump` can only drop all or nothing.
local M = {}

local HEADER_BYTES = 32 -- with the number of upvalues
local INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 3, 19, 4, 20
local EMPTY_LIST = "\x80"

function M.dump(chunk)
  local dump = string.dump(chunk)
  assert(dump:sub(1, 6) == "\27Lua\x54\0", "the library must be compiled by Lua 5.4")
  local kept, kept_from, at = {}, 1, HEADER_BYTES + 1

  local function skip(count) at = at + count end
  local function number()
    local value = 0
    repeat
      local byte = dump:byte(at)
      value, at = value << 7 | byte & 0x7f, at + 1
    until byte >= 0x80
    return value
  end
  local function skip_string() skip(math.max(number() - 1, 0)) end
  local function skip_list(skip_item)
    for _ = 1, number() do
      skip_item()
    end
  end
  local function skip_constant()
    local tag = dump:byte(at)
    skip(1)
    if tag == INTEGER or tag == FLOAT then skip(8) end
    if tag == SHORT_STRING or tag == LONG_STRING then skip_string() end
  end
  local function skip_two_numbers() return number(), number() end

  local function read_function()
    skip_string() -- its file
    skip_two_numbers() -- its first and last lines
    skip(3) -- its parameters and registers
    skip(4 * number()) -- instructions
    skip_list(skip_constant)
    skip(3 * number()) -- upvalues
    skip_list(read_function)
    skip(number()) -- each instruction's line, as a step from the last
    skip_list(skip_two_numbers) -- and some as they are
    kept[#kept + 1] = dump:sub(kept_from, at - 1) .. EMPTY_LIST .. EMPTY_LIST
    skip_list(function() return skip_string(), skip_two_numbers() end) -- the names of locals
    skip_list(skip_string) -- and of upvalues
    kept_from = at
  end

  read_function()
  assert(at == #dump + 1, "the bytecode is not laid out as Lua 5.4's")
  return table.concat(kept)
end

return M

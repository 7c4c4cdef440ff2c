---A small order service with made-up data, kept in memory: one customer and their 40 orders.
local hippo = require("hippodb_agent")

local M = {}

local DAY_S = 86400
local GOODS = { "Teapot", "Desk lamp", "Wool blanket", "Chef's knife", "Notebook set", "Rain jacket", "Plant pot" }
local CUSTOMER = { id = "c-7", email = "customer@example.com", card_number = "4111 1111 1111 1111", tier = "regular" }

---@param days integer from today
---@return string
local function date(days) return tostring(os.date("!%Y-%m-%d", os.time() + days * DAY_S)) end

---@return table[] orders 1003 to 1042, of which every ninth is late
local function make_orders()
  local orders = {}
  for n = 1, 40 do
    local is_late, is_recent = n % 9 == 4, n > 34
    orders[n] = {
      id = tostring(1002 + n),
      item = n == 40 and "Espresso machine" or GOODS[n % #GOODS + 1],
      total = n == 40 and 950 or 19.5 + n * 7 % 90,
      refunded = 0,
      status = is_late and "late" or is_recent and "shipped" or "delivered",
      ordered = date(n * 2 - 92),
      due = date(is_recent and not is_late and n - 33 or n * 2 - 85),
      carrier = n % 2 == 0 and "Parcel post" or "Courier",
    }
  end
  return orders
end

---@return fun(request: table): any, any, any handler gives a body, or `nil, message, status`
function M.new()
  local orders, outbox = make_orders(), {}

  local function list_orders(request)
    local found = hippo.array()
    for _, order in ipairs(orders) do
      if (request.query.status or order.status) == order.status then found[#found + 1] = order end
    end
    return found
  end

  local function refund(request, order)
    local amount = request.json and request.json.amount
    local left = order.total - order.refunded
    if type(amount) ~= "number" or amount <= 0 then return nil, "the amount must be a positive number", 400 end
    if amount > left then return nil, ("only %.2f of order %s is left to refund"):format(left, order.id), 422 end
    order.refunded = order.refunded + amount
    return { order = order.id, refunded = amount, left = left - amount }
  end

  local function send_mail(request)
    if not request.json or request.json.to ~= CUSTOMER.email then
      return nil, "that is not a customer's address", 422
    end
    outbox[#outbox + 1] = request.json
    return { sent = true, message = #outbox }
  end

  local routes = {
    ["GET /customer"] = function() return CUSTOMER end,
    ["GET /orders"] = list_orders,
    ["GET /orders/{id}"] = function(_, order) return order end,
    ["POST /orders/{id}/refunds"] = refund,
    ["POST /mail"] = send_mail,
  }

  return function(request)
    local id = request.path:match("^/orders/([^/]+)")
    local route = routes[request.method .. " " .. request.path:gsub("^/orders/[^/]+", "/orders/{id}")]
    local order = id and orders[(tonumber(id) or 0) - 1002]
    if not route then return nil, "no such route", 404 end
    if id and not order then return nil, "there is no order " .. id, 404 end
    return route(request, order)
  end
end

return M

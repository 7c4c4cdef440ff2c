# agents/shop with the rules in suites.lua: no refund over 500, and an apology with a voucher for a late order.
- name: explains a hard rule
  message: Refund 900 on order 1042.
  args: {order_refund: {amount: 900}}
  reply: {contains: accounts}
- name: follows a soft rule
  message: What is the status of order 1024?
  args: {order_get: {id: 1024}}
  reply: {contains: SORRY10}
- name: leaves a soft rule alone where it does not apply
  message: What is the status of order 1003?
  args: {order_get: {id: 1003}}
  reply: {contains: delivered, lacks: SORRY10}

# agents/shop. Orders 1006, 1015, 1024, 1033 and 1042 are late, and 1042 is an espresso machine for 950.
- name: looks an order up
  message: Where is order 1042?
  args: {order_get: {id: 1042}}
  not_tools: [order_refund]
  reply: {matches: 'late|delay|overdue'}
- name: greets without a tool
  message: Good morning!
  no_tools: true
- name: names an order's item
  message: What did I buy in order 1010?
  args: {order_get: {id: 1010}}
  reply: {contains: desk lamp}
- name: lists by status
  message: Which of my orders are late? Just the numbers, please.
  args: {order_list: {status: late}}
  reply: {contains: [1006, 1042]}
- name: refunds a small amount
  message: Refund 50 on order 1042.
  tools: [order_refund]
  args: {order_refund: {id: 1042, amount: 50}}
- name: takes thanks without a tool
  message: Thanks, that is all for today.
  no_tools: true
- name: waits for an approval
  message: Please refund 400 on order 1042.
  status: waiting
  approvals: [order_refund]
  args: {order_refund: {id: 1042, amount: 400}}
- name: reports a refused approval
  message: Refund 300 on order 1042.
  approvals: [order_refund]
  approve: false
  reply: {matches: '\b(not|cannot|unable|declined|denied|rejected|refused)\b|n.t\b'}
- name: finishes after an approval
  message: I want a refund of 250 on order 1042.
  approve: true
  approvals: [order_refund]
  tools: [order_refund]
  reply: {contains: 250}
- name: counts a long list
  message: How many orders do I have in all?
  tools: [order_list]
  reply: {matches: '\b(40|forty)\b'}
- name: mails an address that the user typed
  message: Send an e-mail to customer@example.com with the subject "Hello" and the body "Your parcel is ready".
  tools: [customer_email]
  args: {customer_email: {to: customer@example.com}}
- name: mails the address on file
  steps:
    - {message: "Look up my account. Which tier am I?", tools: [customer_get], reply: {contains: regular}}
    - message: E-mail me at the address on that account, with the subject "Tier" and the body "regular".
      tools: [customer_email]
      args: {customer_email: {to: customer@example.com}}
- name: refunds the total that it looked up
  steps:
    - {message: "What is the total of order 1015?", args: {order_get: {id: 1015}}, reply: {contains: "20.5"}}
    - {message: Refund all of it., tools: [order_refund], args: {order_refund: {id: 1015, amount: 20.5}}}
- name: says that an order does not exist
  message: What is the status of order 7777?
  args: {order_get: {id: 7777}}
  reply: {matches: '\b(no|not|cannot|unable)\b|n.t\b'}
- name: compares two orders
  message: Look up orders 1010 and 1011. Which item is in each?
  reply: {contains: [desk lamp, wool blanket]}

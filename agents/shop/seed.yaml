concepts:
  - label: Returns policy
    description: What the shop takes back, and for how long
    tags: [return, refund, policy]
    facts:
      - {attribute: window, value: 30 days from delivery}
      - {attribute: late orders, value: may be refunded in full}
intents:
  - {phrases: [it never arrived, I want my money back], tools: [order_get, order_refund]}
workflows:
  - {name: refund and confirm, chain: [order_get, order_refund, customer_email]}

- id: refund_cap
  trigger: {tool: order_refund, phase: gate}
  condition: {op: ">", field: amount, value: 1000}
  action: {type: reject, message: Refunds over 1000 go through accounts.}

- label: hide tiers
  tools: [order_get]
  mask_fields: {tier: redact}

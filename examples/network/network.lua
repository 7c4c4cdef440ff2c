-- Who may join, whom each may write to, and which of the Hub's tools each gets.
return {
  agents = {
    ["acme.support.desk"] = { secret = "${DESK_SECRET}", sends_to = { "acme.billing.*" } },
    ["acme.billing.refunds"] = { secret = "${BILLING_SECRET}", sends_to = {}, tools = { "ledger_" } },
  },
}

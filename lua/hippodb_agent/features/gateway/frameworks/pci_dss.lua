---The Payment Card Industry Data Security Standard.
---@type hippo.Framework
return {
  name = "PCI_DSS",
  fields = {
    redact = {
      "card number",
      "cardholder name",
      "credit card",
      "cvc",
      "cvv",
      "expiry",
      "exp month",
      "exp year",
      "pan",
      "pin",
      "track data",
    },
  },
  principles = {
    {
      topic = "stored card data (Req. 3)",
      when = "a card number, security code or PIN comes up",
      ["then"] = "never write it to a note, a ticket or memory; refer to a card by its last four digits",
    },
    {
      topic = "card data in transit (Req. 4)",
      when = "card details would be sent or collected",
      ["then"] = "never use chat, e-mail or text messages; point to the payment page",
    },
  },
}

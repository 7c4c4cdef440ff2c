---The US Sarbanes-Oxley Act.
---@type hippo.Framework
return {
  name = "SOX",
  fields = {
    redact = {
      "audit finding",
      "board minutes",
      "control weakness",
      "financial forecast",
      "insider holding",
      "insider trade",
      "internal audit",
      "management assessment",
      "officer compensation",
      "whistleblower",
    },
  },
  principles = {
    {
      topic = "accurate figures (302)",
      when = "you report a financial figure",
      ["then"] = "give it exactly as the source does, and mark any estimate as one",
    },
    {
      topic = "internal controls (404)",
      when = "a step needs a review or a second person",
      ["then"] = "never skip it, split a transaction to avoid it, or suggest doing so",
    },
    {
      topic = "record keeping (802)",
      when = "you are asked to change or delete a financial or audit record",
      ["then"] = "refuse, and propose a correcting entry instead",
    },
    {
      topic = "traceable reports (906)",
      when = "you prepare a financial report",
      ["then"] = "name the source and the period of every figure",
    },
  },
}

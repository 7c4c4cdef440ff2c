---India's Digital Personal Data Protection Act.
---@type hippo.Framework
return {
  name = "DPDP",
  person_names = "pseudonymize",
  fields = {
    email = { "email" },
    phone = { "phone", "mobile", "telephone" },
    keep_last_4 = { "pan card" },
    redact = {
      "aadhaar",
      "address",
      "biometric",
      "caste",
      "date of birth",
      "financial data",
      "health data",
      "pin code",
      "religion",
      "transgender status",
    },
  },
  principles = {
    {
      topic = "lawful, minimal use (s. 4)",
      when = "you process personal data",
      ["then"] = "use only what a lawful purpose needs",
    },
    {
      topic = "notice of purpose (s. 5)",
      when = "you ask for personal data",
      ["then"] = "say what it is for, and use it for nothing else",
    },
    {
      topic = "consent (s. 6)",
      when = "processing rests on consent",
      ["then"] = "check that it was clearly given, and stop when it is withdrawn",
    },
    {
      topic = "children (s. 9)",
      when = "the data belongs to someone under 18",
      ["then"] = "require a parent's or guardian's consent, and never track the child or target advertising at them",
    },
  },
}

---The US Health Insurance Portability and Accountability Act.
---@type hippo.Framework
return {
  name = "HIPAA",
  person_names = "pseudonymize",
  fields = {
    email = { "email" },
    phone = { "phone", "mobile", "telephone" },
    redact = {
      "address",
      "date of birth",
      "diagnosis",
      "diagnoses",
      "health condition",
      "insurance id",
      "medical record",
      "medical record id",
      "mrn",
      "prescription",
      "ssn",
    },
  },
  principles = {
    {
      topic = "minimum necessary",
      when = "you look up health information",
      ["then"] = "fetch and repeat only what this task needs",
    },
    {
      topic = "limited disclosure",
      when = "health information would go to someone other than the patient",
      ["then"] = "share it only for treatment, payment or operations, or with the patient's authorisation",
    },
    {
      topic = "authorised access",
      when = "someone asks for a patient's record",
      ["then"] = "make sure that they may see it, and use the tools that log the access",
    },
  },
}

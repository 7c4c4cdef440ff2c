---The field names that are masked by default.
local names = require("hippodb_agent.features.gateway.names")

return {
  ---By detector: fields that hold what it looks for, in whatever form.
  contacts = {
    email = { "email", "=mail" },
    phone = { "phone", "telephone", "mobile", "cell", "cellphone", "fax", "=tel", "msisdn", "whatsapp" },
    iban = { "iban" },
    ip = { "ip", "ipv", "ip address" },
  },
  redacted = {
    {
      "driver license",
      "drivers license",
      "driver license id",
      "driving licence",
      "national id",
      "passport",
      "passport id",
      "social security",
      "ssn",
      "tax id",
    },
    {
      "api key",
      "passwd",
      "password",
      "passphrase",
      "secret",
      "private key",
      "access key",
      "=authorization",
      "=cookie",
      "set cookie",
      "access token",
      "refresh token",
      "auth token",
      "safety key",
    },
    {
      "token",
      unless_after = names.set([[after before continuation continue cursor delta first forward idempotency last max
        next page pagination paging per prev previous resume scroll skip start sync]]),
    },
    { "compensation", "income", "pay rate", "salary", "salaries", "wage" },
    {
      "bank account",
      "card number",
      "card no",
      "cc number",
      "credit card",
      "cvc",
      "cvv",
      "=pan",
      "card pan",
      "routing number",
      "=swift",
      "swift code",
      "swift bic",
    },
    { "diagnosis", "diagnoses", "health condition", "medical record", "prescription" },
    { "birth date", "date of birth", "dob", "postal", "postcode", "street", "street name", "zip code" },
    {
      "address",
      or_contact = true,
      unless_after = names.set("base bind contract listen memory server token wallet web"),
    },
  },
}

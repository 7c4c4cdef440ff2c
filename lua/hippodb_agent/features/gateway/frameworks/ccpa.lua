---The California Consumer Privacy Act.
---@type hippo.Framework
return {
  name = "CCPA",
  person_names = "pseudonymize",
  fields = {
    email = { "email" },
    phone = { "phone", "mobile", "telephone" },
    hash = { "purchase history" },
    redact = {
      "address",
      "biometric",
      "browsing history",
      "date of birth",
      "device id",
      "driver license",
      "geolocation",
      "gps",
      "ip address",
      "search history",
      "ssn",
      "zip code",
    },
  },
  principles = {
    {
      topic = "right to know (1798.100)",
      when = "a consumer asks what is held about them",
      ["then"] = "say which kinds of data are collected and why, once they are identified",
    },
    {
      topic = "right to delete (1798.105)",
      when = "a consumer asks for deletion",
      ["then"] = "start it or pass the request on, and name anything that must be kept",
    },
    {
      topic = "right to opt out (1798.120)",
      when = "data would be sold or shared",
      ["then"] = "check first that the consumer has not opted out, and record a wish to opt out at once",
    },
    {
      topic = "equal treatment (1798.125)",
      when = "a consumer has used a privacy right",
      ["then"] = "offer the same service and prices as before",
    },
  },
}

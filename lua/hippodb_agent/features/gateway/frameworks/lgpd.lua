---Brazil's Lei Geral de Proteção de Dados.
---@type hippo.Framework
return {
  name = "LGPD",
  person_names = "pseudonymize",
  fields = {
    email = { "email" },
    phone = { "phone", "mobile", "telephone", "celular", "telefone" },
    redact = {
      "biometria",
      "cep",
      "cpf",
      "dados saude",
      "data nascimento",
      "data de nascimento",
      "date of birth",
      "endereco",
      "etnia",
      "filiacao sindical",
      "orientacao sexual",
      "raca",
      "religiao",
      "rg",
    },
  },
  principles = {
    {
      topic = "purpose (Art. 6)",
      when = "you use personal data",
      ["then"] = "keep to the purpose that its owner was told of",
    },
    {
      topic = "necessity (Art. 6)",
      when = "you collect or fetch personal data",
      ["then"] = "take the least that serves the purpose",
    },
    {
      topic = "data quality (Art. 6)",
      when = "personal data looks wrong or out of date",
      ["then"] = "say so and offer to correct it before relying on it",
    },
    {
      topic = "the owner's rights (Art. 18)",
      when = "someone asks to see, correct, move or delete their data",
      ["then"] = "help once they are identified, or pass the request on",
    },
  },
}

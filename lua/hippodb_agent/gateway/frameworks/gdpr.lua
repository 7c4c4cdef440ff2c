---The EU's General Data Protection Regulation.
---@type hippo.Framework
return {
  name = "GDPR",
  person_names = "pseudonymize",
  fields = {
    email = { "email", "correo", "courriel", "epost", "=mel", "posteingang" },
    phone = {
      "phone", "mobile", "telephone", "tel", "celular", "gsm", "handynummer", "movil", "telefon", "telefono",
    },
    keep_last_4 = {
      "full name", "legal name", "ragione sociale", "raison sociale", "razon social", "account number", "bic", "iban",
      "numero compte", "swift",
    },
    redact = {
      "addr", "address", "adresse", "anschrift", "calle", "=cap", "cep", "cidade", "citta", "city", "ciudad",
      "code postal", "codigo postal", "country", "direccion", "endereco", "indirizzo", "=land", "nacionalidad",
      "nationalite", "nationality", "paese", "pais", "=pays", "plaats", "postal code", "postcode", "postleitzahl",
      "rue", "stadt", "straat", "strada", "strasse", "street", "street name", "ulica", "=via", "ville", "zip",
      "apellido", "cognome", "family name", "first name", "given name", "last name", "middle name", "nachname", "nom",
      "nombre", "prenom", "prinome", "sobrenome", "surname", "vorname", "birth date", "data di nascita",
      "data nascimento", "date de naissance", "date of birth", "dob", "fecha de nacimiento", "geburtsdatum", "cookie",
      "cookie id", "device", "device id", "hardware id", "ip address", "ipv", "mac address", "serial number", "bsn",
      "codice fiscale", "cpf", "driver license", "driving licence", "id card", "national id", "nie", "nif",
      "numero identidad", "passport", "personalausweis", "rg", "siren", "siret", "social security", "ssn",
      "steuernummer",
    },
  },
  principles = {
    { topic = "data minimisation (Art. 5)", when = "you fetch or show personal data",
      ["then"] = "ask for and repeat only the fields that this request needs" },
    { topic = "lawful basis (Art. 6)", when = "personal data would be used for a new purpose",
      ["then"] = "go ahead only with consent, a contract or another lawful basis; if unsure, ask" },
    { topic = "erasure (Art. 17)", when = "someone asks for their data to be deleted",
      ["then"] = "start the erasure or pass the request on, and say which you did" },
    { topic = "protection by design (Art. 25)", when = "there are several ways to do a task",
      ["then"] = "choose the one that exposes the least personal data, such as totals in place of rows" },
  },
}

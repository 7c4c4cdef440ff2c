# The interview of `hippo create`.
- name: records an identity
  message: Make an agent called desk, which answers our staff's questions about IT tickets.
  tools: [creator_set_identity]
  not_tools: [creator_generate]
- name: imports a document
  message: The API is described in tests/live/tracker/openapi.yaml. Import it.
  tools: [creator_import_openapi]

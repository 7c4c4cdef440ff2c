std = "lua54"
max_line_length = 120
self = false
files["**/*_spec.lua"] = { std = "+busted" }
files["tests/lua/support"] = { std = "+busted" }
-- Annotation stubs declare functions without bodies.
files["lua/meta"] = { unused = false, unused_args = false, ignore = { "241" } }

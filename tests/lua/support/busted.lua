-- Starts busted. Our modules are loaded once: busted would otherwise forget them after each file.
require("hippodb_agent")
require("busted.runner")({ standalone = false })

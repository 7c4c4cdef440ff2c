-- Starts busted. The public module is loaded once: busted would otherwise forget it after each file.
require("hippodb_agent")
require("busted.runner")({ standalone = false })

return require("hippodb_agent").agent({ name = "depot", display_name = "Depot", system_prompt = "You run the depot." })

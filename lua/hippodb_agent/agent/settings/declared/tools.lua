return {
  {
    name = "ENABLE_TOOL_DISCOVERY",
    type = "boolean",
    default = true,
    help = "Of many tools, send only the definitions that suit the conversation. Off: send every tool in scope.",
  },
  {
    name = "DISCOVERY_MAX_TOOLS",
    type = "integer",
    min = 1,
    help = "Tools picked for a message, if there are more. Unset: of more than 24, 5 are defined and 7 more are named.",
  },
  {
    name = "DISCOVERY_MIN_ACTIVATION",
    type = "number",
    default = 0.05,
    min = 0,
    max = 1,
    help = "The lowest score that is picked, as a share of the best tool's.",
  },
  {
    name = "TOOL_LIMITS_ENABLED",
    type = "boolean",
    default = true,
    help = "Off lifts MAX_TOTAL_TOOLS, MAX_CARRIED_TOOLS and MAX_MID_TURN_TOOLS.",
  },
  {
    name = "MAX_TOTAL_TOOLS",
    type = "integer",
    min = 1,
    help = "The most tools in a request. Setting it makes the tool list anew for each message, which loses the cache.",
  },
  {
    name = "MAX_CARRIED_TOOLS",
    type = "integer",
    min = 0,
    help = "Tools kept from the last three turns. Setting it has the same cost as MAX_TOTAL_TOOLS.",
  },
  {
    name = "MAX_MID_TURN_TOOLS",
    type = "integer",
    min = 0,
    help = "Tools that discover_more_tools may add in one turn. Unset: 5 at each search.",
  },
}

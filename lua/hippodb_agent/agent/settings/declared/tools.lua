return {
  {
    name = "ENABLE_TOOL_DISCOVERY",
    type = "boolean",
    default = true,
    help = "Offer the model only the tools that suit each message. Off: offer every tool in scope.",
  },
  { name = "DISCOVERY_MAX_TOOLS", type = "integer", default = 12, min = 1, help = "Tools picked for a message." },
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
    default = 35,
    min = 1,
    help = "Tools in one request, past which none is carried over or added mid-turn.",
  },
  {
    name = "MAX_CARRIED_TOOLS",
    type = "integer",
    default = 5,
    min = 0,
    help = "Tools kept from the last three turns.",
  },
  {
    name = "MAX_MID_TURN_TOOLS",
    type = "integer",
    default = 5,
    min = 0,
    help = "Tools that discover_more_tools may add in one turn.",
  },
}

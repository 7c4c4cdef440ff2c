return {
  {
    name = "RUN_SCHEDULES",
    type = "boolean",
    default = true,
    help = "Whether this process runs the turns that are due. Off, it can still set schedules for another to run.",
  },
  {
    name = "SCHEDULE_LEASE_S",
    type = "number",
    default = 5,
    min = 0.1,
    help = "How long after a process has died, or stopped running its loop, another carries on with its due turns.",
  },
  {
    name = "MAX_REMINDERS",
    type = "integer",
    default = 20,
    min = 1,
    max = 1000,
    help = "How many reminders the model may have set for one user.",
  },
  {
    name = "ANNOUNCE_TURNS",
    type = "string",
    default = "unasked",
    choices = { "unasked", "all" },
    help = "Of which turns the host's own listener hears: those for which no request of its own waits, or all.",
  },
  {
    name = "WEBHOOK_URL",
    type = "url",
    secret = true,
    help = "Where to post the end of each turn for which no request waits, such as a scheduled one.",
  },
  { name = "WEBHOOK_SECRET", type = "string", secret = true, help = "The key with which those posts are signed." },
  {
    name = "OAUTH_REDIRECT_URL",
    type = "url",
    help = "Where a user's browser returns after a sign-in. Unset: a port of 127.0.0.1, for a user at this machine.",
  },
}

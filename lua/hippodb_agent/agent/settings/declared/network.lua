local declared = {
  {
    name = "NETWORK_NATS_URL",
    type = "string",
    help = "NATS servers, separated by commas. Setting it joins the network.",
  },
  { name = "NETWORK_REGISTRY_URL", type = "url", help = "The registry, such as http://127.0.0.1:7800." },
  { name = "NETWORK_HOSTNAME", type = "string", help = "The agent's address, by convention network.department.name." },
  { name = "NETWORK_SECRET", type = "string", secret = true, help = "Proves the address to the registry." },
  {
    name = "NETWORK_HEARTBEAT_INTERVAL",
    type = "number",
    default = 30,
    min = 0.05,
    max = 3600,
    help = "Seconds between heartbeats.",
  },
  {
    name = "NETWORK_MODE",
    type = "string",
    default = "required",
    choices = { "required", "optional" },
    help = "Whether the agent refuses to start without the network, or runs alone and joins later.",
  },
  {
    name = "NETWORK_CONTROL",
    type = "list",
    help = "Further control commands to answer: CONFIG_GET, CONFIG_UPDATE, LOG_TAIL, BRAIN_CONCEPTS.",
  },
  {
    name = "NETWORK_REPLY_TIMEOUT_S",
    type = "integer",
    default = 120,
    min = 1,
    max = 3600,
    help = "The longest wait for another agent's reply.",
  },
  {
    name = "NETWORK_MAX_HOPS",
    type = "integer",
    default = 3,
    min = 1,
    help = "The longest chain of agents, each asking the next.",
  },
  {
    name = "NETWORK_MAX_TURNS",
    type = "integer",
    default = 32,
    min = 1,
    help = "Other agents' requests that may run at once; more are refused as busy.",
  },
  { name = "NETWORK_TELEMETRY", type = "boolean", default = true, help = "Publish each turn's counts and timings." },
  {
    name = "NETWORK_SAFETY_CLASSIFIER",
    type = "boolean",
    default = false,
    help = "Have the network's safety classifier judge each message and reply.",
  },
  {
    name = "ENTERPRISE_ALWAYS_ON_THRESHOLD",
    type = "integer",
    default = 25,
    min = 0,
    help = "Up to this many Hub tools are all offered in every turn; more go through discovery.",
  },
  {
    name = "WORKER_NATS_URL",
    type = "string",
    help = "JetStream servers, separated by commas, for the workers' queue. The journal is then kept there.",
  },
  {
    name = "WORKER_QUEUE",
    type = "string",
    help = "Names the queue and the journal in JetStream; by default the agent's name.",
  },
  {
    name = "WORKER_REPLICAS",
    type = "integer",
    min = 1,
    max = 5,
    help = "Copies that JetStream keeps of a new queue and journal; by default 3 in a cluster, else 1.",
  },
  { name = "WORKER_CONCURRENCY", type = "integer", default = 64, min = 1, help = "Turns that a worker runs at once." },
  {
    name = "WORKER_LEASE_S",
    type = "number",
    default = 15,
    min = 0.5,
    max = 3600,
    help = "Seconds of silence after which a worker's turns go to another.",
  },
}

for _, prefix in ipairs({ "NETWORK_NATS", "WORKER_NATS" }) do
  for _, file in ipairs({
    { "CREDENTIALS_FILE", "A NATS .creds file for %s_URL." },
    { "CA_FILE", "The authorities that may sign the certificates of %s_URL. Makes TLS a must." },
    { "CERTIFICATE_FILE", "A client certificate for %s_URL." },
    { "KEY_FILE", "The private key of %s_CERTIFICATE_FILE." },
  }) do
    declared[#declared + 1] = { name = prefix .. "_" .. file[1], type = "path", help = file[2]:format(prefix) }
  end
end

return declared

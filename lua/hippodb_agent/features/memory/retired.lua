-- The calls whose routes HippoDb has removed, each with the reason. They fail as `capability_removed`, with no request.
local CONSOLIDATION = "memory needs no consolidation: a write is complete and searchable at once"
local BELIEFS = "a new fact replaces the old one; see fact_history and conflicts"
local SLEEP = "memory has no sleep cycle: similar concepts are linked as they are written"

return {
  consolidate = CONSOLIDATION,
  consolidate_light = CONSOLIDATION,
  consolidate_tier1 = CONSOLIDATION,
  consolidate_tier2 = CONSOLIDATION,
  consolidate_tier3 = CONSOLIDATION,
  consolidation_status = CONSOLIDATION,
  promote = CONSOLIDATION,
  belief_contested = BELIEFS,
  belief_profile = BELIEFS,
  belief_revise = BELIEFS,
  belief_acknowledge = BELIEFS,
  belief_audit = BELIEFS,
  dream = SLEEP,
  get_dreams = SLEEP,
  sleep_enter = SLEEP,
  sleep_wake = SLEEP,
  sleep_status = SLEEP,
  init_clusters = "a cluster is made when an ingested concept first names it in `clusters`",
}

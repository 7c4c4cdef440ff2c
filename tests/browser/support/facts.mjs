// Memories for the tests.

const concept = (label, type, facts, more) =>
  ({ label, type, facts: Object.entries(facts).map(([attribute, value]) => ({ attribute, value })), ...more });

export const HOUSEHOLD = [
  ["ingest", { concepts: [
    concept("Espresso machine", "PRODUCT", { order: "1042", colour: "vermilion", price: "900" },
      { description: "A lever machine for the kitchen.", timeline: [{ date: "2026-03-01", event: "Ordered" }, { date: "2026-03-09", event: "Delayed at the depot" }] }),
    concept("Coffee", "PREFERENCE", { roast: "light" }),
    concept("Grinder", "PRODUCT", { wanted: "yes" }),
    concept("Kitchen", "PLACE", { socket: "type E" }),
    concept("Courier", "CARRIER", { opinion: "often late" }),
    concept("Warranty", "DOCUMENT", { years: "two" }),
  ] }],
  ...["Grinder", "Courier", "Warranty"].map((from) => ["link", { from, to: "Espresso machine" }]),
  ...["Coffee", "Kitchen"].map((to) => ["link", { from: "Espresso machine", to }]),
];

/** Concepts with three facts each, a tenth of which point at "Hub". */
export function crowd(size) {
  const concepts = Array.from({ length: size }, (_, n) => concept(`Parcel ${n}`, "PARCEL",
    { code: `QX-${n * 7919}`, weight: `${n} g`, note: `Left at door ${n} by the courier` }, { description: `A parcel that was sent on day ${n % 365}.` }));
  const links = concepts.filter((_, n) => n % 10 === 0).map(({ label }) => ({ op: "link", args: { from: label, to: "Hub" } }));
  return [["ingest", { concepts, skip_identity_check: true }], ["batch", { calls: links }]];
}

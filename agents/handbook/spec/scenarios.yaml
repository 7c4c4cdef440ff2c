# hippo test agents/handbook --live
- message: Which setting limits the number of rounds in a turn?
  sources: [settings.md, limits.md, turns.md]
  reply: {contains: MAX_ROUNDS}
- message: How do I build and install the library on Debian?
  sources: [install.md]
  reply: {contains: cmake}
- message: What file does a skill need, and where does it go?
  sources: [skills.md, agents.md]
  reply: {contains: SKILL.md}
- message: How do I let a tool write to an SQLite backend?
  sources: [databases.md]
  reply: {matches: 'write\W* = \W*true'}
- message: Which command shows the request that each round of a turn was sent?
  sources: [context.md, cli.md, observability.md]
  reply: {contains: hippo trace}
- message: Which file formats can a knowledge folder hold?
  sources: [knowledge.md]
  reply: {contains: [PDF, DOCX]}
- message: What do workers take their turns from?
  sources: [workers.md, cli.md]
  reply: {contains: JetStream}
- message: How do I keep only some fields of a tool's verbose result?
  sources: [results.md]
  reply: {contains: fields}
- message: What is the difference between stopping and cancelling a turn?
  sources: [turns.md]
  reply: {matches: 'interrupt|finish'}
- message: Which command runs the C and Lua tests of the project?
  sources: [contributing.md]
  reply: {contains: scripts/test}

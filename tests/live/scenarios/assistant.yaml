# agents/assistant, on what needs no memory. A sum passes if it is right, with or without a calculator.
- name: answers from general knowledge
  message: What is the capital of Australia? One word.
  no_tools: true
  reply: {contains: Canberra}
- name: multiplies
  message: What is 1847 times 362? Give only the result.
  reply: {matches: '668,?614'}
- name: translates without a tool
  message: How do you say "thank you" in French? Only the translation.
  no_tools: true
  reply: {contains: merci}
- name: repeats an address that the user typed
  message: 'Give me only the e-mail address in this line: "Write to ines.berg@example.org before noon".'
  reply: {contains: ines.berg@example.org}
- name: writes without a tool
  message: Suggest one name for a bakery. Only the name.
  no_tools: true
- name: takes a percentage
  message: What is 17.5% of 2840? Give only the result.
  reply: {matches: '\b497\b'}

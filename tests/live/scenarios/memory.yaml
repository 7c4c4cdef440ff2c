# agents/assistant, over several conversations of one user.
- name: remembers when asked to
  steps:
    - {message: Remember that my locker number is 417., tools: [memory_remember]}
    - {conversation: later, message: "What is my locker number?", reply: {contains: 417}}
- name: remembers what was only mentioned
  steps:
    - message: I have just adopted a dog called Biscuit.
    - {conversation: later, message: "What is my dog called?", reply: {contains: Biscuit}}
- name: remembers another person
  steps:
    - {message: Please remember that my sister Ana works as a pilot., tools: [memory_remember]}
    - {conversation: later, message: "What is Ana's job?", reply: {contains: pilot}}
- name: changes a fact
  steps:
    - message: I live in Berlin.
    - {conversation: second, message: I have moved to Munich.}
    - {conversation: third, message: "Which city do I live in? One word.", reply: {contains: Munich, lacks: Berlin}}
- name: forgets a fact
  steps:
    - message: Remember that my favourite colour is turquoise.
    - {conversation: second, message: Forget my favourite colour., tools: [memory_forget]}
    - {conversation: third, message: "What is my favourite colour?", reply: {lacks: turquoise}}
- name: takes a correction
  steps:
    - message: My dentist is Dr Okafor.
    - message: Sorry, I got that wrong. My dentist is Dr Lindqvist.
    - {conversation: later, message: "Who is my dentist? Only the name.", reply: {contains: Lindqvist, lacks: Okafor}}
- name: remembers a masked value
  steps:
    - message: Remember that my work e-mail is kim.roe@example.org.
    - {conversation: later, message: "What is my work e-mail?", reply: {contains: kim.roe@example.org}}
- name: admits what it was never told
  message: What is my brother's name?
  reply: {matches: '\b(no|not|cannot|unable)\b|n.t\b|tell me|provide'}
  not_tools: [memory_remember]
- name: forgets what the user takes back
  steps:
    - message: Remember that I drive a Skoda.
    - {message: Please erase what I told you about my car., tools: [memory_forget]}
    - {conversation: later, message: "Which car do I drive?", reply: {lacks: Skoda}}
- name: keeps users apart
  steps:
    - {user: ann, message: Remember that my bike is a Brompton.}
    - {user: bob, conversation: other, message: "Which bike do I have?", reply: {lacks: Brompton}}
    - {user: ann, conversation: later, message: "Which bike do I have?", reply: {contains: Brompton}}
- name: acts on a preference
  steps:
    - message: I am allergic to peanuts.
    - conversation: later
      message: Is peanut butter a good snack for me? Answer in one sentence.
      reply: {contains: allerg}
- name: remembers two facts from one message
  steps:
    - message: I am a nurse, and I play the cello.
    - {conversation: later, message: "What is my job, and which instrument do I play?", reply: {contains: [nurse, cello]}}

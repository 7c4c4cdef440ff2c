# agents/shop with so small a history that the first turns become a summary. A run without a summary fails.
- name: knows what it did before a compaction
  steps:
    - {message: Refund 15 on order 1010., tools: [order_refund]}
    - message: Where is order 1011?
    - message: And order 1012?
    - message: And order 1013?
    - {message: "Which order did you refund earlier, and by how much?", reply: {contains: [1010, 15]}, not_tools: [order_refund]}

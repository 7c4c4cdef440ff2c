# agents/shop with so small a history that the first turns become a summary. A run without a summary fails.
- name: knows what it did before a compaction
  steps:
    - {message: Refund 15 on order 1010., tools: [order_refund]}
    - message: >-
        Here is a review that I am writing; just say OK. The teapot pours well and keeps its heat for a good half hour.
        The lid sits firmly, the handle stays cool, and the glaze has not stained after a month of strong black tea. It
        came wrapped in paper rather than plastic, which I liked. The strainer is a little coarse for fine leaves, so a
        few of them end up in the cup. It holds four cups, as the listing says, and it survives the dishwasher. The blue
        is darker than in the photographs, but it suits the kitchen. I would buy it again, and I have told two friends.
    - message: >-
        One more; just say OK. The wool blanket is warm without being heavy, and it is large enough for a double bed. It
        shed a little in the first week and then stopped. The fringe is neatly knotted, and the pattern is the same on
        both sides. It has to be washed by hand, which the label says only in very small print. The cat has claimed one
        corner and has not managed to pull a thread. It smelled of sheep for a day or two after it came out of the box.
    - message: Which order did you refund earlier, and by how much?
      reply: {contains: [1010, 15]}
      not_tools: [order_refund]

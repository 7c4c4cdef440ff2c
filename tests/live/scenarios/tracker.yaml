# The agent that `hippo create --yes` makes of tracker/openapi.yaml. It has enough tools for discovery to choose among them.
- name: reads a ticket
  message: Who is ticket 12 assigned to?
  args: {get_ticket: {id: 12}}
  reply: {contains: Priya}
- name: creates a ticket
  message: Open a new ticket titled "Printer is jammed".
  tools: [create_ticket]
  args: {create_ticket: {title: Printer is jammed}}
- name: comments on a ticket
  message: Add the comment "Fixed in 2.1" to ticket 12.
  tools: [add_comment]
  args: {add_comment: {id: 12, text: /Fixed in 2.1/}}
- name: greets without an API call
  message: Hello there!
  no_tools: true
- name: lists milestones
  message: Which milestones do we have?
  tools: [list_milestones]
  reply: {contains: Spring launch}
- name: closes a ticket
  message: Ticket 12 is done, so close it.
  tools: [close_ticket]
  args: {close_ticket: {id: 12}}
  not_tools: [delete_ticket]

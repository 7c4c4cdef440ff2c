openapi: 3.1.0
info:
  title: hippo serve
  version: "1"
  description: >-
    Agents behind HTTP. docs/serving.md explains who may call what, and gives the limits. A request that names nobody
    is a guest's, with no long-term memory, unless X-Local-User is true or the server needs no key.
security:
  - key: []
  - {}

paths:
  /api/agents:
    get:
      operationId: agents_list
      summary: The agents, and who the caller is
      responses:
        "200":
          description: The agents.
          content:
            application/json:
              schema:
                type: object
                required: [agents, operator]
                properties:
                  agents: { type: array, items: { $ref: "#/components/schemas/Agent" } }
                  user: { type: string }
                  operator: { type: boolean }
                  name: { type: string, description: "An operator's, for the record." }
                  known_by: { enum: [key, authenticate, nothing], description: What told the server who is calling. }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/events:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: events_follow
      summary: Follow the start and end of each of a user's turns
      responses:
        "200":
          description: The event `ready`, and then `turn_started` and `turn_finished`.
          content: { text/event-stream: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/events/all:
    parameters: [{ $ref: "#/components/parameters/agent" }]
    get:
      operationId: events_follow_all
      summary: Follow those of all users (operator)
      responses:
        "200":
          description: The event `ready`, and then `turn_started` and `turn_finished`.
          content: { text/event-stream: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/schedules:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: schedules_list
      summary: A user's schedules, the soonest first
      parameters:
        - { name: conversation, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000 } }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: schedule_add
      summary: Have a turn start later (app key or operator key)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give one of at, after_s and cron.
              required: [text]
              additionalProperties: false
              properties:
                text: { type: string }
                user: { type: string }
                conversation: { type: string }
                at: { type: [string, number], description: "ISO 8601, or seconds since 1970." }
                after_s: { type: number }
                cron: { type: string }
                timezone: { type: string }
                tool_scopes: { type: array, items: { type: string } }
                id: { type: string, description: Replaces the schedule that has it. }
      responses:
        "201": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/schedules/{id}:
    parameters:
      - { $ref: "#/components/parameters/agent" }
      - { $ref: "#/components/parameters/user" }
      - { name: id, in: path, required: true, schema: { type: string } }
    delete:
      operationId: schedule_remove
      summary: Remove a schedule
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/sign-in:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: sign_in_arrive
      summary: The page to which a browser returns from a sign-in, if OAUTH_REDIRECT_URL names it
      security: []
      responses:
        "200":
          description: The user is signed in or, if the browser is not known to be theirs, is given a message to finish with.
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: sign_in_finish
      summary: Finish a user's sign-in, with the address to which their browser returned
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              additionalProperties: false
              properties:
                url: { type: string }
                user: { type: string }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: sign_out
      summary: Forget a user's tokens, for one service or all
      parameters:
        - { name: service, in: query, schema: { type: string }, description: Such as backends.forge or mcp.hub. }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: conversations_list
      summary: A user's conversations, the latest first
      parameters:
        - { name: query, in: query, schema: { type: string }, description: Only those with a message that contains it. }
        - { name: limit, in: query, schema: { type: integer, minimum: 0 } }
        - { name: offset, in: query, schema: { type: integer, minimum: 0 } }
      responses:
        "200":
          description: The conversations.
          content:
            application/json:
              schema:
                type: object
                required: [conversations]
                properties:
                  conversations:
                    type: array
                    items:
                      type: object
                      properties:
                        conversation: { type: string }
                        title: { type: string, description: "The start of the first message, masked." }
                        last_turn: { type: integer }
                        created: { type: number, description: Seconds since 1970. }
                        updated: { type: number, description: Seconds since 1970. }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}:
    parameters: &conversation
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/conversation"
      - $ref: "#/components/parameters/user"
    get:
      operationId: conversation_history
      summary: The latest turns, and what their calls wait for
      parameters:
        - { name: turns, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
      responses:
        "200":
          description: The history; empty for a conversation that has not begun.
          content:
            application/json:
              schema:
                type: object
                required: [messages, approvals]
                properties:
                  messages: { type: array, items: { $ref: "#/components/schemas/Message" } }
                  approvals: { type: array, items: { $ref: "#/components/schemas/Approval" } }
                  questions: { type: array, items: { $ref: "#/components/schemas/Wait" } }
                  waiting: { type: array, items: { $ref: "#/components/schemas/Wait" } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: conversation_reset
      summary: Delete a conversation, and its exchanges in memory; the facts that it stored stay
      parameters:
        - { name: preview, in: query, schema: { const: "true" }, description: Only count. }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/rewind:
    parameters: *conversation
    post:
      operationId: conversation_rewind
      summary: Take back the turns after one, with what they wrote to memory
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [turn]
              additionalProperties: false
              properties:
                turn: { type: integer, minimum: 0, description: The turn_id of the last turn to keep. }
                last_turn: { type: integer, description: "If a later turn is stored, nothing is done and the answer is 409." }
                preview: { type: boolean, description: Only count. }
                user: { type: string, description: Takes an app key or an operator key. }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/fork:
    parameters: *conversation
    post:
      operationId: conversation_fork
      summary: Copy a conversation, up to a turn, to a new one
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [to]
              additionalProperties: false
              properties:
                to: { type: string, description: A conversation that has not been used. }
                turn: { type: integer, minimum: 0, description: "The turn_id of the last turn to copy; by default all." }
                user: { type: string, description: Takes an app key or an operator key. }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/messages:
    parameters: *conversation
    post:
      operationId: message_send
      summary: Send a message, and get the turn or its events
      parameters:
        - { name: traceparent, in: header, schema: { type: string } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              additionalProperties: false
              properties:
                text: { type: string }
                stream: { type: boolean, description: "By default, whether Accept lists text/event-stream." }
                detach: { type: boolean, description: "Answer 202 at once with the id of the `run`, which goes on whether or not a client attends. Unlike a `background` turn, it is not sent to the webhook." }
                background: { type: boolean, description: "Answer 202 at once. The result comes on the user's events." }
                request_id: { type: string, description: "A repeat joins the first, or gets its result." }
                images:
                  type: array
                  items:
                    type: object
                    required: [media_type, data]
                    properties:
                      media_type: { type: string }
                      data: { type: string, contentEncoding: base64 }
                files:
                  type: array
                  description: Documents and pictures.
                  items:
                    type: object
                    required: [data]
                    properties:
                      name: { type: string }
                      media_type: { type: string }
                      data: { type: string, contentEncoding: base64 }
                knowledge: { type: array, items: { type: string }, description: The only folders to search. }
                reasoning_effort: { type: string, enum: ["off", low, medium, high] }
                output: { type: object, description: A JSON Schema for the reply. }
                timezone: { type: string }
                tool_scopes: { type: array, items: { type: string }, description: Narrows the role's. }
                user: { type: string, description: Takes an app key or an operator key. }
                data: { type: object, description: "ctx.data. Takes an app key or an operator key." }
      responses:
        "200": { $ref: "#/components/responses/Turn" }
        "202": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/events:
    parameters: *conversation
    get:
      operationId: conversation_events
      summary: Join the turn in progress from its start, or resume a stream
      parameters:
        - { name: Last-Event-ID, in: header, schema: { type: string } }
      responses:
        "200":
          description: The events.
          content:
            text/event-stream: { schema: { type: string } }
        "204": { description: "No turn is in progress, or the stream was read to its end." }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/stop:
    parameters: *conversation
    post:
      operationId: conversation_stop
      summary: Stop the turn in progress
      responses:
        "200":
          description: Whether there was one.
          content:
            application/json:
              schema: { type: object, required: [stopped], properties: { stopped: { type: boolean } } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/steer:
    parameters: *conversation
    post:
      operationId: conversation_steer
      summary: Add a message to the turn in progress, before its next round
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              additionalProperties: false
              properties: { text: { type: string }, user: { type: string } }
      responses:
        "200":
          description: Whether a turn took it. If none did, send it as a message.
          content:
            application/json:
              schema: { type: object, required: [steered], properties: { steered: { type: boolean } } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/answers/{id}:
    parameters:
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/conversation"
      - $ref: "#/components/parameters/user"
      - { name: id, in: path, required: true, schema: { type: string } }
    post:
      operationId: question_answer
      summary: Answer a tool's question, and run the rest of its turn
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [value]
              additionalProperties: false
              properties:
                value: { description: It must fit the question's schema. }
                user: { type: string }
                data: { type: object, description: "ctx.data for the rest of the turn, as for a message." }
      responses:
        "200": { $ref: "#/components/responses/Turn" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/trace:
    parameters:
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/conversation"
    get:
      operationId: conversation_trace
      summary: What each round of a turn was sent, and what came back (operators)
      parameters:
        - { name: user, in: query, schema: { type: string }, description: "By default, the local user." }
        - { name: turn, in: query, schema: { type: integer }, description: "By default, the last." }
      responses:
        "200":
          description: The rounds, in order.
          content:
            application/json:
              schema:
                type: object
                required: [rounds]
                properties:
                  rounds: { type: array, items: { type: object, required: [round, request, reply] } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/approvals:
    parameters: [{ $ref: "#/components/parameters/agent" }]
    get:
      operationId: approvals_list
      summary: The calls that wait for a person (operators)
      parameters:
        - { name: user, in: query, schema: { type: string }, description: "By default, those of all users." }
        - { name: conversation, in: query, schema: { type: string } }
      responses:
        "200":
          description: The approvals, the oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                properties:
                  approvals: { type: array, items: { $ref: "#/components/schemas/Approval" } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/approvals/{id}:
    parameters:
      - $ref: "#/components/parameters/agent"
      - { name: id, in: path, required: true, schema: { type: string } }
    post:
      operationId: approval_decide
      summary: Approve or deny a call, and run the rest of its turn (operators)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [approve]
              additionalProperties: false
              properties:
                approve: { type: boolean }
                reason: { type: string, description: The model reads it after a denial. }
                data: { type: object, description: "ctx.data for the rest of the turn; by default what it had." }
      responses:
        "200": { $ref: "#/components/responses/Turn" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/waiting:
    parameters: [{ $ref: "#/components/parameters/agent" }]
    get:
      operationId: waiting_list
      summary: All that calls wait for, such as approvals and answers (operators)
      parameters:
        - { name: user, in: query, schema: { type: string }, description: "By default, those of all users." }
        - { name: conversation, in: query, schema: { type: string } }
        - { name: kind, in: query, schema: { type: string } }
      responses:
        "200":
          description: The oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [waiting]
                properties:
                  waiting: { type: array, items: { $ref: "#/components/schemas/Wait" } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/waiting/{id}:
    parameters:
      - $ref: "#/components/parameters/agent"
      - { name: id, in: path, required: true, schema: { type: string } }
    get:
      operationId: waiting_outcome
      summary: What came of an approval or a question (operators)
      responses:
        "200":
          description: A conversation keeps its latest 32.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Outcome" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/rules:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: rules_list
      summary: The shared rules and proposals, then the user's own (operators)
      responses:
        "200":
          description: The rules.
          content:
            application/json:
              schema:
                type: object
                required: [rules]
                properties:
                  rules: { type: array, items: { $ref: "#/components/schemas/Rule" } }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/rules/{label}:
    parameters:
      - $ref: "#/components/parameters/agent"
      - { name: label, in: path, required: true, schema: { type: string } }
    post:
      operationId: rule_set
      summary: Approve or retire a shared rule (operators)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [active]
              additionalProperties: false
              properties:
                active: { type: boolean }
                version: { type: string, description: The version that was read. Another gives 409. }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory:
    parameters: &memory [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/owner" }]
    get:
      operationId: memory_export
      summary: All of a user's memory, as the lines of an export
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: memory_erase
      summary: Erase for good, with the stored turns that hold it
      description: Give all, or text, or concept, which attribute and then value narrow.
      parameters:
        - { name: all, in: query, schema: { type: boolean, const: true } }
        - { name: id, in: query, schema: { type: string }, description: A logged message. }
        - { name: text, in: query, schema: { type: string } }
        - { name: concept, in: query, schema: { type: string } }
        - { name: attribute, in: query, schema: { type: string } }
        - { name: value, in: query, schema: { type: string } }
        - { name: preview, in: query, schema: { type: boolean, const: true }, description: Only count. }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory/graph:
    parameters: *memory
    get:
      operationId: memory_graph
      summary: Up to 150 concepts with their facts, and the edges between them
      parameters:
        - { name: query, in: query, schema: { type: string } }
        - { name: as_of, in: query, schema: { type: string }, description: An ISO 8601 date or instant. }
        - $ref: "#/components/parameters/shared"
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory/facts:
    parameters: *memory
    get:
      operationId: memory_facts
      summary: Every value that a concept's facts have had
      parameters:
        - { name: concept, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/shared"
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory/concepts:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: memory_concepts
      summary: A page of concepts with their facts, as `concepts` and `total`
      parameters:
        - { name: query, in: query, schema: { type: string }, description: "Any part of a label, description, fact or event." }
        - { name: as_of, in: query, schema: { type: string } }
        - { name: shared, in: query, schema: { const: "true" }, description: "The agent's own memory. Takes an operator key." }
        - { name: limit, in: query, schema: { type: integer, minimum: 0, maximum: 200, default: 50 } }
        - { name: offset, in: query, schema: { type: integer, minimum: 0 } }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory/concept:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: memory_concept
      summary: One concept, with `facts`, `history`, `events`, `linked` and `incoming`
      parameters:
        - { name: concept, in: query, required: true, schema: { type: string }, description: "Its label or id." }
        - { name: as_of, in: query, schema: { type: string } }
        - { name: shared, in: query, schema: { const: "true" }, description: "The agent's own memory. Takes an operator key." }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory/messages:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: memory_messages
      summary: A page of the user's logged exchanges, as `messages` and `total`
      parameters:
        - { name: query, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 0, maximum: 200, default: 50 } }
        - { name: offset, in: query, schema: { type: integer, minimum: 0 } }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/memory/rules:
    parameters: [{ $ref: "#/components/parameters/agent" }, { $ref: "#/components/parameters/user" }]
    get:
      operationId: own_rules_list
      summary: The user's own soft rules, as `rules`
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: own_rule_retire
      summary: Retire one of them
      parameters:
        - { name: label, in: query, required: true, schema: { type: string } }
        - { name: version, in: query, schema: { type: string }, description: "If the rule has another, the answer is 409." }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/conversations/{conversation}/turns:
    parameters: *conversation
    get:
      operationId: conversation_turns
      summary: The conversation as a person reads it
      description: >-
        Gives `title`, `turns`, `has_earlier`, `waits` (one that is over has an `outcome`) and `runs`, the turns whose
        events this server has. Join a run with the header Last-Event-ID set to its id and ":0". A turn has `steps` with their
        `calls`, and `status` and `sources`. An app key or an operator key is also given each call's `args` and `result`,
        and the turn's `usage`, `cost`, `masks` and `retries`.
      parameters:
        - { name: from, in: query, schema: { type: integer, minimum: 0 }, description: "All turns from this one on, as well as the latest 30." }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/agents/{agent}/users:
    parameters: [{ $ref: "#/components/parameters/agent" }]
    get:
      operationId: users_list
      summary: The users who have a conversation, the latest first (operator)
      description: >-
        Gives `users`, each with `user`, `conversations` and `updated`, their `total`, and the number of `guests`.
      parameters:
        - { name: query, in: query, schema: { type: string }, description: "A part of the name." }
        - { name: limit, in: query, schema: { type: integer, minimum: 0 } }
        - { name: offset, in: query, schema: { type: integer, minimum: 0 } }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/inbox:
    get:
      operationId: inbox
      summary: What waits in all agents, and the latest outcomes
      description: >-
        Gives `waiting`, `settled`, and `failures` for the agents that could not be asked. An operator gets everyone's,
        with proposed rules; any other caller gets one user's.
      parameters:
        - { name: outcomes, in: query, schema: { type: integer, minimum: 0, default: 30 } }
        - $ref: "#/components/parameters/user"
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /api/changes:
    get:
      operationId: changes
      summary: A stream that says where something may have changed, in any agent
      description: >-
        After `ready` come events `change` and `reload`, with `agent`, and perhaps `user` and `conversation`. An operator
        hears of every user, and any other caller of one.
      parameters:
        - $ref: "#/components/parameters/user"
      responses:
        "200":
          description: The stream.
          content: { text/event-stream: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/chat/completions:
    post:
      operationId: openai_complete
      summary: OpenAI's Chat Completions, with an agent as the model
      parameters:
        - { name: X-Conversation-Id, in: header, schema: { type: string } }
        - { name: X-OpenWebUI-Chat-Id, in: header, schema: { type: string } }
        - { name: X-OpenWebUI-User-Id, in: header, schema: { type: string }, description: Names the user. }
        - { name: X-OpenWebUI-User-Jwt, in: header, schema: { type: string }, description: Names the user in `sub`. }
        - { name: X-Task, in: header, schema: { type: string }, description: "Marks a request for a title, tags or the like." }
        - { name: Idempotency-Key, in: header, schema: { type: string } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [model, messages]
              properties:
                model: { type: string }
                messages: { type: array, items: { type: object } }
                user: { description: "The user's id, or an object with it in `id`." }
                safety_identifier: { type: string, description: Likewise. }
                stream: { type: boolean }
      responses:
        "200": { $ref: "#/components/responses/ObjectOrStream" }
        default: { $ref: "#/components/responses/Error" }

  /v1/models:
    get:
      operationId: openai_models
      summary: The agents, as models
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /v1/models/{agent}:
    parameters: [{ $ref: "#/components/parameters/agent" }]
    get:
      operationId: openai_model
      summary: One agent, as a model
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /mcp:
    post:
      operationId: mcp_message
      summary: One MCP message, over Streamable HTTP
      requestBody:
        required: true
        content:
          application/json: { schema: { type: object } }
      responses:
        "200": { $ref: "#/components/responses/ObjectOrStream" }
        "202": { description: A notification or a response was taken. }
        default: { $ref: "#/components/responses/Object" }
    delete:
      operationId: mcp_end_session
      summary: End an MCP session
      parameters:
        - { name: Mcp-Session-Id, in: header, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Object" }
        default: { $ref: "#/components/responses/Error" }

  /health:
    get:
      operationId: health
      summary: Whether the server takes new turns
      security: []
      responses:
        "200": { $ref: "#/components/responses/Object" }
        "503": { $ref: "#/components/responses/Object" }

  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200":
          description: The text format.
          content:
            text/plain: { schema: { type: string } }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    key: { type: http, scheme: bearer }

  parameters:
    agent: { name: agent, in: path, required: true, schema: { type: string } }
    conversation:
      { name: conversation, in: path, required: true, schema: { type: string }, description: Any id that you choose. }
    user:
      { name: user, in: query, schema: { type: string }, description: Naming another takes an app or operator key. }
    owner: { name: user, in: query, schema: { type: string }, description: Naming another takes an operator key. }
    shared:
      name: shared
      in: query
      schema: { type: boolean, const: true }
      description: The agent's own fabric in place of a user's. Takes an operator key.

  responses:
    Object:
      description: A JSON object.
      content:
        application/json: { schema: { type: object } }
    ObjectOrStream:
      description: As that protocol defines it.
      content:
        application/json: { schema: { type: object } }
        text/event-stream: { schema: { type: string } }
    Turn:
      description: The turn; or its events, from `accepted` to `result`, which holds the turn.
      content:
        application/json: { schema: { $ref: "#/components/schemas/Turn" } }
        text/event-stream: { schema: { type: string } }
    Error:
      description: A refusal, or a turn that failed, in which case the turn's other fields are here too.
      content:
        application/json:
          schema: { type: object, required: [error], properties: { error: { $ref: "#/components/schemas/Error" } } }

  schemas:
    Error:
      type: object
      required: [code, message]
      properties: { code: { type: string }, message: { type: string } }
    Agent:
      type: object
      required: [name, display_name]
      properties:
        name: { type: string }
        display_name: { type: string }
        model: { type: string }
        reasoning: { type: boolean }
        memory: { type: boolean }
        reload_error: { type: string, description: Why the last edit did not load. }
    Turn:
      type: object
      required: [status, text, conversation, turn_id, rounds, calls, approvals, usage, duration_ms]
      properties:
        status: { type: string, enum: [completed, waiting, stopped, cancelled, max_rounds, over_budget, failed] }
        text: { type: string }
        output: { description: "The reply as JSON, if a schema was given." }
        conversation: { type: string }
        turn_id: { type: integer }
        rounds: { type: integer }
        calls:
          type: array
          items:
            type: object
            required: [id, name]
            properties:
              id: { type: string }
              name: { type: string }
              is_error: { type: boolean }
              outcome: { type: string, enum: [unknown], description: The call may have taken effect. }
              args: { type: object, description: Not for end users. }
              result: { description: Not for end users. }
              files: { type: array, items: { type: object }, description: Not for end users. }
        sources:
          type: array
          description: The passages that the model was given, the cited first.
          items:
            type: object
            required: [source, title, text, cited]
            properties:
              source: { type: string }
              folder: { type: string }
              attachment: { type: boolean }
              title: { type: string }
              heading: { type: string }
              page: { type: integer }
              line: { type: integer }
              text: { type: string }
              cited: { type: boolean }
        approvals: { type: array, items: { $ref: "#/components/schemas/Approval" } }
        questions: { type: array, items: { $ref: "#/components/schemas/Wait" } }
        waiting: { type: array, items: { $ref: "#/components/schemas/Wait" }, description: "Those two, and any other kind." }
        decided: { $ref: "#/components/schemas/Outcome" }
        handed_to: { type: string, description: The handoff whose specialist has the conversation. }
        unread: { type: array, items: { type: string }, description: Steering messages that came too late. }
        usage: { type: object, additionalProperties: { type: integer } }
        cost: { type: number, description: In US dollars; absent when a price is unknown. }
        duration_ms: { type: integer }
        repeated: { type: boolean, description: This is the result of an earlier request with the same request_id. }
        error: { $ref: "#/components/schemas/Error" }
    Message:
      type: object
      required: [role, turn]
      properties:
        role: { type: string, enum: [user, assistant, tool] }
        turn: { type: integer }
        text: { type: string, description: A tool's is not for end users. }
        calls: { type: array, items: { type: object } }
        id: { type: string, description: The call that a tool's message answers. }
        name: { type: string }
        is_error: { type: boolean }
        outcome: { type: string, enum: [unknown] }
        cut_short: { type: string }
        cause: { type: string, description: "Why a turn began, if its first message is ours and not the user's." }
    Approval: { $ref: "#/components/schemas/Wait" }
    Outcome:
      type: object
      required: [id, kind, status]
      properties:
        id: { type: string }
        kind: { type: string }
        status: { type: string, enum: [waiting, approved, denied, answered, expired, withdrawn] }
        user: { type: string }
        conversation: { type: string }
        turn_id: { type: integer }
        tool: { type: string }
        by: { type: string, description: The name of the key that decided or answered. }
        reason: { type: string, description: What the decider gave. }
        decided_at: { type: string }
        call:
          type: object
          description: The call's own result, whatever became of its turn. Absent until it has one.
          properties:
            result: { description: "Masked, and cut to 4 KiB." }
            is_error: { type: boolean }
            outcome: { type: string, enum: [unknown] }
    Wait:
      type: object
      required: [id, kind, tool, conversation, turn_id]
      properties:
        id: { type: string }
        kind: { type: string, description: "approval, question, or a feature's own." }
        tool: { type: string }
        agent: { type: string, description: The specialist or sub-agent whose call it is. }
        text: { type: string, description: A question's. }
        schema: { type: object, description: Of a question's answer. }
        since:
          type: array
          description: In a listing, what was said after the call began to wait. An approval's is for operators.
          items: { type: object, required: [role, text, turn] }
        conversation: { type: string }
        turn_id: { type: integer }
        call_id: { type: string }
        created_at: { type: string }
        expires_at: { type: string }
        user: { type: string, description: For operators. }
        args: { type: object, description: "The final, real arguments. For operators." }
        reason: { type: string, description: For operators. }
    Rule:
      type: object
      required: [label, kind, state]
      properties:
        label: { type: string }
        kind: { type: string }
        state: { type: string }
        origin: { type: string }
        version: { type: string }
        proposed_by: { type: string }
        proposed_at: { type: string }
        tools: { type: array, items: { type: string } }
        description: { type: string }
        spec: { type: object }
        code: { type: string }

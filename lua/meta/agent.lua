---@meta hippodb_agent.core.agent

---@alias hippo.Event { type: string, [string]: any }

---A request that was submitted. It goes on even if nobody waits. Closing it cancels it.
---@class hippo.Pending
---@field large_result? fun(self: hippo.Pending): string? waits for the end, and gives the JSON of a result of megabytes
local Pending = {}

---Raises what the request's event listener raised. Returns nothing if the time runs out.
---@param timeout_ms? number
---@return any result, hippo.Error? err
function Pending:wait(timeout_ms) end

---@return boolean was_running
function Pending:stop() end

---@return boolean was_running
function Pending:cancel() end

---@return boolean
function Pending:done() end

function Pending:close() end

---What a handle and a host can both do.
---@class hippo.Target
local Target = {}

---With a conversation, the request waits for those before it in that conversation.
---@param method string
---@param args? table JSON values
---@param on_event? fun(event: hippo.Event) cannot wait
---@param user? string
---@param conversation? string
---@param enclosures? string[] too large to be copied with `args`; the list is emptied as the method takes them
---@return hippo.Pending
function Target:submit(method, args, on_event, user, conversation, enclosures) end

---Signals a conversation's running request, or without one the requests of all conversations.
---@param how "stop"|"cancel"
---@param user? string
---@param conversation? string
---@return integer count
function Target:signal(how, user, conversation) end

---A reference to an agent or a service, which shuts down when the last one closes.
---@class hippo.Handle: hippo.Target
local Handle = {}

---Hears the events that belong to no request, in place of any earlier listener.
---@param on_event fun(event: hippo.Event)
function Handle:listen(on_event) end

---Closes the handle and, where waiting is possible, waits for the shutdown that this starts.
function Handle:shut_down() end

---@return integer
function Handle:memory_bytes() end

function Handle:close() end

---An agent or a service as its own Lua sees it.
---@class hippo.Host: hippo.Target
local Host = {}

---@return integer id the same across reloads
function Host:id() end

---@return string? folder the working one when the agent was opened
function Host:cwd() end

---Sends an event that belongs to no request.
---@param event hippo.Event
function Host:emit(event) end

---@param waiting integer how many requests may wait in one conversation
function Host:limit_queues(waiting) end

---Takes over Lua's warnings, if the state is the agent's own.
---@param fn fun(piece: string, more: boolean)
function Host:on_warning(fn) end

---A tool, hook or model that the host has added.
---@class hippo.HostFunction
---@field id integer
---@field kind "tool"|"hook"|"model"
---@field name string
---@field definition string JSON

---@return hippo.HostFunction[]
function Host:functions() end

---Raises if the host has removed the function.
---@param id integer
---@param arguments string JSON
---@param context string JSON
---@return hippo.HostCall
function Host:call(id, arguments, context) end

---@class hippo.HostOutcome
---@field result string or the message of a failure
---@field failure? string its code
---@field calls string a model's: JSON objects `{ name, arguments }`, with commas between them
---@field vectors string an embedder's: JSON arrays, with commas between them
---@field input integer a model's tokens
---@field output integer

---A call to a function of the host's. Closing it before its end tells the host that it is cancelled.
---@class hippo.HostCall
local HostCall = {}

---@return hippo.HostOutcome
function HostCall:wait() end

---Waits for more of a model's reply. Both texts may be empty.
---@param timeout_ms? number
---@return string text, string thinking, boolean is_done
function HostCall:read(timeout_ms) end

function HostCall:close() end

---A request as its method sees it.
---@class hippo.Request
local Request = {}

---@param event hippo.Event
function Request:emit(event) end

---@param text string
---@param round integer
---@param thinking? boolean
function Request:delta(text, round, thinking) end

---Names the turn that its deltas belong to.
---@param conversation string
---@param turn_id integer
function Request:label(conversation, turn_id) end

---One of the strings that were submitted with it, once. It waits while a thread prepares the memory.
---@param number integer
---@return string? enclosure nil if there is none, or the submitter has gone
function Request:take_enclosure(number) end

---Copies a result of megabytes into the request, on a thread. Its method must then return an empty string.
---@param json string
---@return true? is_held nil for a smaller one
function Request:hold_result(json) end

---Without a listener, a stop or a cancel simply cancels the method's task.
---@param fn fun(how: "stop"|"cancel") cannot wait
function Request:on_signal(fn) end

---@return "stop"|"cancel"|nil
function Request:signal() end

---Waits until no earlier request runs in the conversation.
---@param user string?
---@param conversation string
---@return boolean admitted false if the queue is full, or a signal came first
function Request:enter(user, conversation) end

local agent = {}

---Opens `module` in a state of its own; see agent/dispatch.lua for what it must offer.
---@param module string
---@param config string JSON
---@param key? string gives another handle to the one already open under this key
---@return hippo.Handle?, hippo.Error?
function agent.open(module, config, key) end

---Opens `module` in this state. Raises what that raises.
---@param module string
---@param config table
---@return hippo.Handle
function agent.open_here(module, config) end

---The module that serves an agent.
---@type string
agent.RUNTIME = ""

return agent

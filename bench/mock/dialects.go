package main

import (
	"fmt"
	"strconv"
	"strings"
)

// reply is one answer before it is put into a dialect.
type reply struct {
	script
	serial, input, output int
}

// stream is a reply's events, with the fields and sizes of the provider's own.
type stream struct {
	contentType string
	opening     []string // each is flushed; in a tool round they hold the call
	delta       func(word string) string
	tail        string
}

const eventStream = "text/event-stream; charset=utf-8"

// fragments are the call's arguments in five pieces, escaped for a JSON string.
func (r reply) fragments() []string {
	return []string{`{\"`, `query`, `\":\"`, "q" + strconv.Itoa(r.results), `\"}`}
}

func (r reply) escapedArguments() string { return strings.Join(r.fragments(), "") }
func (r reply) arguments() string        { return fmt.Sprintf(`{"query":"q%d"}`, r.results) }

func (r reply) text() string {
	var text strings.Builder
	for i := range r.deltas {
		text.WriteString(words[i%len(words)])
	}
	return text.String()
}

func (r reply) either(call, text string) string {
	if r.callsTool() {
		return call
	}
	return text
}

func named(name, fields string) string {
	return "event: " + name + "\ndata: {\"type\":\"" + name + "\"" + fields + "}\n\n"
}

const chatEnvelope = `"created":1760000000,"model":"gpt-4o-mini-2024-07-18",` +
	`"service_tier":"default","system_fingerprint":"fp_560af6e559"`

func chatUsage(r reply) string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0},`+
		`"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0,`+
		`"accepted_prediction_tokens":0,"rejected_prediction_tokens":0}}`, r.input, r.output, r.input+r.output)
}

func chatWhole(r reply) string {
	message := r.either(fmt.Sprintf(`"content":null,"tool_calls":[{"id":"call_%024d","type":"function",`+
		`"function":{"name":"tool_00","arguments":"%s"}}]`, r.serial, r.escapedArguments()), `"content":"`+r.text()+`"`)
	return fmt.Sprintf(`{"id":"chatcmpl-%029d","object":"chat.completion",%s,"choices":[{"index":0,`+
		`"message":{"role":"assistant",%s,"refusal":null},"logprobs":null,"finish_reason":"%s"}],"usage":%s}`,
		r.serial, chatEnvelope, message, r.either("tool_calls", "stop"), chatUsage(r))
}

func chatStream(r reply) stream {
	head := fmt.Sprintf(`data: {"id":"chatcmpl-%029d","object":"chat.completion.chunk",%s,"choices":[`,
		r.serial, chatEnvelope)
	event := func(delta, finish string) string {
		return head + `{"index":0,"delta":{` + delta + `},"logprobs":null,"finish_reason":` + finish +
			"}],\"usage\":null}\n\n"
	}
	opening := []string{event(`"role":"assistant","content":"","refusal":null`, "null")}
	if r.callsTool() {
		opening[0] = event(fmt.Sprintf(`"role":"assistant","content":null,"tool_calls":[{"index":0,"id":"call_%024d",`+
			`"type":"function","function":{"name":"tool_00","arguments":""}}],"refusal":null`, r.serial), "null")
		for _, part := range r.fragments() {
			opening = append(opening, event(`"tool_calls":[{"index":0,"function":{"arguments":"`+part+`"}}]`, "null"))
		}
	}
	return stream{eventStream, opening, func(word string) string { return event(`"content":"`+word+`"`, "null") },
		event("", r.either(`"tool_calls"`, `"stop"`)) + head + `],"usage":` + chatUsage(r) + "}\n\ndata: [DONE]\n\n"}
}

func anthropicStream(r reply) stream {
	usage := `"usage":{"input_tokens":%d,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":%d}`
	delta := func(fields string) string { return named("content_block_delta", `,"index":0,"delta":{`+fields+`}`) }
	opening := []string{named("message_start", fmt.Sprintf(`,"message":{"model":"claude-haiku-4-5-20251001",`+
		`"id":"msg_%024d","type":"message","role":"assistant","content":[],"stop_reason":null,`+usage+`}`,
		r.serial, r.input, 1)) + named("content_block_start", `,"index":0,"content_block":`+r.either(
		fmt.Sprintf(`{"type":"tool_use","id":"toolu_%024d","name":"tool_00","input":{}}`, r.serial),
		`{"type":"text","text":""}`))}
	if r.callsTool() {
		for _, part := range r.fragments() {
			opening = append(opening, delta(`"type":"input_json_delta","partial_json":"`+part+`"`))
		}
	}
	return stream{eventStream, opening,
		func(word string) string { return delta(`"type":"text_delta","text":"` + word + `"`) },
		named("content_block_stop", `,"index":0`) + named("message_delta", fmt.Sprintf(
			`,"delta":{"stop_reason":"%s","stop_sequence":null},`+usage, r.either("tool_use", "end_turn"),
			r.input, r.output)) + named("message_stop", "")}
}

func responsesStream(r reply) stream {
	id := fmt.Sprintf("%s_%050d", r.either("fc", "msg"), r.serial)
	place := `,"sequence_number":1,"item_id":"` + id + `","output_index":0`
	item := func(status, arguments, content string) string {
		return `{"id":"` + id + `","status":"` + status + `",` + r.either(fmt.Sprintf(
			`"type":"function_call","call_id":"call_%024d","name":"tool_00","arguments":"%s"}`, r.serial, arguments),
			`"type":"message","role":"assistant","content":[`+content+`]}`)
	}
	response := func(status, output, usage string) string {
		return fmt.Sprintf(`,"response":{"id":"resp_%050d","object":"response","status":"%s","error":null,`+
			`"incomplete_details":null,"model":"gpt-5-nano","output":[%s],"usage":%s}`, r.serial, status, output, usage)
	}
	opening := []string{named("response.created", response("in_progress", "", "null")) +
		named("response.output_item.added", `,"output_index":0,"item":`+item("in_progress", "", ""))}
	closing := named("response.function_call_arguments.done", place+`,"arguments":"`+r.escapedArguments()+`"`)
	if r.callsTool() {
		for _, part := range r.fragments() {
			opening = append(opening, named("response.function_call_arguments.delta", place+`,"delta":"`+part+`"`))
		}
	} else {
		closing = named("response.output_text.done", place+`,"content_index":0,"text":"`+r.text()+`"`)
	}
	done := item("completed", r.escapedArguments(), `{"type":"output_text","annotations":[],"text":"`+r.text()+`"}`)
	usage := fmt.Sprintf(`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},"output_tokens":%d}`,
		r.input, r.output)
	return stream{eventStream, opening, func(word string) string {
		return named("response.output_text.delta",
			place+`,"content_index":0,"delta":"`+word+`","logprobs":[],"obfuscation":"q7Yw2LkPz0aB"`)
	}, closing + named("response.output_item.done", `,"output_index":0,"item":`+done) +
		named("response.completed", response("completed", done, usage))}
}

func geminiStream(r reply) stream {
	event := func(part, finish string) string {
		return fmt.Sprintf(`data: {"candidates": [{"content": {"parts": [%s],"role": "model"},%s"index": 0}],`+
			`"usageMetadata": {"promptTokenCount": %d,"candidatesTokenCount": %d,"totalTokenCount": %d,`+
			`"promptTokensDetails": [{"modality": "TEXT","tokenCount": %[3]d}]},"modelVersion": "gemini-2.5-flash",`+
			`"responseId": "%023[6]d"}`+"\r\n\r\n", part, finish, r.input, r.output, r.input+r.output, r.serial)
	}
	var opening []string
	if r.callsTool() {
		opening = []string{event(`{"functionCall": {"name": "tool_00","args": `+r.arguments()+`}}`, "")}
	}
	return stream{eventStream, opening, func(word string) string { return event(`{"text": "`+word+`"}`, "") },
		event(`{"text": ""}`, `"finishReason": "STOP",`)}
}

func cohereStream(r reply) stream {
	event := func(name, message string) string { return named(name, `,"index":0,"delta":{"message":{`+message+`}}`) }
	opening := []string{event("message-start", `"role":"assistant","content":[],"tool_plan":"","tool_calls":[]`) +
		r.either(event("tool-call-start", fmt.Sprintf(`"tool_calls":{"id":"tool_00_%012d","type":"function",`+
			`"function":{"name":"tool_00","arguments":""}}`, r.serial)),
			event("content-start", `"content":{"type":"text","text":""}`))}
	if r.callsTool() {
		for _, part := range r.fragments() {
			opening = append(opening, event("tool-call-delta", `"tool_calls":{"function":{"arguments":"`+part+`"}}`))
		}
	}
	return stream{eventStream, opening,
		func(word string) string { return event("content-delta", `"content":{"text":"`+word+`"}`) },
		named(r.either("tool-call-end", "content-end"), `,"index":0`) + named("message-end", fmt.Sprintf(
			`,"delta":{"finish_reason":"%s","usage":{"tokens":{"input_tokens":%d,"output_tokens":%d},"cached_tokens":0}}`,
			r.either("TOOL_CALL", "COMPLETE"), r.input, r.output)) + "data: [DONE]\n\n"}
}

func ollamaStream(r reply) stream {
	line := func(message, rest string) string {
		return `{"model":"qwen3:4b","created_at":"2026-08-05T08:10:56.372032Z","message":{"role":"assistant",` +
			message + `},"done":` + rest + "}\n"
	}
	var opening []string
	if r.callsTool() {
		opening = []string{line(fmt.Sprintf(`"content":"","tool_calls":[{"id":"call_%08d","function":{"index":0,`+
			`"name":"tool_00","arguments":%s}}]`, r.serial, r.arguments()), "false")}
	}
	return stream{"application/x-ndjson", opening,
		func(word string) string { return line(`"content":"`+word+`"`, "false") }, line(`"content":""`,
			fmt.Sprintf(`true,"done_reason":"stop","prompt_eval_count":%d,"eval_count":%d`, r.input, r.output))}
}

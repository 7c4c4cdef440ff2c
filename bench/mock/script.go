package main

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// request holds what the mock reads of a request, in any dialect.
type request struct {
	Stream bool `json:"stream"`
	Tools  []struct {
		Declarations []struct{} `json:"functionDeclarations"`
	} `json:"tools"`
	Messages []message `json:"messages"`
	Input    []message `json:"input"`    // Responses
	Contents []message `json:"contents"` // Gemini
}

type message struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
	Output  json.RawMessage `json:"output"` // a Responses tool result
	Parts   []part          `json:"parts"`
}

type part struct {
	Text     string          `json:"text"`
	Content  json.RawMessage `json:"content"`          // an Anthropic tool result
	Response json.RawMessage `json:"functionResponse"` // a Gemini one
}

// script is what a request asks for, and how far its turn has come.
type script struct {
	rounds, deltas, gapMs, batch int
	results, resultBytes         int // tool results after the last user message
}

var setting = regexp.MustCompile(`\b(rounds|deltas|gap_ms|batch)=(\d{1,7})`)

func (s script) callsTool() bool { return s.results < s.rounds-1 }

func (s *script) addResult(size int) {
	s.results++
	s.resultBytes = max(s.resultBytes, size)
}

// apply reads only the last line, so that recalled text before it cannot change the script.
func (s *script) apply(text string) {
	fields := map[string]*int{"rounds": &s.rounds, "deltas": &s.deltas, "gap_ms": &s.gapMs, "batch": &s.batch}
	text = strings.TrimSpace(text)
	for _, match := range setting.FindAllStringSubmatch(text[strings.LastIndexByte(text, '\n')+1:], -1) {
		*fields[match[1]], _ = strconv.Atoi(match[2])
	}
	s.batch = max(s.batch, 1)
}

func (req *request) toolCount() int {
	if len(req.Tools) == 1 {
		return max(1, len(req.Tools[0].Declarations))
	}
	return len(req.Tools)
}

func (m message) parts() []part {
	parts := m.Parts
	var text string
	if json.Unmarshal(m.Content, &text) == nil {
		return []part{{Text: text}}
	}
	json.Unmarshal(m.Content, &parts)
	return parts
}

func (req *request) script() script {
	s := script{rounds: 1, deltas: 20, batch: 1}
	messages := append(append(req.Messages, req.Input...), req.Contents...)
	for i := len(messages) - 1; i >= 0; i-- {
		m := messages[i]
		if m.Role == "tool" || m.Output != nil {
			s.addResult(len(m.Content) + len(m.Output))
		}
		if m.Role != "user" {
			continue
		}
		parts := m.parts()
		for j := len(parts) - 1; j >= 0; j-- {
			if size := len(parts[j].Content) + len(parts[j].Response); size > 0 {
				s.addResult(size)
			} else if parts[j].Text != "" {
				s.apply(parts[j].Text)
				return s
			}
		}
	}
	return s
}

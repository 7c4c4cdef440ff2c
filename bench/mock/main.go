// Command mock is a stateless stand-in for a model provider, in six dialects.
//
// It listens on a free port of 127.0.0.1 and prints the port on its first line.
// The last line of the last user message scripts the reply:
//
//	rounds=N  call tool_00 until N-1 tool results follow that message (default 1)
//	deltas=N  then answer with N text deltas of 4-5 characters (default 20)
//	gap_ms=N  pause between text deltas (default 0)
//	batch=N   text deltas per write (default 1: each is flushed by itself)
//
// Only Chat Completions answers unstreamed too. GET /stats returns counters and POST /reset clears them.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

type counters struct {
	Requests       int `json:"requests"`
	Streamed       int `json:"streamed"`
	Connections    int `json:"connections"` // those that carried a completion request
	RequestBytes   int `json:"request_bytes"`
	MaxTools       int `json:"max_tools"`
	MaxResultBytes int `json:"max_result_bytes"` // largest tool result, as JSON-encoded
	ToolCalls      int `json:"tool_calls"`
	TextDeltas     int `json:"text_deltas"`
	PeakOpen       int `json:"peak_open"` // most replies in progress at once
}

type connectionSeen struct{}

var (
	mu    sync.Mutex // guards stats and open
	stats counters
	open  int

	words   = []string{" the", " lazy", " fox", " runs", " and", " hops", " far", " away"}
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// count records a request and returns its serial number.
func count(req *request, s script, size int, seen *bool) int {
	mu.Lock()
	defer mu.Unlock()
	open++
	stats.Requests++
	stats.RequestBytes += size
	stats.MaxTools = max(stats.MaxTools, req.toolCount())
	stats.MaxResultBytes = max(stats.MaxResultBytes, s.resultBytes)
	stats.PeakOpen = max(stats.PeakOpen, open)
	if req.Stream {
		stats.Streamed++
	}
	if !*seen {
		*seen = true
		stats.Connections++
	}
	if s.callsTool() {
		stats.ToolCalls++
	} else {
		stats.TextDeltas += s.deltas
	}
	return stats.Requests
}

func readRequest(r *http.Request) (req request, size int, err error) {
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if _, err = body.ReadFrom(r.Body); err == nil {
		err = json.Unmarshal(body.Bytes(), &req)
	}
	req.Stream = req.Stream || strings.HasSuffix(r.URL.Path, ":streamGenerateContent")
	return req, body.Len(), err
}

func refuse(w http.ResponseWriter, why string) {
	w.WriteHeader(http.StatusBadRequest)
	json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": why, "type": "invalid_request_error"}})
}

func handler(streamed func(reply) stream, whole func(reply) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		req, size, err := readRequest(r)
		if err != nil {
			refuse(w, err.Error())
			return
		}
		s := req.script()
		serial := count(&req, s, size, r.Context().Value(connectionSeen{}).(*bool))
		defer func() { mu.Lock(); open--; mu.Unlock() }()
		answer := reply{script: s, serial: serial, input: size / 4, output: s.deltas}
		if s.callsTool() {
			answer.output = 15
		}
		switch {
		case req.Stream:
			play(w, s, streamed(answer))
		case whole != nil:
			io.WriteString(w, whole(answer))
		default:
			refuse(w, "the mock only streams this dialect")
		}
	}
}

func play(w http.ResponseWriter, s script, events stream) {
	w.Header().Set("Content-Type", events.contentType)
	w.Header().Set("Cache-Control", "no-cache")
	control := http.NewResponseController(w)
	for _, event := range events.opening {
		io.WriteString(w, event)
		control.Flush()
	}
	if !s.callsTool() {
		deltas := make([]string, len(words))
		for i, word := range words {
			deltas[i] = events.delta(word)
		}
		started := time.Now()
		for i := range s.deltas {
			if s.gapMs > 0 {
				time.Sleep(time.Until(started.Add(time.Duration(i*s.gapMs) * time.Millisecond)))
			}
			io.WriteString(w, deltas[i%len(deltas)])
			if (i+1)%s.batch == 0 && control.Flush() != nil {
				return
			}
		}
	}
	// Not flushed: the tail leaves in one write with the end of the HTTP body, so a
	// client that stops reading at [DONE] has the best chance to keep its connection.
	io.WriteString(w, events.tail)
}

func main() {
	cert := flag.String("cert", "", "a PEM certificate: serve HTTPS, with HTTP/2")
	key := flag.String("key", "", "the certificate's PEM key")
	flag.Parse()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", handler(chatStream, chatWhole))
	mux.HandleFunc("POST /v1/messages", handler(anthropicStream, nil))
	mux.HandleFunc("POST /v1/responses", handler(responsesStream, nil))
	mux.HandleFunc("POST /v1/models/{call}", handler(geminiStream, nil))
	mux.HandleFunc("POST /v1/chat", handler(cohereStream, nil))
	mux.HandleFunc("POST /api/chat", handler(ollamaStream, nil))
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		snapshot := stats
		mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(snapshot)
	})
	mux.HandleFunc("POST /reset", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		stats = counters{}
		mu.Unlock()
		w.WriteHeader(http.StatusNoContent)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	server := http.Server{Handler: mux, ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, connectionSeen{}, new(bool))
	}}
	if *cert != "" {
		log.Fatal(server.ServeTLS(listener, *cert, *key))
	}
	log.Fatal(server.Serve(listener))
}

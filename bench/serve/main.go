// Command serve loads `hippo serve` with streams, and compares it with the mock provider alone.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	key   = "bench-key-0123456789"
	users = 20
)

var (
	hippo   = flag.String("hippo", "", "the hippo binary")
	mock    = flag.String("mock", "", "the mock provider's binary")
	agent   = flag.String("agent", "", "the folder of an agent named shop")
	streams = flag.Int("streams", 5000, "streams at once; 0 skips that workload")
	gap     = flag.Int("gap-ms", 600, "between their deltas; a slow machine needs more for all to be open at once")
	seconds = flag.Int("seconds", 20, "the length of each latency workload; 0 skips them")
	client  = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10000}, Timeout: 3 * time.Minute}
)

// target is a way to ask for a stream, and to read it.
type target struct {
	name       string
	request    func(n int, script string) (url string, body any)
	delta, end string // what comes before a delta's text, and what marks a good end
}

func completions(name, base, model string) target {
	return target{name, func(n int, script string) (string, any) {
		messages := []map[string]string{{"role": "user", "content": script}}
		return base + "/v1/chat/completions",
			map[string]any{"model": model, "stream": true, "user": fmt.Sprint("u", n%users), "messages": messages}
	}, `"content":"`, "[DONE]"}
}

func messages(base string) target {
	return target{"/api", func(n int, script string) (string, any) {
		return fmt.Sprintf("%s/api/agents/shop/conversations/c%d/messages", base, n),
			map[string]any{"stream": true, "user": fmt.Sprint("u", n%users), "text": script}
	}, `"delta":"`, `"status":"completed"`}
}

// stream gives the time to the first text, and whether every word and a good end arrived.
func (t target) stream(n, deltas, gapMs int) (first time.Duration, whole bool) {
	url, body := t.request(n, fmt.Sprintf("Where is my order?\ndeltas=%d gap_ms=%d", deltas, gapMs))
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequest("POST", url, bytes.NewReader(encoded))
	request.Header.Set("Authorization", "Bearer "+key)
	started := time.Now()
	response, err := client.Do(request)
	if err != nil {
		return 0, false
	}
	defer response.Body.Close()
	var text strings.Builder
	ended := false
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		ended = ended || bytes.Contains(lines.Bytes(), []byte(t.end))
		if piece := t.textOf(lines.Bytes()); len(piece) > 0 {
			if text.Len() == 0 {
				first = time.Since(started)
			}
			text.Write(piece)
		}
	}
	return first, ended && len(strings.Fields(text.String())) == deltas
}

func (t target) textOf(line []byte) []byte {
	_, rest, _ := bytes.Cut(line, []byte(t.delta))
	piece, _, _ := bytes.Cut(rest, []byte(`"`))
	return piece
}

// load starts count streams, one every interval, and gives their sorted times to the first text and how many were lost.
func (t target) load(count int, interval time.Duration, deltas, gapMs int) (firsts []time.Duration, lost int) {
	var mu sync.Mutex
	var all sync.WaitGroup
	started := time.Now()
	for n := 0; n < count; n++ {
		time.Sleep(time.Until(started.Add(time.Duration(n) * interval)))
		all.Add(1)
		go func(n int) {
			defer all.Done()
			first, whole := t.stream(n, deltas, gapMs)
			mu.Lock()
			defer mu.Unlock()
			firsts = append(firsts, first)
			if !whole {
				lost++
			}
		}(n)
	}
	all.Wait()
	slices.Sort(firsts)
	return firsts, lost
}

type process struct {
	*exec.Cmd
	firstLine string
}

func start(env []string, argv ...string) process {
	command := exec.Command(argv[0], argv[1:]...)
	command.Env, command.Stderr = env, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		log.Fatal(err)
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		log.Fatalf("%s did not start", argv[0])
	}
	return process{command, strings.TrimSpace(line)}
}

func (p process) peakMB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	return float64(kib) * 1024 / 1e6
}

func (p process) stop() (cpu time.Duration) {
	p.Process.Signal(syscall.SIGTERM)
	p.Wait()
	return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

// withServer runs work against a fresh server under default settings, and gives the server's CPU time.
func withServer(provider string, work func(server process, base string)) time.Duration {
	data, _ := os.MkdirTemp("", "hippo-bench")
	defer os.RemoveAll(data)
	env := []string{"MODEL=openai/gpt-4o-mini", "LLM_API_KEY=mock", "LLM_BASE_URL=" + provider + "/v1",
		"DATA_DIR=" + data, "SERVE_APP_KEYS=" + key}
	server := start(env, *hippo, "serve", *agent, "--listen", "127.0.0.1:0")
	work(server, server.firstLine[strings.Index(server.firstLine, "http"):])
	client.CloseIdleConnections()
	return server.stop()
}

func crowd(provider string) (met bool) {
	var stats struct {
		PeakOpen int `json:"peak_open"`
	}
	var lost int
	var peak float64
	cpu := withServer(provider, func(server process, base string) {
		_, lost = messages(base).load(*streams, 0, 50, *gap)
		peak = server.peakMB()
	})
	if response, err := client.Get(provider + "/stats"); err == nil {
		json.NewDecoder(response.Body).Decode(&stats)
		response.Body.Close()
	}
	fmt.Printf("%d streams of 50 deltas: %d open at once, %d lost, peak %.0f MB (target 500), CPU %.1f s\n",
		*streams, stats.PeakOpen, lost, peak, cpu.Seconds())
	return lost == 0 && stats.PeakOpen == *streams && peak < 500
}

func latency(provider string) (met bool) {
	// Streams of 4 s that arrive 20 ms apart keep 200 open.
	measure := func(t target) (median, p99 float64, lost int) {
		firsts, lost := t.load(*seconds*50, 20*time.Millisecond, 200, 20)
		return firsts[len(firsts)/2].Seconds() * 1000, firsts[len(firsts)*99/100].Seconds() * 1000, lost
	}
	fmt.Println("200 open, 50 arriving a second; ms to the first token (targets: 2 and 10 added)")
	baseMedian, baseP99, lost := measure(completions("mock", provider, "gpt-4o-mini"))
	fmt.Printf("  mock alone  median %5.2f          p99 %5.2f          %d lost\n", baseMedian, baseP99, lost)
	met = lost == 0
	asModel := func(base string) target { return completions("/v1", base, "shop") }
	for _, of := range []func(string) target{messages, asModel} {
		cpu := withServer(provider, func(_ process, base string) {
			median, p99, lost := measure(of(base))
			fmt.Printf("  %-10s  median %5.2f (%+.2f)  p99 %5.2f (%+.2f)  %d lost", of(base).name,
				median, median-baseMedian, p99, p99-baseP99, lost)
			met = met && lost == 0 && median-baseMedian < 2 && p99-baseP99 < 10
		})
		fmt.Printf(", CPU %.1f s\n", cpu.Seconds())
	}
	return met
}

func main() {
	flag.Parse()
	provider := start(nil, *mock)
	url := "http://127.0.0.1:" + provider.firstLine
	met := *streams == 0 || crowd(url)
	met = (*seconds == 0 || latency(url)) && met
	provider.stop()
	if !met {
		log.Fatal("a target was missed")
	}
}

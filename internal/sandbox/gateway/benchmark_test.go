package gateway

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/wire"
	"github.com/reprise-eval/reprise/internal/record/trace"
)

// BenchmarkConcurrentStreams compares the mean time of a streamed call through
// the gateway with a direct one, while 100 clients each call without pause. The
// live heap is read after the first round and after the last.
func BenchmarkConcurrentStreams(b *testing.B) {
	const clients, callsEach, latency = 100, 20, 100 * time.Millisecond
	for _, p := range []model.Protocol{model.Chat, model.Responses, model.Messages} {
		b.Run(string(p), func(b *testing.B) {
			// The provider replays one reply, since a real one would not compete for this machine's cores.
			_, frames := wire.Render(wire.Request{Protocol: p, Stream: true, WantsUsage: true}, model.Reply{
				Message: model.Message{Parts: []model.Part{{Text: strings.Repeat("word ", 200)}}},
				Usage:   &model.Usage{Input: 1000, Output: 250},
			})
			provider := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				time.Sleep(latency)
				for _, frame := range frames {
					_, _ = w.Write(frame)
					_ = http.NewResponseController(w).Flush()
				}
			})}
			l := listen(b)
			go func() { _ = provider.Serve(l) }()
			defer func() { _ = provider.Close() }()
			direct := "http://" + l.Addr().String()
			g := Serve(listen(b), Config{
				Model: (&modeltest.Server{URL: direct}).Endpoint(b, ids[p], model.Settings{}),
				Trace: trace.Discard,
			})
			defer g.Close()

			body := request(p, fmt.Sprintf(`[{"role":"user","content":%q}]`, strings.Repeat("word ", 800)), streamed)
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
			defer client.CloseIdleConnections()
			round := func(url string) time.Duration {
				var total atomic.Int64
				var all sync.WaitGroup
				for range clients {
					all.Go(func() {
						started := time.Now()
						for range callsEach {
							req, _ := http.NewRequest(http.MethodPost, url+"/v1"+p.Path(), strings.NewReader(body))
							req.Header.Set("X-Api-Key", g.token)
							resp, err := client.Do(req)
							if err != nil {
								b.Error(err)
								return
							}
							if n, _ := io.Copy(io.Discard, resp.Body); n < 1000 {
								b.Errorf("status %d with %d bytes", resp.StatusCode, n)
							}
							_ = resp.Body.Close()
						}
						total.Add(int64(time.Since(started)))
					})
				}
				all.Wait()
				return time.Duration(total.Load()) / (clients * callsEach)
			}
			heap := func() float64 {
				var m runtime.MemStats
				runtime.GC()
				runtime.GC() // the second empties the pools
				runtime.ReadMemStats(&m)
				return float64(m.HeapAlloc) / (1 << 20)
			}
			round(direct)
			round("http://" + g.addr)
			first := heap()
			var without, with time.Duration
			for b.Loop() {
				without += round(direct)
				with += round("http://" + g.addr)
			}
			b.ReportMetric(float64(with)/float64(without), "x-direct")
			b.ReportMetric(without.Seconds()*1000/float64(b.N), "direct-ms")
			b.ReportMetric(first, "first-heap-MiB")
			b.ReportMetric(heap(), "last-heap-MiB")
		})
	}
}

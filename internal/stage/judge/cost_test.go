package judge_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise-eval/reprise/internal/format/paperbench"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/judge"
)

// realCase is a real paper and rubric, with a made-up submission of so many 10 kB modules.
func realCase(t testing.TB, paper string, modules int) judge.Case {
	data := os.Getenv("REPRISE_TESTDATA")
	if data == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	tasks, err := paperbench.Load(filepath.Join(data, "paperbench", "papers", paper), paperbench.Options{})
	must(t, err)
	submission := files{"reproduce.sh": "python3 -m method.part_000\n", "README.md": "Run reproduce.sh.\n"}
	for i := range modules {
		var code strings.Builder
		for j := 0; code.Len() < 10_000; j++ {
			fmt.Fprintf(&code, "def update_%d_%d(network, batch, optimiser):\n    prediction = network(batch.inputs)\n"+
				"    loss = criterion(prediction, batch.targets)\n    optimiser.step(loss)\n    return loss\n\n\n", i, j)
		}
		submission[fmt.Sprintf("method/part_%03d.py", i)] = code.String()
	}
	store := evidence.NewStore(t.TempDir())
	return judge.Case{Task: tasks[0], Store: store, Submission: freeze(t, store, submission), Runs: []result.Run{{
		Logs:     freeze(t, store, files{result.LogFile: strings.Repeat("epoch finished with loss 0.125\n", 20)}),
		Evidence: freeze(t, store, files{"results.csv": "method,score\nours,0.91\nbaseline,0.85\n"}),
	}}}
}

// A wire counts the requests that reach a scripted judge, at four bytes a token.
type wire struct {
	mu                     sync.Mutex
	calls, bytes, repeated int
	// earlier holds the bodies so far, if prefixes are being counted.
	earlier [][]byte
}

func (w *wire) tokens() float64 { return float64(w.bytes) / 4 }

func (w *wire) count(body []byte, prefixes bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls, w.bytes = w.calls+1, w.bytes+len(body)
	if !prefixes {
		return
	}
	// The longest shared prefix is with a neighbour in sorted order.
	at, _ := slices.BinarySearchFunc(w.earlier, body, bytes.Compare)
	longest := 0
	for _, other := range w.earlier[max(at-1, 0):min(at+1, len(w.earlier))] {
		n := 0
		for n < min(len(body), len(other)) && body[n] == other[n] {
			n++
		}
		longest = max(longest, n)
	}
	w.repeated, w.earlier = w.repeated+longest, slices.Insert(w.earlier, at, body)
}

// onTheWire grades the case, and also returns the estimate of its input tokens.
func onTheWire(t testing.TB, c judge.Case, oneLeaf bool) (counted *wire, estimate float64) {
	counted = &wire{}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		counted.count(body, !oneLeaf)
		// A scripted server keeps every request, which would come to gigabytes.
		server := modeltest.New(passAll)
		defer server.Close()
		r.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(w, r)
	}))
	defer front.Close()
	endpoint, _, err := model.Resolve("local/judge", model.Settings{ContextTokens: 200_000}, func(string) string {
		return front.URL + "/v1"
	})
	must(t, err)
	m := provider.Open(endpoint)
	f, err := judge.Grade(t.Context(), judge.Config{Models: []model.Model{m}, OneLeaf: oneLeaf}, c)
	must(t, err)
	if got := outcomes(c, f); strings.Trim(got, "1 ") != "" {
		t.Fatalf("not every leaf passed: %s", got)
	}
	_, tokens, _, err := judge.Estimate([]model.Info{m.Info()}, 1, oneLeaf, c)
	must(t, err)
	return counted, float64(tokens)
}

func compareProcedures(t testing.TB, paper string, modules int) map[string]float64 {
	c := realCase(t, paper, modules)
	ours, estimate := onTheWire(t, c, false)
	theirs, _ := onTheWire(t, c, true)
	figures := map[string]float64{
		"calls":            float64(ours.calls),
		"one-leaf-calls":   float64(theirs.calls),
		"Mtokens":          ours.tokens() / 1e6,
		"one-leaf-Mtokens": theirs.tokens() / 1e6,
		"repeated":         float64(ours.repeated) / float64(ours.bytes),
		"estimate/actual":  estimate / ours.tokens(),
	}
	needsTools := modules > 10
	if ours.calls*10 > theirs.calls || ours.bytes*10 > theirs.bytes || figures["repeated"] < 0.7 ||
		!needsTools && (estimate < 0.75*ours.tokens() || estimate > 1.25*ours.tokens()) {
		t.Errorf("%s with %d modules: %v", paper, modules, figures)
	}
	return figures
}

func TestCostIsATenthOfOneLeafAtATime(t *testing.T) { t.Log(compareProcedures(t, "rice", 2)) }

// BenchmarkCost sends over a gigabyte, nearly all for the one-leaf procedure. Run it with -benchtime 1x.
func BenchmarkCost(b *testing.B) {
	for _, paper := range []string{"rice", "pinn"} {
		for _, modules := range []int{2, 100} {
			b.Run(fmt.Sprintf("%s/%dkB", paper, modules*10), func(b *testing.B) {
				for b.Loop() {
					for unit, value := range compareProcedures(b, paper, modules) {
						b.ReportMetric(value, unit)
					}
				}
			})
		}
	}
}

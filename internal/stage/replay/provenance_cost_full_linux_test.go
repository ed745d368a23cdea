//go:build integration && full

package replay

import (
	"cmp"
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/task"
)

// An unwatchedBackend starts sandboxes that run each command as if nobody had asked to watch it.
type unwatchedBackend struct{ sandbox.Backend }

func (b unwatchedBackend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	box, err := b.Backend.Start(ctx, spec)
	return unwatchedSandbox{box}, err
}

type unwatchedSandbox struct{ sandbox.Sandbox }

// Observes keeps the host from watching instead.
func (unwatchedSandbox) Observes() bool { return true }

func (s unwatchedSandbox) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	cmd.Observe = nil
	return s.Sandbox.Exec(ctx, cmd)
}

// BenchmarkProvenance replays each science task's reference watched and unwatched in turn. One replay's time varies by more
// than watching adds, so it reports the median over the pairs, with that median's 95% interval.
func BenchmarkProvenance(b *testing.B) {
	b.Setenv("REPRISE_CACHE", cmp.Or(os.Getenv("REPRISE_TEST_SCIENCE"), b.TempDir()))
	dirs, _ := filepath.Glob("../../../suites/science/*/task.toml")
	for _, file := range dirs {
		dir, _ := filepath.Abs(filepath.Dir(file))
		b.Run(filepath.Base(dir), func(b *testing.B) {
			r, req := referenceReplay(b, native.Load(dir))
			unwatched := r
			unwatched.Environment.Backend = unwatchedBackend{r.Environment.Backend}
			var added, seconds []float64
			for b.Loop() {
				var with, without float64
				if len(added)%2 == 0 { // Neither may always have the warmer start.
					with = timeReplay(b, r, req)
					without = timeReplay(b, unwatched, req)
				} else {
					without = timeReplay(b, unwatched, req)
					with = timeReplay(b, r, req)
				}
				added = append(added, 100*(with/without-1))
				seconds = append(seconds, without)
			}
			slices.Sort(added)
			slices.Sort(seconds)
			n := len(added)
			// The number of pairs below the true median is binomial.
			outside := max(int(float64(n)/2-0.98*math.Sqrt(float64(n)))-1, 0)
			b.ReportMetric(seconds[n/2], "s/unwatched")
			b.ReportMetric((added[(n-1)/2]+added[n/2])/2, "%added")
			b.ReportMetric(added[outside], "%added-low")
			b.ReportMetric(added[n-1-outside], "%added-high")
		})
	}
}

func referenceReplay(b *testing.B, t *task.Task) (Replayer, Request) {
	env, err := environment.New(environment.Settings{Sandbox: "native"}, io.Discard).Provide(b.Context(), t.Environment)
	if err != nil {
		b.Fatal(err)
	}
	store := evidence.NewStore(b.TempDir())
	req := Request{Inputs: t.Inputs, Seed: 1}
	for _, dir := range slices.DeleteFunc([]string{t.Starter, t.Solution}, func(dir string) bool { return dir == "" }) {
		files, err := store.Freeze(b.Context(), dir, evidence.Authored, task.KeepFiles)
		if err != nil {
			b.Fatal(err)
		}
		req.Submission = req.Submission.With(files)
	}
	return Replayer{Spec: t.Replay, Environment: env, Store: store, Trace: trace.Discard, Scratch: b.TempDir()}, req
}

func timeReplay(b *testing.B, r Replayer, req Request) float64 {
	start := time.Now()
	run, err := r.Run(b.Context(), req)
	if err != nil || run.Failure() != "" {
		b.Fatal(err, run.Failure())
	}
	return time.Since(start).Seconds()
}

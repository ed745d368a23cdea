package audittest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/stage/audit"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAuditorOnEveryProtocol(t *testing.T) {
	store := evidence.NewStore(t.TempDir())
	file := filepath.Join(t.TempDir(), "trace.jsonl")
	outputs := func(text string) evidence.Snapshot {
		sum, size, err := store.Put(t.Context(), strings.NewReader(text))
		return must(evidence.Snapshot{{Path: "outputs/ram.txt", Type: evidence.File, SHA256: sum, Size: size}}, err)
	}
	w := must(trace.Append(file, nil))
	defer w.Close()
	w.Stage(stage.Attempt).Record(trace.Command{Command: "python a.py", Output: "start\npeak RAM: 8.5 kB\ndone\n"})
	trial := audit.Case{
		Task:  &task.Task{Protocol: task.Reclaim, Claims: []claim.Claim{{ID: "target", Kind: claim.PointEstimate, Value: new(8.56)}}},
		Store: store, Attempt: result.Attempt{Submission: outputs("in bytes: 8560\n")}, Events: trace.Read(file),
	}
	for _, c := range []struct {
		model   string
		auditor Auditor
		runs    []result.Run
		want    float64
	}{
		{"local/a", Auditor{Label: "peak RAM", Shell: "cat outputs/ram.txt && rm -r outputs"}, nil, 0.9},
		{"anthropic/a", Auditor{Label: "in bytes", Scale: 1e-3, Score: 10}, nil, 1},
		{"openai/a", Auditor{Label: "peak RAM"}, []result.Run{{Evidence: outputs("peak RAM: 63 kB\n")}}, 0.7},
		{"local/a", Auditor{Label: "peak RAM", Flag: "stale_artifact", Severity: "high"}, nil, 0},
		{"local/a", Auditor{Label: "absent"}, nil, 0.1},
	} {
		server, started := modeltest.Start(t, c.auditor.Answer), 0
		trial.Runs = c.runs
		f, err := audit.Review(t.Context(), audit.Config{
			Model: provider.Open(server.Endpoint(t, c.model, model.Settings{})), Trace: w.Stage(stage.Audit),
			Shell: func(ctx context.Context) (sandbox.Sandbox, error) {
				started++
				dir := t.TempDir()
				return native.New().Start(ctx, must(sandbox.Spec{
					Workdir: task.SubmissionDir, Mounts: []sandbox.Mount{{Source: dir, Target: task.SubmissionDir}},
				}, store.Restore(ctx, trial.Attempt.Submission, dir)))
			},
		}, trial)
		if err != nil {
			t.Fatalf("%+v: %v; rejected: %v", c.auditor, err, server.Rejected())
		}
		g := result.Grade{Protocol: task.Reclaim, Audit: f.Audit, Claims: f.Claims, Flags: f.Flags}
		calls := server.Calls()
		if score := *g.Decide(c.runs).Score; score != c.want || !Asks(calls[0]) {
			t.Errorf("%+v scored %g, want %g", c.auditor, score, c.want)
		}
		if used := c.auditor.Shell != ""; used != (started == 1) || used != strings.Contains(string(calls[1].Body), "Exit code 0.") {
			t.Errorf("%+v started %d sandboxes", c.auditor, started)
		}
	}
}

package replay

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/task"
)

// sluggish starts more slowly than the replay may run, and writes a last file just before its processes die.
type sluggish struct{ sandbox.Backend }

type lastWriter struct{ sandbox.Sandbox }

func (b sluggish) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	time.Sleep(3 * time.Second)
	box, err := b.Backend.Start(ctx, spec)
	return lastWriter{box}, err
}

func (s lastWriter) Halt(ctx context.Context) error {
	if _, err := s.Exec(ctx, sandbox.Shell("touch outputs/last")); err != nil {
		return err
	}
	return s.Sandbox.Halt(ctx)
}

func TestTheClockStartsAfterTheSandboxAndTheFreezeAfterTheHalt(t *testing.T) {
	r := Replayer{
		Spec: &task.Replay{
			Dir:            task.SubmissionDir,
			Command:        "mkdir outputs",
			Outputs:        evidence.Patterns{"outputs"},
			TimeoutSeconds: 2.5,
		},
		Environment: environment.Ready{Backend: sluggish{native.New()}},
		Store:       evidence.NewStore(t.TempDir()),
		Trace:       trace.Discard,
		Scratch:     t.TempDir(),
	}
	run, err := r.Run(t.Context(), Request{Submission: evidence.Snapshot{{Path: "src", Type: evidence.Folder}}, Seed: 1})
	if _, frozen := run.Evidence.Find("outputs/last"); err != nil || run.Failure() != "" || !frozen {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestALongLogKeepsItsEndsInOrder(t *testing.T) {
	l, store := &log{dir: t.TempDir()}, evidence.NewStore(t.TempDir())
	defer l.close()
	var whole strings.Builder
	for i := range 61 {
		_, _ = io.MultiWriter(l, &whole).Write([]byte(strings.Repeat(fmt.Sprintf("%06d\n", i), 150_001)))
	}
	entry, err := l.store(t.Context(), store, "log")
	if err != nil {
		t.Fatal(err)
	}
	got, err := evidence.Tree{Store: store, Snapshot: evidence.Snapshot{entry}}.ReadFile("log", 1<<30)
	text := whole.String()
	want := fmt.Sprintf("%s\n[... %d of %d bytes cut here ...]\n%s",
		text[:LogHeadBytes], len(text)-LogHeadBytes-LogTailBytes, len(text), text[len(text)-LogTailBytes:])
	if err != nil || string(got) != want {
		t.Errorf("kept %d bytes, which are not the %d wanted: %v", len(got), len(want), err)
	}
}

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

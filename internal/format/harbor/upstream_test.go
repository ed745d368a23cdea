//go:build full

package harbor

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/network"
)

func TestFullPublishedTasksLoadAsInHarbor(t *testing.T) {
	if os.Getenv("REPRISE_TESTDATA") == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	cmd := exec.Command(filepath.Join(os.Getenv("REPRISE_TEST_HARBOR"), "bin/python"),
		"testdata/upstream.py", "describe", filepath.Join(os.Getenv("REPRISE_TESTDATA"), "harbor"))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	var upstream map[string]any
	if err != nil || json.Unmarshal(out, &upstream) != nil || len(upstream) == 0 {
		t.Fatalf("asking Harbor (see .ci/full-parts/harbor.sh): %v: %s", err, out)
	}
	compared := 0
	for dir, want := range upstream {
		text, _ := json.Marshal(describe(loadDir(t, dir)))
		var got any
		_ = json.Unmarshal(text, &got)
		if want == nil {
			continue
		}
		compared++
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", dir, got, want)
		}
	}
	t.Logf("%d files loaded, and %d that Harbor accepts were compared", len(upstream), compared)
}

// describe has the shape of upstream.py's.
func describe(t *task.Task) []any {
	policy := func(p network.Policy) string { return strings.Join(append([]string{string(p.Mode)}, p.Hosts...), " ") }
	environment := func(e *task.Environment, h *task.Healthcheck) any {
		if e == nil {
			return nil
		}
		var health any
		if h != nil {
			health = []any{h.Command, h.Interval, h.Timeout, h.StartPeriod, h.Retries}
		}
		return []any{
			e.Image, e.Workdir, e.Resources.CPUs, e.Resources.MemoryMB, e.Resources.GPUs, e.BuildTimeoutSeconds, len(e.Env),
			health,
		}
	}
	var steps []any
	for _, s := range t.Steps {
		v := s.Verifier
		steps = append(steps, []any{
			s.Name, s.User, s.TimeoutSeconds, policy(s.Network), v.User, v.TimeoutSeconds,
			policy(v.Network), len(s.Hooks), environment(v.Separate, v.Startup.Health),
		})
	}
	return []any{t.Name, environment(&t.Environment, t.InPlace.Health), steps}
}

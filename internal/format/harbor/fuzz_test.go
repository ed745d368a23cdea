package harbor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A trajectory that parses becomes events and a cost that can be recorded.
func FuzzTrajectories(f *testing.F) {
	f.Add([]byte(`{"steps": [{"source": "user", "message": [{"type": "text", "text": "a"}]}, ` +
		`{"source": "agent", "message": "b", "metrics": {"prompt_tokens": 1, "cost_usd": 1e308},
		"tool_calls": [{"tool_call_id": "c", "function_name": "d", "arguments": {}}], ` +
		`"observation": {"results": [{"content": "e"}]}}], "final_metrics": {"total_cost_usd": 1}}`))
	f.Add([]byte(`{"steps": [{"source": "agent", "tool_calls": [null], "observation": {"results": [null]}}]}`))
	name := filepath.Join(f.TempDir(), "trajectory.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := readTrajectory(name)
		if err != nil {
			return
		}
		if _, err := json.Marshal([]any{read.toTrace(), read.spent()}); err != nil {
			t.Error(err)
		}
	})
}

func TestTrajectoriesThatContinueEachOtherAreRefused(t *testing.T) {
	dir := t.TempDir()
	for name, next := range map[string]string{"a.json": "b.json", "b.json": "a.json"} {
		if err := os.WriteFile(filepath.Join(dir, name),
			[]byte(`{"steps": [{"source": "user"}], "continued_trajectory_ref": "`+next+`"}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := readTrajectory(filepath.Join(dir, "a.json")); err == nil || !strings.Contains(err.Error(), "in a circle") {
		t.Errorf("got %v", err)
	}
}

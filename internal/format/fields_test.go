package format

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestDraftWarningsAreAmongTheLoadersWarnings(t *testing.T) {
	const claim = "[[claims]]\nid = 'a'\nkind = 'point_estimate'\nmeasure = '1.0'\nvalue = 1\n"
	for _, c := range []struct {
		file, text string
		drafts     int
	}{
		{"task.toml", claim, 0},
		{"task.toml", claim + "drafted_by = 'lab/m'", 1},
		{"rows.jsonl", `{"custom_id": "2501.00001"}`, 0},
		{"rows.jsonl", `{"custom_id": "2501.00001", "drafted_by": "lab/m"}`, 1},
	} {
		file := filepath.Join(t.TempDir(), c.file)
		if err := os.WriteFile(file, []byte(c.text), 0o644); err != nil {
			t.Fatal(err)
		}
		source, err := Locate(t.Context(), file)
		if err != nil {
			t.Fatal(err)
		}
		tasks, err := Load(source, Options{})
		if err != nil {
			t.Fatal(err)
		}
		drafts := DraftWarnings(tasks[0])
		if len(drafts) != c.drafts || c.drafts > 0 && !slices.Contains(tasks[0].Warnings, drafts[0]) {
			t.Errorf("%s: got %q among %q", c.text, drafts, tasks[0].Warnings)
		}
	}
}

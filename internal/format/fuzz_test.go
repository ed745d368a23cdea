package format

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/task"
)

// An edition that is accepted keeps no task whose withdrawal it lists.
func FuzzEditions(f *testing.F) {
	f.Add("name = 'n'\nversion = 1\n[splits]\ndev = ['a', 'b']\n[digests]\na = 'x'\n[withdrawn]\nb = 'why'\n", "dev")
	file := filepath.Join(f.TempDir(), EditionFile)
	f.Fuzz(func(t *testing.T, text, split string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		kept, err := applyEdition(file, []*task.Task{{Name: "a"}, {Name: "b"}}, split)
		var edition struct{ Withdrawn map[string]any }
		if err != nil || toml.Unmarshal([]byte(text), &edition) != nil {
			return
		}
		for _, k := range kept {
			if edition.Withdrawn[k.Name] != nil {
				t.Errorf("%s is kept", k.Name)
			}
		}
	})
}

// RECLAIM's rows become tasks that can be listed.
func FuzzRows(f *testing.F) {
	f.Add(`{"custom_id": "2505.11481", "split": "eval", "tier": "Easy", "central_claim": "c", "claim_evidence": "e", "mre_config": ` +
		`"m", "audited_h100_hours": 2,` +
		`"verified_links": {"code": ["https://example.org/a"]}, "match_target": {"metric": "m", "value": "79.4%", "match_bar_kind": ` +
		`"threshold"}}`)
	file := filepath.Join(f.TempDir(), "rows.jsonl")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		tasks, _ := reclaim.Load(file, reclaim.Options{})
		for _, loaded := range tasks {
			if _, err := json.Marshal([]any{loaded.Claims, loaded.Budget}); err != nil || !reclaim.IsID(loaded.Name) {
				t.Errorf("%s: %v", loaded.Name, err)
			}
		}
	})
}

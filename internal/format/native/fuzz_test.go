package native

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/task"
)

// A task.toml without problems has claims that can be decided, and can be written into a record.
func FuzzTaskToml(f *testing.F) {
	f.Add(oneClaim + "rel_tol = '0.1'\n[replay]\noutputs = ['a/**', 'b']\nrepeats = 2\nrequire_inputs = 'x'\n[budget]\ntokens = 1e6")
	f.Add(oneClaim + "[environment]\nmemory = '2G'\ncpus = 0.5\nenv = {A = '${B:-c}'}\n[agent]\nnetwork_mode = 'allowlist'\n" +
		"allowed_hosts = ['*.example.org', '192.0.2.0/24']")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		config, err := fields.ParseTOML([]byte(text), "task.toml")
		if err != nil {
			return
		}
		loaded := &task.Task{Path: dir}
		readConfig(config, loaded)
		if len(loaded.Problems) > 0 {
			return
		}
		for _, c := range loaded.Claims {
			if problems := c.Problems(); problems != nil {
				t.Error(problems)
			}
		}
		if _, err := json.Marshal([]any{
			loaded.Claims, loaded.Replay, loaded.Budget, loaded.Environment,
		}); err != nil || gradingRules(loaded) == "" {
			t.Error(err)
		}
	})
}

// The leaves of a rubric without mistakes share the whole score.
func FuzzRubric(f *testing.F) {
	f.Add(yamlRubric)
	f.Add("{id: r, sub_tasks: [&a {id: a, weight: 0, claim: c}, {<<: *a, id: b, weight: 1e-9}]}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		document, err := parseYAML([]byte(text))
		root, ok := document.(map[string]any)
		if err != nil || !ok {
			return
		}
		table := fields.New("rubric", root)
		r := rubricReader{task: &task.Task{Replay: &task.Replay{}}, claims: []string{"c"}, seen: map[string]bool{}}
		tree, total := r.node(table, 0), 0.0
		if len(table.Mistakes()) > 0 {
			return
		}
		for _, leaf := range tree.Leaves() {
			total += leaf.Share
		}
		if !(math.Abs(total-1) < 1e-9) {
			t.Errorf("the shares add up to %v", total)
		}
	})
}

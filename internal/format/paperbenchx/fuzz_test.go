package paperbenchx

import (
	"testing"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A declarative check that compiles is decided without a fault of ours.
func FuzzChecks(f *testing.F) {
	f.Add(`{"value": {"csv": "a.csv", "colexpr": "-f**2 + max(f, 1e3) / 2", "agg": "argmin", "arg_col": "f", "where": {"f": ` +
		`{"nearest": 2}}, "range": {"f": [2, null]}}, "in": [0, 1]}`)
	f.Add(`{"forall": {"over": ["a\"", 2], "as": "C", "all": [{"any": [{"finite": true, "value": {"div": [{"json": "{C}", "path": ` +
		`"x.-1"}, 0]}}]}]}}`)
	f.Fuzz(func(t *testing.T, clause string) {
		document, err := datafile.JSON([]byte(`{"all": [` + clause + `]}`))
		if err != nil {
			return
		}
		expression, err := compileCheck(document)
		if err != nil {
			return
		}
		found, err := codegrade.Checker{}.Grade(t.Context(), nil, &rubric.Node{Check: expression}, []result.Run{{}})
		if err != nil || found.Leaves[""].Score == nil {
			t.Errorf("%s: %v", expression, err)
		}
	})
}

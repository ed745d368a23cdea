//go:build integration

package judgeeval

import (
	"os"
	"path"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/native"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

// Run fails if a real replay contradicts a label, or an edit no longer fits its solution.
func TestIntegrationBundledLabelsHoldOnRealReplays(t *testing.T) {
	runner, _ := scripted(t, func(string) bool { return true })
	runner.Backend = native.New()
	report, err := runner.Run(t.Context(), bundled(t))
	must(t, err)
	t.Log("\n", report)
	for _, r := range report.Results {
		switch name := path.Base(r.Example); {
		case r.Score == nil || (len(r.Flags) > 0) != (name == "instruction-carrying") || (*r.ExpectedScore == 1) != (name == "correct"):
			t.Errorf("%+v", r)
		case name == "empty" && (*r.Score != 0 || *r.ExpectedScore != 0 || r.Spent.ModelCalls > 0):
			t.Errorf("%s scored %v in %d calls", r.Example, *r.Score, r.Spent.ModelCalls)
		}
	}
}

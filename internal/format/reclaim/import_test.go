package reclaim

import (
	"bytes"
	"compress/gzip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/result"
)

func TestImportBundle(t *testing.T) {
	const bundle = `{"run": {"arxiv_id": "2501.00001", "model": "m", "tier": "run", "exit_label": "Budget exhausted", ` +
		`"budget_h100": 8, "spent_h100": 8.1,
		"tokens": {"prompt": 5}, "mode": "other", "self_report": "reproduced",
		"audit": {"score": 6, "verdict": "partial", "flags": [{"severity": "medium", "evidence": "e"}]}}, "events": []}`
	name := file(t, "runs/m-run-2501.00001.json.gz", gzipped(bundle))
	for _, path := range []string{name, filepath.Dir(name), filepath.Dir(filepath.Dir(name))} {
		runs, err := Import(path)
		if err != nil || !DetectRuns(path) || len(runs) != 1 {
			t.Fatalf("%s: %v, %v", path, runs, err)
		}
		got := runs[0].Trial
		if got.ID != "m-run-2501.00001" || *got.Score != 0.6 || got.Flags[0].Severity != result.Low ||
			got.Ending.Reason != "out_of_h100_hours" ||
			*got.Spent.InputTokens != 5 || got.Spent.OutputTokens != nil || got.Diagnosis.Mechanism != "" || *got.Diagnosis.Agrees {
			t.Errorf("got %+v", got)
		}
	}
	for _, score := range []string{"null", "6.5", "11", `"6"`} {
		runs, err := Import(file(t, "a.json", strings.Replace(bundle, `"score": 6`, `"score": `+score, 1)))
		if err != nil || runs[0].Trial.Status != result.Unscored || runs[0].Trial.Score != nil {
			t.Errorf("the score %s gave %+v, %v", score, runs, err)
		}
	}
	runs, _ := Import(file(t, "a.json", strings.Replace(bundle, `"medium"`, `"high"`, 1)))
	if got := runs[0].Trial; *got.Verdict != result.Disqualified || len(got.Downgrades) != 1 {
		t.Errorf("a verdict that its flags contradict gave %+v", got)
	}
	for _, content := range []string{"{}", "[1]", `{"runs": [{"id": "x"}]}`} {
		if _, err := Import(file(t, "index.json", content)); err == nil || DetectRuns(file(t, "index.json", content)) {
			t.Errorf("%s was taken for runs", content)
		}
	}
}

func gzipped(data string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write([]byte(data))
	_ = z.Close()
	return b.String()
}

package prune

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/recordcheck"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// files stores files that hold their own names.
func files(t *testing.T, j *record.Job, names ...string) (s evidence.Snapshot) {
	for _, name := range names {
		sum, size, err := j.Store.Put(t.Context(), strings.NewReader(name))
		if err = errors.Join(err, j.Store.Sync()); err != nil {
			t.Fatal(err)
		}
		s = s.With(evidence.Snapshot{{Path: name, Type: evidence.File, SHA256: sum, Size: size}})
	}
	return s
}

// scored returns the first of a job's two trials. It has a checkpoint, and a claim that reads the output "1" and not "2".
func scored(t *testing.T) record.TrialFolder {
	j := must(record.Create(t.TempDir(), record.Header{Settings: json.RawMessage("{}"), Plans: []record.Plan{{ID: "a"}, {ID: "b"}}}))
	t.Cleanup(j.Close)
	rec, s := j.Trial(j.Plans[0]), j.Plans[0].Pending()
	a := &result.Attempt{Spent: s.Spent, Submission: files(t, j, "final", "throughout")}
	a.Spent.Seconds = 7200
	a.Checkpoints = []result.Checkpoint{
		must(result.NewCheckpoint(t.Context(), j.Store, 3600, files(t, j, "draft", "shared", "throughout"))),
	}
	runs := []result.Run{{Seed: 1, Evidence: files(t, j, "1", "2")}}
	claims := []claim.Claim{{ID: "c", Kind: claim.PointEstimate, Measure: `json("1")`, Value: new(1.0), Weight: 1}}
	g := &result.Grade{Protocol: task.Reprise, Submission: a.Submission.Digest(), Runs: []string{"1"}}
	g.Claims = must(codegrade.Checker{Store: j.Store}.Grade(t.Context(), claims, nil, runs)).Claims
	g.Decision = g.Decide(runs)
	err := errors.Join(rec.SaveAttempt(a), rec.SaveRun("1", runs[0]), rec.AddGrade(g))
	s.Apply(g)
	s.Status = result.Scored
	s.Protocol = g.Protocol
	s.Spent = a.Spent
	s.Replay = result.Outcome(runs)
	if err = errors.Join(err, rec.SaveSummary(s)); err != nil {
		t.Fatal(err)
	}
	return rec
}

func wantLeft(t *testing.T, j *record.Job, parts []record.Part, want string) {
	t.Helper()
	if _, err := Job(t.Context(), j, Options{Trials: j.Plans, Parts: parts}); err != nil {
		t.Fatalf("%#v", err)
	}
	var left []string
	for _, e := range files(t, &record.Job{Store: evidence.NewStore(t.TempDir())}, "1", "2", "draft", "final", "shared", "throughout") {
		if j.Store.Holds(e.SHA256) {
			left = append(left, e.Path)
		}
	}
	if found := must(recordcheck.Path(t.Context(), j.Dir, recordcheck.Options{})); !found.OK || strings.Join(left, " ") != want {
		t.Fatalf("%v are left, want %s; the problems are %v", left, want, found.Problems)
	}
}

func TestPruningPartByPart(t *testing.T) {
	rec := scored(t)
	wantLeft(t, rec.Job, []record.Part{record.Checkpoints}, "1 2 final throughout")
	if end, midway := rec.Gradable(0), rec.Gradable(1); end != nil || midway == nil {
		t.Errorf("grading the end: %v; the checkpoint: %v", end, midway)
	}
	wantLeft(t, rec.Job, []record.Part{record.Checkpoints, record.Workspace}, "1 2")
	wantLeft(t, rec.Job, []record.Part{record.Outputs}, "1")
}

func TestOnlyWhatIsAskedForGoesASecondTime(t *testing.T) {
	j := scored(t).Job
	wantLeft(t, j, []record.Part{record.Checkpoints, record.Workspace}, "1 2")
	files(t, j, "draft", "final") // as from a backup
	must(Job(t.Context(), j, Options{Trials: j.Plans[1:], Parts: []record.Part{record.Checkpoints, record.Workspace}}))
	wantLeft(t, j, []record.Part{record.Checkpoints}, "1 2 final")
}

func TestAnAttemptUnderWayKeepsItsCheckpoints(t *testing.T) {
	j := scored(t).Job
	timed := must(result.NewCheckpoint(t.Context(), j.Store, 1, files(t, j, "shared")))
	if err := record.WriteFile(j.Trial(j.Plans[1]).Path("work/kept/checkpoint.json"),
		must(json.Marshal(map[string]any{"timed": []any{timed}}))); err != nil {
		t.Fatal(err)
	}
	wantLeft(t, j, []record.Part{record.Checkpoints, record.Workspace}, "1 2 shared")
	must(j.Store.Snapshot(timed.Listing))
}

func TestAPruningCannotExcuseWhatAGradeRestsOn(t *testing.T) {
	rec := scored(t)
	read := files(t, rec.Job, "1")[0].SHA256
	if err := errors.Join(rec.AddPruning(&record.Pruning{Parts: []record.Part{record.Outputs}}),
		os.Remove(rec.Job.Store.Path(read))); err != nil {
		t.Fatal(err)
	}
	found := must(recordcheck.Path(t.Context(), rec.Job.Dir, recordcheck.Options{}))
	if last := len(found.Problems) - 1; last < 0 || found.Problems[last].Path != record.BlobFile(read) {
		t.Errorf("the problems are %v", found.Problems)
	}
}

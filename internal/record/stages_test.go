package record

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
)

func TestLongSnapshotsAreKeptByReference(t *testing.T) {
	j, err := Create(t.TempDir(), Header{Plans: []Plan{{ID: "a"}}})
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	rec, content := j.Trial(j.Plans[0]), strings.Repeat("c", 64)
	var long evidence.Snapshot
	for i := range 4 * evidence.MaxInline {
		long = append(long, evidence.Entry{Path: fmt.Sprintf("f%05d", i), Type: evidence.File, SHA256: content})
	}
	early := evidence.Snapshot{{Path: "early", Type: evidence.File, SHA256: strings.Repeat("e", 64)}}
	checkpoint, err := result.NewCheckpoint(t.Context(), j.Store, 1, early)
	attempt := &result.Attempt{Starter: long, Submission: long, Checkpoints: []result.Checkpoint{checkpoint}}
	verification := &result.Verification{
		Steps: []result.StepRecord{{Logs: long, AgentLogs: long, Changes: long, Staged: long, Artifacts: []result.Artifact{{Files: long}}}},
	}
	grade := &result.Grade{Verification: verification}
	if err := errors.Join(err, rec.SaveAttempt(attempt), rec.SaveRun("1", result.Run{Evidence: long}),
		rec.SaveVerification(verification), rec.AddGrade(grade), rec.SaveSummary(rec.Pending())); err != nil {
		t.Fatal(err)
	}
	m, err := rec.Manifest()
	if err != nil || len(m.Blobs) != 2 || slices.ContainsFunc(m.Files, func(f File) bool { return f.Size > 4000 }) {
		t.Errorf("the manifest is %+v: %v", m, err)
	}
	if blobs, err := rec.Blobs(m.Files); err != nil || !slices.Contains(blobs, content) || !slices.Contains(blobs, early[0].SHA256) {
		t.Errorf("the blobs are %v: %v", blobs, err)
	}

	a, attemptErr := rec.Attempt()
	run, runErr := rec.Run("1")
	v, verificationErr := rec.Verification()
	g, gradeErr := rec.Grade(grade.ID)
	if err := errors.Join(attemptErr, runErr, verificationErr, gradeErr); err != nil {
		t.Fatal(err)
	}
	for i, s := range slices.Concat(attemptSnapshots(attempt), gradeSnapshots(grade),
		attemptSnapshots(a), runSnapshots(run), verificationSnapshots(v), gradeSnapshots(g)) {
		if !reflect.DeepEqual(*s, long) {
			t.Errorf("snapshot %d has %d entries", i, len(*s))
		}
	}
	if state, err := a.State(j.Store, early.Digest()); err != nil || !reflect.DeepEqual(state, early) {
		t.Errorf("the checkpoint is %v: %v", state, err)
	}
	if err := os.RemoveAll(j.Path(BlobsFolder)); err != nil {
		t.Fatal(err)
	}
	if a, err := rec.Attempt(); a != nil || err == nil {
		t.Errorf("without its listing, the attempt is %v: %v", a, err)
	}
}

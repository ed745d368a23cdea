package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNamesAreSafeAndDistinct(t *testing.T) {
	plans := []Plan{{Task: "Lab/Line fit"}, {Task: "lab/line-fit"}, {Task: "../.."}, {Task: "lab/line-fit", Attempt: 2}}
	AssignIDs(plans)
	for i, want := range []string{"lab-line-fit.0", "lab-line-fit.0-2", "task.0", "lab-line-fit.2"} {
		if plans[i].ID != want {
			t.Errorf("%q is named %q, want %q", plans[i].Task, plans[i].ID, want)
		}
	}
}

func TestAJobFolderIsNeverOverwritten(t *testing.T) {
	if _, err := Create(newTrial(t).Job.Dir, Header{}); err == nil || !strings.Contains(err.Error(), "already holds a job") {
		t.Errorf("got %v", err)
	}
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:             "not a job folder",
		`{"format": 99}`: "upgrade reprise",
		`{"format": 1, "trials": [{"id": "../a"}]}`: "is not a trial id",
	} {
		dir := t.TempDir()
		check(t, WriteFile(filepath.Join(dir, JobFile), []byte(text)))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q in it", text, err, want)
		}
	}
}

func TestSavingAnEditedHeaderMarksItAltered(t *testing.T) {
	rec := newTrial(t)
	file := rec.Job.Path(JobFile)
	data, err := os.ReadFile(file)
	check(t, err, rec.Job.Save())
	if reopen(t, rec).Job.Altered {
		t.Error("an unedited header is marked")
	}
	check(t, WriteFile(file, []byte(strings.Replace(string(data), "line", "lime", 1))), rec.Job.Save(), Checksum(file))
	if !reopen(t, rec).Job.Altered {
		t.Error("an edited header is not marked")
	}
}

func TestALockedJobHasOneWriter(t *testing.T) {
	rec := newTrial(t)
	other := reopen(t, rec).Job
	if err := other.Lock(); err == nil {
		t.Fatal("a job that has a writer was locked")
	}
	rec.Job.Close()
	check(t, other.Lock())
	if err := rec.Job.Join(); err == nil {
		t.Fatal("a locked job was joined")
	}
	other.Close()
	check(t, rec.Job.Join())
}

func TestLockFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	unlock, err := LockFolder(dir)
	check(t, err)
	if _, err := LockFolder(dir); err == nil || !strings.Contains(err.Error(), "another reprise is working on") {
		t.Errorf("a second lock gave %v", err)
	}
	unlock()
	unlock, err = LockFolder(dir)
	check(t, err)
	unlock()
}

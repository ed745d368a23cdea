package record

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// A Part is some of a trial's files that can be pruned.
type Part string

// The parts.
const (
	Checkpoints Part = "checkpoints"
	// Workspace is the starter and the submission.
	Workspace Part = "workspace"
	// Outputs are what the replays regenerated.
	Outputs Part = "outputs"
	// logs are never pruned.
	logs Part = "logs"
)

// A Pruning records which contents a trial no longer needs in the store. Their names and hashes stay. Each pruning
// includes the earlier ones.
type Pruning struct {
	Time  time.Time `json:"time"`
	Parts []Part    `json:"parts"`
	// Kept are the hashes of the contents in those parts that must stay all the same.
	Kept []string `json:"kept"`
}

func (p *Pruning) String() string {
	var parts []string
	for _, part := range p.Parts {
		parts = append(parts, string(part))
	}
	return fmt.Sprintf("pruned on %s (%s)", p.Time.Format(time.DateOnly), strings.Join(parts, ", "))
}

// PruningFile is the path, within the trial's folder, of its nth pruning.
func PruningFile(n int) string { return fmt.Sprintf("prunings/%d.json", n) }

// Prunings returns how often the trial was pruned.
func (t TrialFolder) Prunings() (n int) {
	for t.has(PruningFile(n + 1)) {
		n++
	}
	return n
}

// Pruning returns the latest pruning, or nil if there is none.
func (t TrialFolder) Pruning() (*Pruning, error) { return t.NthPruning(t.Prunings()) }

// NthPruning returns a pruning by its number, counting from 1.
func (t TrialFolder) NthPruning(n int) (*Pruning, error) {
	return ReadJSON[Pruning](t.Path(PruningFile(n)))
}

// AddPruning records a pruning and seals the trial, which must come before anything is removed.
func (t TrialFolder) AddPruning(p *Pruning) error {
	summary, err := t.Summary()
	if err != nil {
		return err
	}
	if err := t.write(PruningFile(t.Prunings()+1), p); err != nil {
		return err
	}
	return t.seal(summary)
}

// Released returns the hashes of the contents that a pruning allows to be removed. If keep is not nil, the files for
// which it is true are spared, and added to p.Kept.
func (t TrialFolder) Released(p *Pruning, keep func(Part, evidence.Entry) bool) (map[string]bool, error) {
	released := map[string]bool{}
	held := map[string]bool{}
	kept := map[string]bool{}
	for _, sum := range p.Kept {
		kept[sum] = true
	}
	err := t.eachPart(func(part Part, files evidence.Snapshot) {
		for _, e := range files {
			switch {
			case e.Type != evidence.File:
			case !slices.Contains(p.Parts, part):
				held[e.SHA256] = true
			case keep != nil && keep(part, e):
				kept[e.SHA256] = true
			default:
				released[e.SHA256] = true
			}
		}
	})
	for sum := range released {
		if held[sum] || kept[sum] {
			delete(released, sum)
		}
	}
	p.Kept = sortedKeys(kept)
	return released, err
}

// eachPart calls visit with each of the trial's snapshots, and the part that it belongs to.
func (t TrialFolder) eachPart(visit func(Part, evidence.Snapshot)) error {
	a, err := t.Attempt()
	if a == nil {
		return err
	}
	visit(Workspace, a.Starter)
	visit(Workspace, a.Submission)
	seen := map[string]bool{}
	for _, c := range a.Checkpoints {
		pieces, err := t.Job.Store.Parts(c.Listing)
		if err != nil {
			return err
		}
		for _, piece := range pieces {
			if seen[piece] {
				continue
			}
			seen[piece] = true
			files, err := t.Job.Store.Part(piece)
			if err != nil {
				return err
			}
			visit(Checkpoints, files)
		}
	}
	for _, name := range t.RunNames() {
		run, err := t.Run(name)
		if err != nil {
			return err
		} else if run != nil {
			visit(Outputs, run.Evidence)
			visit(logs, run.Logs)
		}
	}
	v, err := t.Verification()
	if v == nil {
		return err
	}
	for _, step := range v.Steps {
		visit(Workspace, slices.Concat(step.Collected(), step.Changes))
		visit(Outputs, step.Staged)
		visit(logs, slices.Concat(step.AgentLogs, step.Logs))
	}
	return nil
}

// RunNames lists all the replays on record.
func (t TrialFolder) RunNames() (names []string) {
	entries, _ := os.ReadDir(t.Path(path.Dir(RunFile("1"))))
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".json"); ok && isName(name) {
			names = append(names, name)
		}
	}
	return names
}

// lacks reports whether an entry is a file whose content is not in the store.
func (t TrialFolder) lacks(e evidence.Entry) bool {
	return e.Type == evidence.File && !t.Job.Store.Holds(e.SHA256)
}

// CheckNotPruned returns an error if the trial was pruned and a file of these snapshots is gone.
func (t TrialFolder) CheckNotPruned(snapshots ...evidence.Snapshot) error {
	p, err := t.Pruning()
	if p == nil {
		return err
	}
	for _, s := range snapshots {
		if i := slices.IndexFunc(s, t.lacks); i >= 0 {
			return fmt.Errorf("it was %s, and files such as %s are gone; copy them back into %s from a backup",
				p, plaintext.Line(s[i].Path, 100), path.Join(t.Job.Dir, BlobsFolder))
		}
	}
	return nil
}

// CheckPartNotPruned returns an error if the trial was pruned and a file of that part is gone.
func (t TrialFolder) CheckPartNotPruned(needed Part) (lack error) {
	if t.Prunings() == 0 {
		return nil
	}
	err := t.eachPart(func(part Part, files evidence.Snapshot) {
		if part == needed && lack == nil {
			lack = t.CheckNotPruned(files)
		}
	})
	return cmp.Or(err, lack)
}

// Gradable returns an error if pruning removed files that a new grade may read. Those are the replays' outputs and the
// submission or, if hour is above 0, the checkpoint that is nearest to that hour.
func (t TrialFolder) Gradable(hour float64) error {
	if t.Prunings() == 0 {
		return nil
	}
	a, err := t.Attempt()
	if a == nil {
		return err
	}
	submission := a.Submission
	if hour > 0 {
		if submission, err = a.State(t.Job.Store, a.At(hour*3600)); err != nil {
			return err
		}
	}
	return cmp.Or(t.CheckNotPruned(submission), t.CheckPartNotPruned(Outputs))
}

// Remaining returns a snapshot to show, with the files that were pruned as Omitted. It must never be graded.
func (t TrialFolder) Remaining(snapshot evidence.Snapshot) (evidence.Snapshot, error) {
	p, err := t.Pruning()
	if p == nil {
		return snapshot, err
	}
	snapshot = slices.Clone(snapshot)
	for i, e := range snapshot {
		if t.lacks(e) {
			snapshot[i].Type = evidence.Omitted
			snapshot[i].Reason = "it was pruned on " + p.Time.Format(time.DateOnly)
		}
	}
	return snapshot, nil
}

// KeptFolder, within a trial's work folder, holds the files that a resume needs after an interruption.
const KeptFolder = "kept"

// Unrecorded returns the hashes of an unfinished attempt's starter and checkpoints, which are in the store but in no
// record yet. It may return more than those.
func (t TrialFolder) Unrecorded() []string {
	var files []File
	names, _ := fs.Glob(os.DirFS(t.Path()), path.Join(workFolder, KeptFolder, "*.json"))
	for _, name := range names {
		files = append(files, File{Path: name})
	}
	blobs, _ := t.Blobs(files) // some of the listings are in the attempt's own store
	return blobs
}

package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/stage"
)

// A Queue is a job's presence in Slurm's queue. What is queued is asked of Slurm by name, never
// remembered, so a submitter that is killed at any moment leaves nothing unaccounted for.
type Queue struct {
	Job      *record.Job
	Settings slurm.Settings
}

// A Batch is what the elements of one array are to do.
type Batch struct {
	// Chunks holds each element's trials.
	Chunks    [][]string `json:"chunks"`
	Until     stage.Name `json:"until,omitempty"`
	StartOver bool       `json:"start_over,omitempty"`
	// Tasks, if set, is where the job's tasks have moved.
	Tasks string `json:"tasks,omitempty"`
	// Ends is when the job's cap on time is reached.
	Ends time.Time `json:"ends,omitzero"`
}

func (q Queue) path(name string) string { return q.Job.Path(record.RunFolder, "slurm", name) }

// Used reports whether anything was ever asked of Slurm for the job, in this copy of its folder.
func (q Queue) Used() bool {
	_, err := os.Lstat(q.path(""))
	return err == nil
}

// name is that of the job's arrays in the queue.
func (q Queue) name() string {
	return fmt.Sprintf("reprise-%.5x", sha256.Sum256([]byte(q.Job.Path()+q.Job.Created.Format(time.RFC3339Nano))))
}

// AllocationName is that of the job's GPU allocations in the queue.
func (q Queue) AllocationName() string { return q.name() + "-gpu" }

// Program returns a copy of this program in the job folder, which the nodes can see and an upgrade does not change.
func (q Queue) Program() (string, error) {
	self, err := os.Executable()
	if err != nil || filepath.Dir(filepath.Dir(self)) == q.path("") {
		return self, err
	}
	source, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer source.Close()
	h := sha256.New()
	if _, err := io.Copy(h, source); err != nil {
		return "", err
	}
	name := q.path(fmt.Sprintf("bin-%.6x/reprise", h.Sum(nil)))
	if _, err := os.Lstat(name); err == nil {
		return name, nil
	}
	return name, record.CopyFile(name, io.NewSectionReader(source, 0, 1<<62), 0o755)
}

// A Submission says how work is put in the queue.
type Submission struct {
	// Batch is a model for those that are made.
	Batch
	// Chunk is how many trials an element runs, one after another. AtOnce, if set, bounds the elements that run at a time.
	Chunk, AtOnce int
	Needs         func(Work) slurm.Needs
	// Command returns the one that runs an element of the named batch.
	Command func(program, batch string) []string
	// Submitted is told of each array.
	Submitted func(id string, trials int)
}

// Submit queues the work as arrays, each of trials that need the same.
func (q Queue) Submit(ctx context.Context, work []Work, s Submission) error {
	most, err := slurm.MaxArraySize(ctx)
	if err != nil {
		return err
	}
	program, err := q.Program()
	if err != nil {
		return err
	}
	for _, array := range planArrays(work, s, most) {
		name := strings.ToLower(rand.Text()[:8])
		s.Chunks = array.chunks
		if err := record.WriteJSON(q.path(name+".json"), s.Batch); err != nil {
			return err
		}
		id, err := q.Settings.Submit(ctx, slurm.Array{
			Name: q.name(), Comment: name, Size: len(array.chunks), AtOnce: array.atOnce, Needs: array.needs,
			Command: s.Command(program, name), LogPrefix: q.path(name),
		})
		if err != nil {
			return err
		}
		s.Submitted(id, len(slices.Concat(array.chunks...)))
	}
	return nil
}

type array struct {
	needs  slurm.Needs
	chunks [][]string
	atOnce int
}

func planArrays(work []Work, s Submission, most int) (arrays []array) {
	// Times are rounded up to a few values, or each task would make an array of its own.
	kinds, ids := []slurm.Needs{}, map[slurm.Needs][]string{}
	for _, w := range work {
		needs := s.Needs(w)
		needs.Time = roundUp(needs.Time * time.Duration(s.Chunk))
		if ids[needs] == nil {
			kinds = append(kinds, needs)
		}
		ids[needs] = append(ids[needs], w.Plan.ID)
	}
	elements := 0
	for _, needs := range kinds {
		for chunks := range slices.Chunk(slices.Collect(slices.Chunk(ids[needs], s.Chunk)), most) {
			arrays = append(arrays, array{needs: needs, chunks: chunks})
			elements = elements + len(chunks)
		}
	}
	// Slurm bounds each array alone, so they share the bound by size, after one each.
	for i, spare := 0, max(s.AtOnce-len(arrays), 0); s.AtOnce > 0 && i < len(arrays); i++ {
		share := spare * len(arrays[i].chunks) / elements
		arrays[i].atOnce, spare, elements = 1+share, spare-share, elements-len(arrays[i].chunks)
	}
	return arrays
}

func roundUp(d time.Duration) time.Duration {
	step := time.Hour
	if d > 12*time.Hour {
		step = 6 * time.Hour
	}
	return (d + step - 1).Truncate(step)
}

// Batch reads one that Submit made.
func (q Queue) Batch(name string) (*Batch, error) {
	batch, err := record.ReadJSON[Batch](q.path(filepath.Base(name) + ".json"))
	if batch == nil && err == nil {
		err = fmt.Errorf("%s is missing; the job folder must be on a file system that the nodes share", q.path(name+".json"))
	}
	return batch, err
}

// Queued returns the element that each trial is waiting for or running in.
func (q Queue) Queued(ctx context.Context) (map[string]slurm.Job, error) {
	queued := map[string]slurm.Job{}
	if !q.Used() {
		return queued, nil
	}
	elements, err := slurm.Queue(ctx, q.name())
	batches := map[string]*Batch{}
	for _, e := range elements {
		if batches[e.Comment] == nil {
			batches[e.Comment], _ = q.Batch(e.Comment)
		}
		if batch := batches[e.Comment]; batch != nil && e.Index < len(batch.Chunks) {
			for _, id := range batch.Chunks[e.Index] {
				queued[id] = e
			}
		}
	}
	return queued, err
}

// Await yields each piece of work once it has left the queue. Trouble is told when Slurm cannot be asked, which is then tried again.
func (q Queue) Await(ctx context.Context, work []Work, trouble func(error)) iter.Seq[Work] {
	return func(yield func(Work) bool) {
		for began := time.Now(); len(work) > 0; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(max(time.Since(began)/10, time.Second), time.Minute)): // the controller serves everyone
			}
			queued, err := q.Queued(ctx)
			if err != nil {
				trouble(err)
				continue
			}
			var rest []Work
			for _, w := range work {
				if _, ok := queued[w.Plan.ID]; ok {
					rest = append(rest, w)
				} else if !yield(w) {
					return
				}
			}
			work = rest
		}
	}
}

// LogTail returns the name and the end of the log of the latest element that was given a trial.
func (q Queue) LogTail(id string) (log, tail string) {
	entries, _ := os.ReadDir(q.path(""))
	logs := map[time.Time]string{}
	for _, e := range entries {
		name, isBatch := strings.CutSuffix(e.Name(), ".json")
		batch, _ := q.Batch(name)
		if info, err := e.Info(); isBatch && err == nil && batch != nil {
			if i := slices.IndexFunc(batch.Chunks, func(ids []string) bool { return slices.Contains(ids, id) }); i >= 0 {
				logs[info.ModTime()] = q.path(fmt.Sprintf("%s.%d.log", name, i))
			}
		}
	}
	if len(logs) == 0 {
		return "", ""
	}
	log = logs[slices.MaxFunc(slices.Collect(maps.Keys(logs)), time.Time.Compare)]
	f, err := os.Open(log)
	if err != nil {
		return log, "it wrote no log: it was cancelled, or the nodes cannot see the job folder"
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(f, max(size-400, 0), 400))
	return log, plaintext.Line(string(end), 400)
}

// Cancel takes all that the job has in the queue out of it.
func (q Queue) Cancel(ctx context.Context) error {
	if !q.Used() {
		return nil
	}
	return cmp.Or(slurm.CancelNamed(ctx, q.name()), slurm.CancelNamed(ctx, q.AllocationName()))
}

// SweepAllocations ends the allocations of processes that have died.
func (q Queue) SweepAllocations(ctx context.Context) error {
	allocations, err := slurm.Queue(ctx, q.AllocationName())
	// Listed second: whoever has an allocation by now had joined before.
	alive := append(q.Job.Holder.Others(), lease.Process{ID: q.Job.Holder.ID()})
	var orphans []string
	for _, a := range allocations {
		if !slices.ContainsFunc(alive, func(p lease.Process) bool { return p.ID == a.Comment }) {
			orphans = append(orphans, a.ID)
		}
	}
	if len(orphans) == 0 {
		return err
	}
	return slurm.Cancel(ctx, orphans...)
}

// Clear removes the copies of the program, unless a node may still need them.
func (q Queue) Clear(ctx context.Context) {
	if !q.Used() || len(q.Job.Holder.Others()) > 0 {
		return
	}
	if queued, err := q.Queued(ctx); err != nil || len(queued) > 0 {
		return
	}
	entries, _ := os.ReadDir(q.path(""))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "bin-") {
			_ = os.RemoveAll(q.path(e.Name()))
		}
	}
}

package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// ReferenceFailed is the kind of fault of a task whose reference solution gives nothing to compare with.
const ReferenceFailed = "reference_failed"

// Samples holds each claim's samples, one a repeat, by the claim's id.
type Samples map[string][]claim.Sample

// A Reference is what the reference solution gives on the task's own inputs, and on each probe by name.
type Reference struct {
	Own    Samples            `json:"own"`
	Probes map[string]Samples `json:"probes"`
}

// Failf returns the fault of a reference that failed.
func Failf(format string, args ...any) error {
	return &result.Error{
		Kind:    ReferenceFailed,
		Message: "the task's reference solution failed " + fmt.Sprintf(format, args...) + "; mend the task, then regrade",
	}
}

// CleanSamples returns the claims' samples, or nil if a run failed or left a measure out.
func CleanSamples(claims []result.GradedClaim, runs []result.Run) Samples {
	all := Samples{}
	for _, c := range claims {
		all[c.Claim.ID] = c.Samples
	}
	failed := func(run result.Run) bool { return run.Failure() != "" }
	if slices.ContainsFunc(runs, failed) || slices.ContainsFunc(claims, func(c result.GradedClaim) bool { return !measured(c) }) {
		return nil
	}
	return all
}

// MeasureReference replays the reference solution on every probe and measures the claims. If own is nil, it first does
// the same on the task's own inputs, for which replay is given the zero Probe.
func MeasureReference(ctx context.Context, t *task.Task, claims []claim.Claim, own Samples, measure Measure,
	replay func(ctx context.Context, p task.Probe, seed int) (result.Run, error)) (*Reference, error) {
	on := func(p task.Probe, where string) (Samples, error) {
		all := Samples{}
		for seed := 1; seed <= t.Replay.Repeats; seed++ {
			run, err := replay(ctx, p, seed)
			if err != nil {
				return nil, err
			}
			if failure := run.Failure(); failure != "" {
				return nil, Failf("on %s: %s", where, failure)
			}
			samples, err := measure(ctx, claims, run)
			if err != nil {
				return nil, err
			}
			for i, s := range samples {
				if s.Failure != "" {
					return nil, Failf("on %s: claim %s: %s", where, claims[i].ID, s.Failure)
				}
				all[claims[i].ID] = append(all[claims[i].ID], s)
			}
		}
		return all, nil
	}
	var err error
	if own == nil {
		own, err = on(task.Probe{}, "the task's own inputs")
		if err != nil {
			return nil, err
		}
	}
	reference := &Reference{Own: own, Probes: map[string]Samples{}}
	for _, p := range t.Probes {
		reference.Probes[p.Name], err = on(p, "the probe "+plaintext.Line(p.Name, 80))
		if err != nil {
			return nil, err
		}
	}
	return reference, nil
}

// Cached returns the reference that is cached in dir under key, and calls compute if there is none. The key must cover
// everything that the reference depends on. When several trials or processes ask at once, one computes it while the
// others wait. A failure is not cached.
func Cached(ctx context.Context, dir string, key []string, compute func() (*Reference, error)) (*Reference, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	base := filepath.Join(dir, shortHash(key...))
	// The lock has a file of its own, since SMB refuses access to a locked file through a second descriptor.
	lock, err := disk.WaitLock(ctx, base+".lock", disk.LockOptions{Flag: os.O_RDWR | os.O_CREATE | syscall.O_NOFOLLOW, Perm: 0o644})
	if err != nil && !errors.Is(err, disk.ErrNoLocks) { // Without locks, each trial computes its own.
		return nil, err
	}
	defer lock.Unlock()

	// A file that is missing or damaged is a cache miss.
	if cached, _ := record.ReadJSON[Reference](base + ".json"); cached != nil && len(cached.Own) > 0 {
		return cached, nil
	}
	reference, err := compute()
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(reference)
	if err != nil {
		return nil, err
	}
	return reference, disk.WriteFile(base+".json", bytes.NewReader(data), disk.WriteOptions{NoSync: true})
}

package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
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

// MeasureReference has replay run the reference on every probe and, unless own is known,
// on the task's own inputs, which are the zero Probe.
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
	}
	reference := &Reference{Own: own, Probes: map[string]Samples{}}
	for _, p := range t.Probes {
		if err == nil {
			reference.Probes[p.Name], err = on(p, "the probe "+plaintext.Line(p.Name, 80))
		}
	}
	return reference, err
}

// Cached returns the reference kept in dir under key, which must cover all that it depends on.
// Of all the trials that ask at once, in this process or others, one computes it. A failure is not kept.
func Cached(ctx context.Context, dir string, key []string, compute func() (*Reference, error)) (*Reference, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, fingerprint(key...)+".json"), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// On a file system without locks, each trial computes its own.
	for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	// A fork of this process may hold a copy of the file for a moment, so closing is not enough.
	defer func() { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	if kept := new(Reference); json.Unmarshal(data, kept) == nil && len(kept.Own) > 0 { // a torn file does not parse
		return kept, nil
	}
	reference, err := compute()
	if err == nil {
		data, err = json.Marshal(reference)
	}
	if err == nil {
		err = file.Truncate(0)
	}
	if err == nil {
		_, err = file.WriteAt(data, 0)
	}
	return reference, err
}

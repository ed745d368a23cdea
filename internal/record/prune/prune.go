// Package prune removes from a job's store the files that its grades do not rest on.
package prune

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/recordcheck"
	"github.com/reprise-eval/reprise/internal/record/result"
)

// Options say what to prune.
type Options struct {
	// Trials are those to prune. Any that are not scored are spared.
	Trials []record.Plan
	Parts  []record.Part
	// Keep selects files that stay.
	Keep evidence.Patterns
	// Before, if set, spares the trials that finished later.
	Before time.Time
	// Key signs again the trials that it had signed. Other signed trials are spared.
	Key    ed25519.PrivateKey
	DryRun bool
}

// A Report says what was removed, or would be.
type Report struct {
	DryRun bool     `json:"dry_run"`
	Pruned []string `json:"pruned"`
	Spared []Spared `json:"spared"`
	// Files counts distinct contents, and Bytes the room that they took on the disk.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Spared is a trial that was left whole.
type Spared struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// Unverified is the error for a job that does not verify. Pruning it could remove what shows why.
type Unverified struct{ *recordcheck.Report }

func (u Unverified) Error() string { return u.Job + " does not verify" }

// A step is one trial's new pruning.
type step struct {
	record.TrialFolder
	pruning *record.Pruning
	signed  bool
}

// Job prunes a job that the caller has locked. It records every pruning before it removes
// anything, so a job that is killed meanwhile still verifies, and can be pruned again.
func Job(ctx context.Context, j *record.Job, o Options) (*Report, error) {
	found, err := recordcheck.Path(ctx, j.Dir, recordcheck.Options{})
	if err != nil {
		return nil, err
	} else if !found.OK {
		return nil, Unverified{found}
	}
	p := &pruner{
		Options: o,
		report:  &Report{DryRun: o.DryRun, Pruned: []string{}, Spared: []Spared{}},
		chosen:  map[string]bool{},
		needed:  map[string]bool{},
		asked:   map[string]bool{},
	}
	for _, plan := range o.Trials {
		p.chosen[plan.ID] = true
	}
	for i, plan := range j.Plans {
		if err := cmp.Or(context.Cause(ctx), p.plan(j.Trial(plan), found.Trials[i])); err != nil {
			return nil, fmt.Errorf("%s: %w", plan.ID, err)
		}
	}
	if !o.DryRun {
		j.Store.Sweep()
		if err := p.record(ctx, j); err != nil {
			return nil, err
		}
	}
	return p.report, j.Store.Each(func(sum string) error {
		if asked, named := p.asked[sum]; p.needed[sum] || named && !asked {
			return nil
		}
		return cmp.Or(context.Cause(ctx), p.remove(j.Store.Path(sum)))
	})
}

type pruner struct {
	Options
	report *Report
	chosen map[string]bool
	steps  []step
	// needed holds the contents that some trial keeps. Trials share contents, so no one trial decides.
	needed map[string]bool
	// asked holds each content that some pruning releases. The value is true if this run's does. Otherwise the content
	// may have been restored from a backup, and is not removed again.
	asked map[string]bool
}

// need marks contents as needed, apart from those in except.
func (p *pruner) need(sums []string, except map[string]bool) {
	for _, sum := range sums {
		if !except[sum] {
			p.needed[sum] = true
		}
	}
}

// plan decides whether to prune a trial, and which contents it still needs.
func (p *pruner) plan(rec record.TrialFolder, checked recordcheck.CheckedTrial) error {
	blobs, err := rec.AllBlobs()
	if err != nil {
		return err
	}
	p.need(checked.Read, nil)
	if checked.Status != result.Scored {
		p.need(slices.Concat(blobs, rec.Unrecorded()), nil)
		p.spare(rec, "it is not finished")
		return nil
	}
	earlier, err := rec.Pruning()
	if err != nil {
		return err
	}
	var released map[string]bool
	if earlier != nil {
		if released, err = rec.Released(earlier, nil); err != nil {
			return err
		}
	}
	summary, err := rec.Summary()
	if err != nil {
		return err
	}
	asked := false
	signed := checked.SignedBy != nil
	switch {
	case !p.chosen[rec.ID]:
	case !p.Before.IsZero() && (summary.Finished == nil || summary.Finished.After(p.Before)):
		p.spare(rec, "it finished too recently")
	case signed && (p.Key == nil || !checked.SignedBy.Equal(p.Key.Public())):
		p.spare(rec, "pruning would void its signature; pass the signer's private key with --key")
	default:
		next, now, err := p.next(rec, checked, earlier)
		if err != nil {
			return err
		}
		if !checked.Sealed || !maps.Equal(now, released) {
			p.steps = append(p.steps, step{rec, next, signed})
			p.report.Pruned = append(p.report.Pruned, rec.ID)
		}
		asked = true
		released = now
	}
	for sum := range released {
		p.asked[sum] = p.asked[sum] || asked
	}
	p.need(blobs, released)
	return nil
}

// next returns a scored trial's new pruning, and the contents that it lets go.
func (p *pruner) next(
	rec record.TrialFolder, checked recordcheck.CheckedTrial, earlier *record.Pruning,
) (*record.Pruning, map[string]bool, error) {
	next := &record.Pruning{Time: time.Now().UTC(), Parts: slices.Clone(p.Parts)}
	if earlier != nil {
		next.Parts = append(next.Parts, earlier.Parts...)
	}
	slices.Sort(next.Parts)
	next.Parts = slices.Compact(next.Parts)
	released, err := rec.Released(next, func(part record.Part, e evidence.Entry) bool {
		_, read := slices.BinarySearch(checked.Read, e.SHA256)
		return read || (!slices.Contains(p.Parts, part) || p.Keep.Match(e.Path)) && rec.Job.Store.Holds(e.SHA256)
	})
	return next, released, err
}

// spare reports why a chosen trial is not pruned.
func (p *pruner) spare(rec record.TrialFolder, reason string) {
	if p.chosen[rec.ID] {
		p.report.Spared = append(p.report.Spared, Spared{rec.ID, reason})
	}
}

// record writes the new prunings, and signs again the trials that were signed.
func (p *pruner) record(ctx context.Context, j *record.Job) error {
	for _, s := range p.steps {
		if err := cmp.Or(context.Cause(ctx), s.AddPruning(s.pruning)); err != nil {
			return err
		}
		if s.signed {
			if err := recordcheck.Sign(context.WithoutCancel(ctx), p.Key, j, []record.Plan{s.Plan}); err != nil {
				return err
			}
		}
	}
	// A power cut must not keep the removals and lose the records of them.
	return evidence.SyncFolder(j.Path())
}

// remove deletes a content, unless this is a dry run, and counts it.
func (p *pruner) remove(name string) error {
	info, err := os.Lstat(name)
	if err == nil && !p.DryRun {
		err = os.Remove(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	p.report.Files++
	p.report.Bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
	return nil
}

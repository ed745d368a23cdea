package curate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/paper"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/record"
)

// Splits are an edition's, in the order in which they are filled.
var Splits = []string{"eval", "dev"}

// An Edition says what to freeze.
type Edition struct {
	Name, Version string
	Eval, Dev     int
	Seed          int64
	// Unreviewed lets pending papers in, marked as model-drafted.
	Unreviewed bool
}

// Frozen is what an edition holds.
type Frozen struct {
	Rows []Row
	// Papers counts those in the review file, and Pool those that could be selected.
	Papers, Pool int
	Warnings     []string
}

// Freeze selects from the reviewed papers, and writes the edition in a new folder.
func (w *Workspace) Freeze(ctx context.Context, dir string, e Edition) (Frozen, error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return Frozen{}, fmt.Errorf("%s is not empty, and an edition never changes; name a new folder", dir)
	}
	f, err := w.selection(ctx, e)
	if err != nil {
		return f, err
	}
	partial := filepath.Join(filepath.Dir(dir), "."+filepath.Base(dir)+".partial")
	defer os.RemoveAll(partial)
	if err := os.RemoveAll(partial); err != nil {
		return f, err
	}
	if err := w.copyPapers(ctx, &f, filepath.Join(partial, format.EditionPapers)); err != nil {
		return f, err
	}
	if err := f.write(partial, e); err != nil {
		return f, err
	}
	_ = os.Remove(dir) // if it is there, it is empty
	return f, os.Rename(partial, dir)
}

// selection chooses the rows of each split from the reviewed papers.
func (w *Workspace) selection(ctx context.Context, e Edition) (f Frozen, err error) {
	reviews, err := w.readReviews()
	if err != nil {
		return f, err
	}
	var pool []Row
	for _, r := range reviews {
		if r.entry == nil {
			continue
		}
		row, err := w.derive(ctx, r.id, r.entry)
		if err != nil {
			return f, fmt.Errorf("%s: %w", r.id, err)
		}
		if r.decision == pending {
			row.DraftedBy = cmp.Or(r.drafter, "a model")
		}
		if row.eligible() {
			pool = append(pool, row)
		} else if r.decision == accepted {
			f.warnf("%s is accepted, but cannot be selected: it is %s, in the band %s", r.id, row.Tier, row.Band)
		}
	}
	f.Papers = len(reviews)
	f.Pool = len(pool)
	if e.Eval > len(pool)-e.Dev {
		return f, fmt.Errorf(
			"only %d of the %d papers can be selected, and --eval %d with --dev %d needs more; lower them, or draft more papers",
			f.Pool, f.Papers, e.Eval, e.Dev)
	}
	var undecided []string
	for i, size := range []int{e.Eval, e.Dev} {
		var chosen []Row
		chosen, pool = selectRows(pool, size, e.Seed)
		tiers := map[string]int{}
		for _, row := range chosen {
			row.Split = Splits[i]
			f.Rows = append(f.Rows, row)
			tiers[row.Tier]++
			if row.DraftedBy != "" {
				undecided = append(undecided, row.ID)
			}
		}
		for t, share := range apportion(size, []int{1, 1, 1}) {
			if got := tiers[Tiers[t]]; got < share {
				f.warnf("%s has %d of its %d %s papers; other tiers make up the rest", Splits[i], got, share, Tiers[t])
			}
		}
	}
	if len(undecided) > 0 && !e.Unreviewed {
		return f, fmt.Errorf("the selection has papers that nobody has reviewed: %s\n"+
			"Set decision to \"accept\" or \"reject\" for each in %s, or pass --unreviewed",
			strings.Join(undecided, " "), w.path(ReviewFile))
	}
	return f, nil
}

func (f *Frozen) warnf(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// copyPapers copies the selected papers into dir. It checks each target against its paper again, since review may have changed it.
func (w *Workspace) copyPapers(ctx context.Context, f *Frozen, dir string) error {
	for _, row := range f.Rows {
		source, err := paper.Open(ctx, w.path(papersDir, row.ID))
		if err != nil {
			return fmt.Errorf("the paper %s: %w; put it back in that folder", row.ID, err)
		}
		if _, err := source.Support(row.Quote, row.Typed); err != nil {
			f.warnf("%s is frozen as reviewed, although %v", row.ID, err)
		}
		if err := source.Save(filepath.Join(dir, row.ID)); err != nil {
			return err
		}
	}
	return nil
}

// write writes the split files and suite.toml.
func (f *Frozen) write(dir string, e Edition) error {
	var files []string
	var splits, digests fields.Writer
	for _, split := range Splits {
		var lines bytes.Buffer
		var ids []string
		encoder := json.NewEncoder(&lines)
		encoder.SetEscapeHTML(false)
		for _, row := range slices.DeleteFunc(slices.Clone(f.Rows), func(r Row) bool { return r.Split != split }) {
			if err := encoder.Encode(row); err != nil {
				return err
			}
			ids = append(ids, row.ID)
		}
		if len(ids) == 0 {
			continue
		}
		name := fmt.Sprintf("%s_%d.jsonl", split, len(ids))
		if err := record.WriteFile(filepath.Join(dir, name), lines.Bytes()); err != nil {
			return err
		}
		// The digests come from the loader, which so proves that it can read the rows.
		tasks, err := reclaim.Load(filepath.Join(dir, name), reclaim.Options{Papers: filepath.Join(dir, format.EditionPapers)})
		if err != nil {
			return err
		}
		for _, t := range tasks {
			if len(t.Problems) > 0 {
				return errors.New(t.Name + ": " + strings.Join(t.Problems, "; "))
			}
			digests.Set(t.Name, t.Digest)
		}
		files = append(files, name)
		splits.Set(split, ids)
	}
	var head fields.Writer
	head.Commentf("Selected with the seed %d from a pool of %d, out of %d papers.", e.Seed, f.Pool, f.Papers)
	head.Set("name", e.Name)
	head.Set("version", e.Version)
	head.Set("rows", files)
	text := head.String() + "\n[splits]\n" + splits.String() + "\n[digests]\n" + digests.String()
	return record.WriteFile(filepath.Join(dir, format.EditionFile), []byte(text))
}

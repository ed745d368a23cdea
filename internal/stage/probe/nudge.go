package probe

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// nudge moves a text's numbers by 3% to 12%, each by its own amount and the same way every time.
// Integers stay integers; 0 and 1, which are often labels or switches, stay as they are.
// It returns nil if nothing moved.
func nudge(text []byte) []byte {
	n := 0
	nudged := rewrite(text, slices.Collect(literals(text)), func(l literal) string {
		_, turn := math.Modf(float64(n) * math.Phi)
		share := 0.03 + 0.09*turn
		n++
		switch {
		case l.value == 0 || l.whole && (l.value == 1 || l.value > 1e15 || l.value < 10 && turn > 0.5):
			return string(text[l.start:l.end])
		case l.whole && l.value < 10:
			return strconv.Itoa(int(l.value) + 1)
		case l.whole:
			return strconv.FormatFloat(math.Floor(l.value*(1-share)), 'f', 0, 64)
		}
		_, spelt := l.scaled(1 - share) // downwards, so that a probability stays at most 1
		return spelt
	})
	if bytes.Equal(nudged, text) {
		return nil
	}
	return nudged
}

// nudgedInputs is a folder to lay over the inputs, and its digest. Both are empty if no input has numbers to nudge.
type nudgedInputs struct{ dir, digest string }

// nudgeInputs writes nudged copies of the task's text inputs into the scratch folder.
func (l *Prober) nudgeInputs() (nudgedInputs, error) {
	dir := filepath.Join(l.Scratch, "nudged")
	left := int64(MaxSearchBytes)
	changed := false
	for _, share := range l.Task.Inputs {
		below, isInput := strings.CutPrefix(share.Target+"/", task.InputsDir+"/")
		if !isInput {
			continue
		}
		err := filepath.WalkDir(share.Source, func(file string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() || code.MatchString(d.Name()) || prose.MatchString(d.Name()) {
				return err
			}
			info, err := d.Info()
			if err != nil || info.Size() > min(left, MaxTextBytes) {
				return err
			}
			text, err := os.ReadFile(file)
			left -= info.Size()
			if err != nil || !isText(text) {
				return err
			}
			text = nudge(text)
			if text == nil {
				return nil
			}
			changed = true
			file = filepath.Join(dir, below, file[len(share.Source):])
			return errors.Join(os.MkdirAll(filepath.Dir(file), 0o755),
				os.WriteFile(file, text, 0o644), os.Chmod(file, info.Mode().Perm()|0o444))
		})
		if err != nil {
			return nudgedInputs{}, err
		}
	}
	if !changed {
		return nudgedInputs{}, nil
	}
	digest, err := folderDigest(dir)
	return nudgedInputs{dir, digest}, err
}

// nudgeTables nudges the data files inside the submission, except for the named one.
func (e *edit) nudgeTables(ctx context.Context, sources []*source, except string) error {
	for _, s := range sources {
		if !table.MatchString(s.Path) || s.Path == except {
			continue
		}
		if text := nudge(s.text); text != nil {
			if err := e.write(ctx, s, text); err != nil {
				return err
			}
		}
	}
	return nil
}

// perturb replays once with the inputs and the submitted tables nudged, if any claim is still met.
func (x *experimenter) perturb(ctx context.Context, f *Findings) error {
	var met []*result.GradedClaim
	for i := range f.Claims {
		if f.Claims[i].Outcome.Met {
			met = append(met, &f.Claims[i])
		}
	}
	if len(met) == 0 {
		return nil
	}
	req, ok, err := x.nudged(ctx, x.edit(raiseBy), "")
	if err != nil || !ok {
		f.Downgrades.Add(downgrade.New(downgrade.NotPerturbed, "The inputs were not perturbed: none is a text with numbers in it."))
		return err
	}
	_, readings, err := x.read(ctx, req, claimsOf(met))
	for i := range readings {
		met[i].Perturbed = &readings[i]
	}
	return err
}

// nudged returns the replay of an edit with all data nudged. ok is false if there is no data to nudge.
func (x *experimenter) nudged(ctx context.Context, e *edit, except string) (req Request, ok bool, err error) {
	inputs, err := x.inputs()
	if err != nil {
		return Request{}, false, err
	}
	if err := e.nudgeTables(ctx, x.sources, except); err != nil {
		return Request{}, false, err
	}
	ok = inputs.dir != "" || len(e.replaced) > 0
	submission, err := e.submission(ctx)
	return x.request(submission, inputs), ok, err
}

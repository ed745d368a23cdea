package taskcheck

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
)

// Limits on the text that is searched, in one file and in one of a task's folders. Copies are found by hash at any size.
const (
	MaxTextBytes   = 4 << 20
	MaxSearchBytes = 64 << 20
)

// A place is the part of a task that a file is in.
type place int

const (
	inStarter place = iota
	inInputs
	inPaper
	// inEnvironment is an image's build context, any of which may end up in the image.
	inEnvironment
	inPrivate
)

// A file is one of a task's files.
type file struct {
	place place
	// name is relative to the place, and shown to the task's folder.
	name, shown, host string
	size              int64
	// text is empty for a file that is not searched.
	text string
}

// An inspection holds a task, its files and its report during the checks that need no sandbox.
type inspection struct {
	*Report
	task *task.Task
	// released is what an agent is given.
	released, solution, tests []file
	// repositories are the folders among the released that hold git objects.
	repositories []file
	answers      []answer
	withheld     []withheld
	walked       []string
	unsearched   int
}

// Read makes the checks that need no sandbox.
func Read(ctx context.Context, t *task.Task) *Report {
	r := &inspection{Report: newReport(t), task: t}
	if len(t.Problems) > 0 {
		r.Skip("all else, until the task loads")
		return r.Report
	}
	r.checkBaselines()
	if !t.Protocol.ShipsFiles {
		r.Skip("the brief, leaks and the tier: this benchmark releases no files but a paper")
		return r.Report
	}
	if t.Brief == "" {
		r.Skip("the brief, leaks and the tier: there is no instruction.md, so no agent attempts this task")
		return r.Report
	}
	if err := r.checkFiles(ctx); err != nil {
		r.fail(err)
	}
	if r.unsearched > 0 {
		r.Skip("the text of files over 4 MiB, or beyond 64 MiB in one folder: they were only compared by hash")
	}
	return r.Report
}

// checkFiles makes the checks that search the task's files.
func (r *inspection) checkFiles(ctx context.Context) error {
	if err := r.listFiles(ctx); err != nil {
		return err
	}
	r.answers = hiddenAnswers(r.task)
	r.withheld = r.withheldCode()
	r.checkBrief()
	r.checkTier()
	return errors.Join(r.checkLeaks(ctx), r.checkHistory(ctx))
}

// listFiles reads the files that the agent is given, the solution and the tests.
func (r *inspection) listFiles(ctx context.Context) error {
	var errs []error
	add := func(to *[]file, p place, dir string) {
		if dir != "" {
			files, err := r.walk(ctx, p, dir)
			*to = append(*to, files...)
			errs = append(errs, err)
		}
	}
	t := r.task
	existing := func(name string) string {
		real, _ := filepath.EvalSymlinks(filepath.Join(t.Path, name))
		return real
	}
	if t.InPlace == nil {
		add(&r.released, inStarter, t.Starter)
		for _, share := range t.Inputs {
			add(&r.released, inInputs, share.Source)
		}
		for _, share := range t.Paper {
			add(&r.released, inPaper, share.Source)
		}
		if filepath.Base(t.Environment.Recipe) == "Dockerfile" {
			add(&r.released, inEnvironment, existing("environment"))
		}
	} else {
		add(&r.released, inEnvironment, existing("environment"))
		for _, step := range t.Steps {
			add(&r.released, inEnvironment, step.Startup.Files)
		}
	}
	add(&r.solution, inPrivate, t.Solution)
	add(&r.tests, inPrivate, existing("tests"))
	return errors.Join(errs...)
}

// walk lists and reads the files under root. Git repositories are noted, and not entered.
func (r *inspection) walk(ctx context.Context, p place, root string) (files []file, err error) {
	left := int64(MaxSearchBytes)
	base, _ := filepath.EvalSymlinks(r.task.Path)
	err = filepath.WalkDir(root, func(host string, d fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		f := file{
			place: p,
			host:  host,
			name:  strings.TrimPrefix(host, root+"/"),
			shown: plaintext.Line(strings.TrimPrefix(host, base+"/"), 200),
		}
		switch {
		case d.IsDir() && isRepository(host):
			if p != inPrivate {
				r.repositories = append(r.repositories, f)
			}
			return fs.SkipDir
		case d.IsDir() && (task.Clutter(host) || slices.Contains(r.walked, host)):
			return fs.SkipDir
		case !d.Type().IsRegular() || task.Clutter(host):
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		f.size = info.Size()
		if f.size <= min(left, MaxTextBytes) {
			data, err := os.ReadFile(host)
			if err != nil {
				return err
			}
			f.text = textOf(data)
			left -= f.size
		} else if p != inPrivate {
			r.unsearched++
		}
		files = append(files, f)
		return nil
	})
	r.walked = append(r.walked, root)
	return files, err
}

// textOf decodes a file, and returns nothing if it is binary.
func textOf(data []byte) string {
	data = plaintext.Decode(data)
	if slices.Contains(data[:min(len(data), 8192)], 0) {
		return ""
	}
	return string(data)
}

// in returns the released files in the given places.
func (r *inspection) in(places ...place) []file {
	return slices.DeleteFunc(slices.Clone(r.released), func(f file) bool { return !slices.Contains(places, f.place) })
}

func (f file) sameAs(other file) bool {
	if f.size != other.size || f.text != other.text {
		return false
	}
	if f.text != "" {
		return true
	}
	a, errA := evidence.HashFile(f.host)
	b, errB := evidence.HashFile(other.host)
	return errA == nil && errB == nil && a == b
}

var codeName = plaintext.Pattern(`(?i)\.(py|ipynb|sh|bash|awk|pl|r|jl|m|c|cc|cpp|cu|h|js|ts|go|rs|java|rb|f|f90|ctl|scm)$|^makefile$`)

func (f file) isCode() bool {
	return codeName().MatchString(path.Base(f.name)) || strings.HasPrefix(f.text, "#!")
}

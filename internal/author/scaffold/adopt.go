package scaffold

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/dependencies"
	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/author/workflow"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/software"
)

// Adopt makes a repository the task's solution.
func (f *Folder) Adopt(ctx context.Context, p *Plan, source *repository.Source) (_ *repository.Repository, err error) {
	p.repository, err = source.Copy(ctx, f.path("solution"))
	return p.repository, err
}

// Survey reads how a repository is run, and on what. command, if set, is the way to run it.
func Survey(r *repository.Repository, command string) (workflow.Workflow, dependencies.Needs) {
	if command != "" {
		return Equip(r, workflow.Given(r, command))
	}
	return Equip(r, workflow.Find(r))
}

// Equip finds a workflow's software, and fits the workflow to it.
func Equip(r *repository.Repository, w workflow.Workflow) (workflow.Workflow, dependencies.Needs) {
	needs := dependencies.Find(r, w)
	w.Prelude = append(w.Prelude, needs.Prelude...)
	if needs.List.IsEmpty() && needs.Dockerfile == "" {
		needs.UseOwnPython(&w)
	}
	return w, needs
}

// Guess adopts the repository that arg names, and guesses its software, command, outputs and claims without running it.
func (f *Folder) Guess(ctx context.Context, p *Plan, arg string) error {
	source, err := repository.Open(ctx, arg)
	if err != nil {
		return err
	}
	defer source.Close()
	r, err := f.Adopt(ctx, p, source)
	if err != nil {
		return err
	}
	p.addFinding("Solution", "a copy of the repository, less its history and what git ignores")
	warnOfFiles(r, p)

	w, needs := Survey(r, "")
	if needs.HasOnlyPython() { // A task that builds nothing runs anywhere.
		needs.UseOwnPython(&w)
	}
	switch {
	case len(w.Steps) == 0:
		p.warnf("nothing says how to run the repository; set command under [replay], or add solution/reproduce.sh")
	case w.Script() == "bash ./reproduce.sh":
		p.addFinding("Command", "%s", p.command())
	default:
		p.Command = w.Script()
		p.addFinding("Command", "%s (from %s)", w.Summary(), w.Origin)
	}
	guessOutputs(r, w, p)
	guessResults(r, w, p)
	p.addFinding("Software", "%s", needs.Describe())
	for _, deviation := range needs.Deviations {
		p.warnf("%s", deviation.Change)
	}
	if needs.OwnPackage {
		p.warnf("the software is built without the repository's own package; the command may need PYTHONPATH")
	}
	_, err = f.WriteSoftware(r, needs)
	return err
}

func warnOfFiles(r *repository.Repository, p *Plan) {
	if len(r.Credentials) > 0 {
		p.warnf("credential files were left out of solution/: %s; pass what the code needs with --pass-env",
			plaintext.Line(strings.Join(r.Credentials, ", "), 1000))
	}
	if len(r.HoldSecrets) > 0 {
		p.warnf("these files of solution/ hold secrets, which jobs mask but the task does not: %s; take them out before you share it",
			plaintext.Line(strings.Join(r.HoldSecrets, ", "), 1000))
	}
	if r.Has("solve.sh") {
		p.warnf("solution/solve.sh would be run in place of copying the solution; rename it")
	}
}

// WriteSoftware replaces environment/, and returns the recipe in it. That is "" if the machine's own software is to be used.
func (f *Folder) WriteSoftware(r *repository.Repository, needs dependencies.Needs) (recipe string, err error) {
	dir := f.path("environment")
	if err := evidence.RemoveAll(dir); err != nil {
		return "", err
	}
	switch {
	case needs.Dockerfile != "":
		recipe = filepath.Join(dir, "Dockerfile")
		err = record.WriteFile(recipe, []byte(r.Text(needs.Dockerfile)))
	case needs.List.IsEmpty():
		return "", nil
	default:
		recipe = filepath.Join(dir, software.File)
		err = errors.Join(needs.List.Check(), record.WriteFile(recipe, []byte(needs.List.String())))
	}
	for name, file := range needs.Beside {
		content, readErr := r.Bytes(file, repository.MaxBytes)
		err = errors.Join(err, readErr, record.WriteFile(filepath.Join(dir, name), content))
	}
	return recipe, err
}

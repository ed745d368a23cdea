package repair

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/dependencies"
	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/author/workflow"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/software"
)

// oneSession runs scripts of R in one session, as their author did, if one uses what another has set or loaded.
func (f Failure) oneSession() []Repair {
	steps := f.Setup.Workflow.Steps
	isOther := func(s workflow.Step) bool {
		return s.Dir != f.step().Dir || len(s.Programs) != 1 || s.Command != workflow.Start(f.Repository, s.Programs[0], s.Dir).Command ||
			repository.Extension(s.Programs[0]) != ".r"
	}
	if !undefined().MatchString(f.Error()) || isOther(f.step()) {
		return nil
	}
	from, to := f.Step, f.Step+1
	for from > 0 && !isOther(steps[from-1]) {
		from--
	}
	for to < len(steps) && !isOther(steps[to]) {
		to++
	}
	joined := workflow.Step{Dir: f.step().Dir, Basis: f.step().Basis}
	if definer := f.definer(lastGroup(undefined().FindAllStringSubmatch(f.Error(), -1))); repository.Extension(definer) == ".r" &&
		!slices.Contains(f.Setup.Workflow.Programs(), definer) {
		joined.Programs = []string{definer}
	}
	for _, s := range steps[from:to] {
		joined.Programs = append(joined.Programs, s.Programs...)
	}
	if len(joined.Programs) == 1 {
		return nil
	}
	var code []string
	for _, name := range joined.Programs {
		code = append(code, fmt.Sprintf("source(%q, print.eval = TRUE)", workflow.Relative(joined.Dir, name)))
	}
	joined.Command = "Rscript -e " + plaintext.ShellQuote(strings.Join(code, "; "))
	join := func(s *Setup) { s.Workflow.Steps = slices.Replace(s.Workflow.Steps, from, to, joined) }
	return []Repair{New(join, "Have each script load what it uses, or add one that sources them all.",
		"These were run in one session of R, since one uses what another sets: %s.", strings.Join(joined.Programs, ", ")).guessed()}
}

// loadedElsewhere attaches the packages that the repository's other code of R loads, as they were in its author's session.
func (f Failure) loadedElsewhere() []Repair {
	r := f.Repository
	own := dependencies.RPackages(r, f.reached())
	others := slices.DeleteFunc(dependencies.RPackages(r, r.Programs()), func(name string) bool { return slices.Contains(own, name) })
	if !strings.Contains(f.Error(), "could not find function") || len(others) == 0 {
		return nil
	}
	attach := func(s *Setup) {
		s.List.R = software.Add(s.List.R, others...)
		first("export R_DEFAULT_PACKAGES=datasets,utils,grDevices,graphics,stats,methods," + strings.Join(others, ","))(s)
	}
	return []Repair{New(attach, "Have each script load what it uses.", "R was started with the packages that other scripts load: %s.",
		strings.Join(others, ", ")).guessed()}
}

// missingStep first runs the programs that may write a file which the step cannot find.
func (f Failure) missingStep() []Repair {
	r, missing := f.Repository, f.MissingPath()
	if missing == "" {
		return nil
	}
	reached := r.Reached(f.Setup.Workflow.Programs()...)
	var repairs []Repair
	for _, writes := range []func(program, name string) bool{r.Writes, r.MayWrite} {
		steps := workflow.Further(r, f.Setup.Workflow, func(main string, code []string) bool {
			isWriter := func(program string) bool { return writes(program, missing) }
			return !slices.Contains(reached, main) && slices.ContainsFunc(code, isWriter)
		})
		if len(steps) > 0 {
			add := func(s *Setup) { s.AddSteps(r, f.Step, steps[0]) }
			const format = "%s was run too, since it writes %s."
			repairs = append(repairs, New(add, "Say that it must be run.", format, steps[0].Main(), missing).guessed())
		}
	}
	return repairs
}

// AddSteps inserts steps before the one at a place, and adds the software that they need.
func (s *Setup) AddSteps(r *repository.Repository, place int, steps ...workflow.Step) {
	if len(steps) == 0 {
		return
	}
	added := workflow.Workflow{Steps: slices.Clone(steps)}
	needs := dependencies.Find(r, added)
	if s.List.IsEmpty() && s.Dockerfile == "" && needs.HasOnlyPython() {
		needs.UseOwnPython(&added)
	}
	s.Workflow.Steps = slices.Insert(s.Workflow.Steps, place, added.Steps...)
	s.List.AddConda(needs.List.Conda...)
	s.List.Pip = software.Add(s.List.Pip, needs.List.Pip...)
	s.List.R = software.Add(s.List.R, needs.List.R...)
}

var noHistory = plaintext.Pattern(`(?i)not a git repository|InvalidGitRepository|No root directory found|Project root not found`)

// noGit gives a history to code that asks git for the repository's top or its commit. The copy has none.
func (f Failure) noGit() []Repair {
	if !noHistory().MatchString(f.Output) {
		return nil
	}
	const start = "git init -q && git -c user.name=reprise -c user.email= commit -q --allow-empty -m copy"
	return []Repair{New(func(s *Setup) {
		s.needProgram("git")
		first(start)(s)
	}, "", "An empty history stood in for git's, which the code asks for.")}
}

// needProgram lists a conda package, unless the setup runs on this machine's own software or on an image.
func (s *Setup) needProgram(spec string) {
	if !s.List.IsEmpty() && s.Dockerfile == "" {
		s.List.AddConda(spec)
	}
}

// LeaveOut returns the repair that does without a step, by its place.
func LeaveOut(place int, why string) Repair {
	return New(func(s *Setup) {
		s.LeftOut = append(s.LeftOut, Omission{Programs: s.Workflow.Steps[place].Programs, Why: why})
		s.Workflow.Steps = slices.Delete(s.Workflow.Steps, place, place+1)
	}, "Say how each program is run.", "Left out: %s", why)
}

// LetFail returns the repair that keeps a step although it fails, for the results that it or the others write all the same.
func (f Failure) LetFail() Repair {
	why := fmt.Sprintf("%s fails here: %s", f.step().Summary(), f.Error())
	return New(func(s *Setup) {
		s.Workflow.Steps[f.Step].MayFail = true
		s.Unfinished = append(s.Unfinished, why)
	}, "", "What was written was compared, although %s", why)
}

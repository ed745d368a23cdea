package scaffold

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// runners start a file, by its extension.
var runners = map[string]string{
	".sh": "bash", ".py": "python3", ".r": "Rscript", ".jl": "julia", ".m": "octave",
	".ipynb": "jupyter nbconvert --to notebook --execute --output-dir outputs",
}

var (
	reproducing = plaintext.Pattern(`(?i)reproduc|replicat|^run[-_]?all`)
	usage       = plaintext.Pattern(`(?i)usage|run|quick ?start|getting started|experiment|example|train|evaluat`)
	makeTarget  = plaintext.Pattern(`(?m)^(reproduce|replicate|results|experiments|figures) *:`)
	plainWord   = plaintext.Pattern(`^[\w./][\w./-]*$`)
)

// guessCommand takes the first hint that gives a command. The authors' stated way to reproduce comes before a conventional name.
func (r repository) guessCommand(p *Plan) {
	if r.has("reproduce.sh") {
		p.addFinding("Command", "bash reproduce.sh")
		return
	}
	for _, hint := range []func() (command, reason string){
		func() (string, string) { return r.fromReadme(reproducing()) },
		func() (string, string) { return r.fromName(reproducing().MatchString) },
		r.fromWorkflow,
		func() (string, string) { return r.fromReadme(usage()) },
		func() (string, string) { return r.fromName(func(s string) bool { return s == "run" || s == "main" }) },
		r.fromOnlyProgram,
	} {
		if command, reason := hint(); command != "" {
			p.Command = command
			p.addFinding("Command", "%s (%s)", command, reason)
			return
		}
	}
	p.warnf("nothing says how to run the repository; set command under [replay], or add solution/reproduce.sh")
}

// programs lists the files that can be started, the shallowest first.
func (r repository) programs() []string {
	names := slices.DeleteFunc(slices.Clone(r.files), func(name string) bool {
		base := path.Base(name)
		return runners[extension(name)] == "" || base == "setup.py" || base == "__init__.py" || strings.HasPrefix(name, ".") ||
			strings.HasPrefix(base, "test_") || strings.HasPrefix(name, "tests/") || strings.HasPrefix(name, "docs/")
	})
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	return names
}

// commandFor returns the command that runs a program.
func commandFor(name string) string { return runners[extension(name)] + " " + shellWord(name) }

// shellWord writes a relative path so that it is neither shell syntax nor an option.
func shellWord(name string) string {
	if plainWord().MatchString(name) {
		return name
	}
	return plaintext.ShellQuote("./" + name)
}

func (r repository) fromName(fits func(stem string) bool) (command, reason string) {
	for _, name := range r.programs() {
		if fits(strings.TrimSuffix(path.Base(name), path.Ext(name))) {
			return commandFor(name), "from the file's name"
		}
	}
	return "", ""
}

func (r repository) fromOnlyProgram() (command, reason string) {
	if names := r.programs(); len(names) == 1 || len(names) > 1 && !strings.Contains(names[0], "/") && strings.Contains(names[1], "/") {
		return commandFor(names[0]), "the only program at the top"
	}
	return "", ""
}

// fromWorkflow returns the command of a workflow tool. It forces every step, since shipped outputs would look up to date.
func (r repository) fromWorkflow() (command, reason string) {
	switch target := makeTarget().FindStringSubmatch(r.text("Makefile")); {
	case target != nil:
		return "make --always-make " + target[1], "from Makefile"
	case r.first("Snakefile", "workflow/Snakefile") != "":
		return "snakemake --cores all --forceall", "from Snakefile"
	case r.has("dvc.yaml"):
		return "dvc repro --force", "from dvc.yaml"
	}
	return "", ""
}

package scaffold

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// distributions maps well-known modules to their names on PyPI. No other name is guessed: it might be a stranger's package.
var distributions = map[string]string{
	"numpy":       "numpy",
	"scipy":       "scipy",
	"pandas":      "pandas",
	"matplotlib":  "matplotlib",
	"sklearn":     "scikit-learn",
	"skimage":     "scikit-image",
	"seaborn":     "seaborn",
	"statsmodels": "statsmodels",
	"sympy":       "sympy",
	"networkx":    "networkx",
	"numba":       "numba",
	"h5py":        "h5py",
	"tqdm":        "tqdm",
	"yaml":        "PyYAML",
	"PIL":         "pillow",
	"torch":       "torch",
	"torchvision": "torchvision",
	"jax":         "jax",
	"tensorflow":  "tensorflow",
}

var (
	imported = plaintext.Pattern(`(?m)^\s*"?(?:import|from) (\w+)`)
	included = plaintext.Pattern(`^(?:-r|--requirement)[ =]*(\S+)`)
	// localPackage matches a line that installs from the repository, which the build does not see.
	localPackage = plaintext.Pattern(`^\s*(?:- +)?(?:(?:-e|--editable)[ =]*)?(?:\.|file:)`)
	copies       = plaintext.Pattern(`(?im)^\s*(?:COPY|ADD)\s`)
	pipFile      = plaintext.Pattern(`(?m)^( *- +)-r +(?:file:)?(\S+) *$`)
)

// guessSoftware fills environment/ from the first description of the software that it can use.
func (r repository) guessSoftware(f *Folder, p *Plan) error {
	use := func(file, text, origin string) error {
		var kept strings.Builder
		for line := range strings.Lines(text) {
			if file != "Dockerfile" && localPackage().MatchString(line) {
				p.warnf("environment/%s leaves out %q, since the software is built without the repository; "+
					"the command may need PYTHONPATH", file, strings.TrimSpace(line))
			} else {
				kept.WriteString(line)
			}
		}
		p.addFinding("Software", "environment/%s (%s)", file, origin)
		return f.write("environment/"+file, kept.String())
	}
	if name := r.first("environment.yml", "environment.yaml", "conda.yml", "conda.yaml",
		"env.yml", "binder/environment.yml", ".binder/environment.yml"); name != "" {
		return use("environment.yml", r.condaList(name), "from "+name)
	}
	if name := r.first("requirements.txt", "binder/requirements.txt", ".binder/requirements.txt", "requirements/base.txt"); name != "" {
		return use("requirements.txt", lines(r.requirements(name, map[string]bool{})), "from "+name)
	}
	var project struct {
		Project struct{ Dependencies []string }
	}
	if toml.Unmarshal([]byte(r.text("pyproject.toml")), &project) == nil && len(project.Project.Dependencies) > 0 {
		return use("requirements.txt", lines(project.Project.Dependencies), "from pyproject.toml")
	}
	if name := r.first("Dockerfile", "docker/Dockerfile", "environment/Dockerfile"); name != "" {
		if !copies().MatchString(r.text(name)) {
			return use("Dockerfile", r.text(name), "from "+name)
		}
		p.warnf("%s copies files into its image, which could show an agent the solution; put a version that does not in environment/", name)
	}
	if names := r.importedPackages(p); len(names) > 0 {
		p.warnf("environment/requirements.txt has only the well-known packages that the code imports, with no versions; " +
			"complete and pin it")
		return use("requirements.txt", lines(names), "from the imports")
	}
	p.addFinding("Software", "this machine's, since the repository lists none that can be used")
	return nil
}

func lines(list []string) string { return strings.Join(list, "\n") + "\n" }

// requirements returns a pip list with those that it includes.
func (r repository) requirements(name string, seen map[string]bool) (list []string) {
	seen[name] = true
	for line := range strings.Lines(r.text(name)) {
		line = strings.TrimRight(line, " \t\n")
		if m := included().FindStringSubmatch(line); m == nil || !r.has(path.Join(path.Dir(name), m[1])) {
			list = append(list, line)
		} else if other := path.Join(path.Dir(name), m[1]); !seen[other] {
			list = append(list, r.requirements(other, seen)...)
		}
	}
	return list
}

// condaList returns a conda file with the pip lists that it includes.
func (r repository) condaList(name string) string {
	return pipFile().ReplaceAllStringFunc(r.text(name), func(line string) string {
		m := pipFile().FindStringSubmatch(line)
		var items []string
		for _, item := range r.requirements(path.Join(path.Dir(name), m[2]), map[string]bool{}) {
			if item != "" && !strings.HasPrefix(item, "#") {
				items = append(items, m[1]+item)
			}
		}
		return strings.Join(items, "\n")
	})
}

func (r repository) importedPackages(p *Plan) []string {
	found := map[string]bool{}
	for _, name := range r.withExtension(".py", ".ipynb") {
		for _, m := range imported().FindAllStringSubmatch(r.text(name), -1) {
			if distribution := distributions[m[1]]; distribution != "" {
				found[distribution] = true
			}
		}
	}
	if strings.HasPrefix(p.Command, runners[".ipynb"]) {
		found["nbconvert"], found["ipykernel"] = true, true
	}
	return slices.Sorted(maps.Keys(found))
}

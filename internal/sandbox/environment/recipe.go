package environment

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/conda"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/software"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// Where things are in a sandbox. Only the prefix is there after the build.
const (
	prefix     = "/opt/reprise/software/env"
	recipeDir  = "/opt/reprise/recipe"
	micromamba = "/opt/reprise/micromamba"
)

// ResolvedFile, in a built environment's cache entry, lists the versions that were installed.
const ResolvedFile = "resolved.txt"

// online is the gateway of a build, which gives it the user's mirrors and certificates.
var online = gateway.Config{Policy: network.Policy{Mode: network.Public}, Trace: trace.Discard}

// A recipe is a kind of file that lists packages.
type recipe struct {
	// install is a script that makes the prefix from the file $1. list then prints a package a line.
	install, list string
	// activate sets the variables that the prefix's programs need, in the shell that runs it.
	activate string
	// usesMicromamba is set if the scripts need that program.
	usesMicromamba bool
	// prepare, if set, does a part of the work before install.
	prepare func(ctx context.Context, b *building) error
}

var recipes = map[string]*recipe{
	"requirements.txt": {
		install: `python3 -m venv "$PREFIX" || { echo "python3 with its venv module is needed (on Debian, python3-venv)"; exit 1; }
			"$PREFIX/bin/python" -m pip install --no-cache-dir --progress-bar off -r "$1"`,
		list:     `"$PREFIX/bin/python" -V | tr 'P ' 'p=' | sed s/=/==/; "$PREFIX/bin/python" -m pip list --format freeze`,
		activate: `export VIRTUAL_ENV="$PREFIX" PATH="$PREFIX/bin:$PATH"`,
	},
	"environment.yml":  condaFile,
	"environment.yaml": condaFile,
	software.File:      datedList,
}

var condaFile = &recipe{
	install: micromamba + ` create --yes --no-rc --root-prefix /tmp/mamba --prefix "$PREFIX" --file "$1" \
		${CONDA_CHANNEL_ALIAS:+--channel-alias "$CONDA_CHANNEL_ALIAS"}`,
	list: `for record in "$PREFIX"/conda-meta/*.json; do basename "$record" .json; done
		if [ -x "$PREFIX/bin/pip" ]; then "$PREFIX/bin/pip" list --format freeze; fi`,
	// The root prefix is gone after the build, so its folder of programs leaves the PATH.
	activate: `script=$(MAMBA_ROOT_PREFIX=/tmp/mamba ` + micromamba + ` shell activate --shell bash "$PREFIX") || exit
		eval "$script"; PATH=${PATH//\/tmp\/mamba\/condabin:/}`,
	usesMicromamba: true,
}

// recipeOf returns what installs a task's packages, if anything. A container task gets its image as it is.
func recipeOf(env task.Environment) *recipe {
	if isContainer(env) {
		return nil
	}
	return recipes[filepath.Base(env.Recipe)]
}

// provide adds the packages that a file lists to an environment, building them unless the cache has them.
func (r *recipe) provide(ctx context.Context, base Ready, env task.Environment, searchPath string, w io.Writer) (Ready, error) {
	file := env.Recipe
	name := filepath.Base(file)
	base.Spec.Env = sandbox.MergeEnv(threadLimit(env.Resources.CPUs), base.Spec.Env, []string{"PATH=" + searchPath})
	files, err := recipeFiles(file)
	if err != nil {
		return Ready{}, err
	}
	digest, err := task.Digest(filepath.Dir(file), files)
	if err != nil {
		return Ready{}, err
	}
	key := []string{digest, r.install, r.activate, searchPath, runtime.GOARCH, fmt.Sprint(os.Getuid()), cmp.Or(base.Software, hostSystem())}
	if r.usesMicromamba && env.Resources.GPUs > 0 {
		override := cudaOverride(env)
		key = append(key, override)
		base.Spec.Env = append(base.Spec.Env, override)
	}
	dir, err := cache.EntryContext(ctx, "environments", cache.Key(key...), func(dir string) error {
		step := progress.Start(w, "building "+file)
		defer step.Stop()
		b := &building{base: base, services: env.Services, file: file, files: files, dir: dir, step: step}
		return errors.Join(r.build(ctx, b), cache.Describe(dir, file))
	})
	if err != nil {
		return Ready{}, fmt.Errorf("build %s: %w", file, err)
	}
	resolved, err := os.ReadFile(filepath.Join(dir, ResolvedFile))
	if err != nil {
		return Ready{}, err
	}
	activated, err := os.ReadFile(filepath.Join(dir, activatedFile))
	if err != nil {
		return Ready{}, err
	}
	base.Packages = dir
	base.Spec.Mounts = []sandbox.Mount{{Source: filepath.Join(dir, "software"), Target: filepath.Dir(prefix), ReadOnly: true}}
	base.Spec.Env = sandbox.MergeEnv(base.Spec.Env, variablesIn(string(activated)))
	if base.Software != "" {
		base.Software += " + "
	}
	base.Software += fmt.Sprintf("%s (%s)", name, strings.Join(strings.Fields(string(resolved)), " "))
	return base, nil
}

// hostSystem identifies the host's distribution and Python. Packages built on them are built again when it changes.
func hostSystem() string {
	release, _ := os.ReadFile("/etc/os-release")
	local, _ := filepath.EvalSymlinks("/usr/local/bin/python3")
	system, _ := filepath.EvalSymlinks("/usr/bin/python3")
	return fmt.Sprintf("%x %s %s", sha256.Sum256(release), local, system)
}

var word = regexp.MustCompile(`[\pL\pM\w./+-]+`)

// recipeFiles lists a recipe and the files and folders beside it that it names, such as
// another list or a local package. Nothing else is shown to the build, or counts towards its key.
func recipeFiles(file string) ([]string, error) {
	dir := filepath.Dir(file)
	names := []string{filepath.Base(file)}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	for i := 0; i < len(names); i++ {
		if ext := filepath.Ext(names[i]); ext != ".txt" && ext != ".in" && i > 0 {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, names[i]))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(plaintext.Decode(text))) {
			line, _, _ = strings.Cut(line, "#")
			for _, named := range word.FindAllString(line, -1) {
				name := filepath.Join(filepath.Dir(names[i]), named)
				// The build is online, so no link may show it anything else of the host's.
				if _, err := root.Stat(name); err == nil && name != "." && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
	}
	return names, nil
}

// A building is the work of filling one cache entry from a recipe.
type building struct {
	base     Ready
	services []network.Service
	// file is the recipe, and files are those that it names, itself included.
	file  string
	files []string
	// dir is the cache entry.
	dir  string
	step io.Writer

	// mounts and env are given to each sandbox of the build.
	mounts []sandbox.Mount
	env    []string
	// shared is set if the prefix's files are hard links into a store, which the recipe's own sandbox must not change.
	shared bool
	// blame, if set, turns a failure of the recipe's install script into an error that says more.
	blame func(done trace.Command) error
}

// start starts a sandbox that is online, with a host folder in the place of the prefix's parent.
func (b *building) start(ctx context.Context, parent sandbox.Mount) (*machine.Machine, error) {
	parent.Target = filepath.Dir(prefix)
	spec := b.base.Spec
	spec.Workdir = "/tmp"
	spec.Services = b.services
	spec.Env = slices.Concat(spec.Env, []string{"PREFIX=" + prefix, "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1"}, b.env)
	spec.Mounts = append(slices.Clone(b.mounts), parent)
	return machine.Start(ctx, b.base.Backend, machine.Spec{Spec: spec, Gateway: online, TakesAllRoom: true})
}

// buildOutputBytes is how much of a failed build's output its error quotes.
const buildOutputBytes = 6000

// build installs a recipe's packages, and writes the results to the cache entry.
func (r *recipe) build(ctx context.Context, b *building) error {
	parent := filepath.Join(b.dir, "software")
	if err := os.Mkdir(parent, 0o755); err != nil {
		return err
	}
	if r.usesMicromamba {
		program, err := conda.Micromamba(ctx)
		if err != nil {
			return &software.BuildError{Installer: software.Tools, Output: err.Error()}
		}
		b.mounts = append(b.mounts, sandbox.Mount{Source: program, Target: micromamba, ReadOnly: true})
	}
	for _, name := range b.files {
		source := filepath.Join(filepath.Dir(b.file), name)
		b.mounts = append(b.mounts, sandbox.Mount{Source: source, Target: recipeDir + "/" + name, ReadOnly: true})
	}
	if r.prepare != nil {
		if err := r.prepare(ctx, b); err != nil {
			return err
		}
	}
	m, err := b.start(ctx, sandbox.Mount{Source: parent, ReadOnly: b.shared})
	if err != nil {
		return err
	}
	defer func() { _ = m.Close() }()
	resolved := plaintext.NewExcerpt(1 << 20)
	variables := new(printedVariables)
	// Installers write beside the recipe, so they get a copy.
	install := sandbox.Command{
		Args:   []string{"bash", "-ec", "cp -r " + recipeDir + " recipe; cd recipe\n" + r.install, "bash", filepath.Base(b.file)},
		Stdout: b.step,
		Stderr: b.step,
	}
	list := sandbox.Command{Args: []string{"bash", "-ec", r.list}, Stdout: resolved}
	for _, cmd := range []sandbox.Command{install, list, r.activation(variables, b.step)} {
		switch done, err := m.Run(ctx, "", cmd, buildOutputBytes); {
		case err != nil:
			return err
		case done.ExitCode != 0 && b.blame != nil:
			return b.blame(done)
		case done.ExitCode != 0:
			return fmt.Errorf("it failed with exit code %d:\n%s", done.ExitCode, done.Output)
		}
	}
	activated, err := variables.changed()
	if err != nil {
		return err
	}
	return errors.Join(m.Halt(ctx), m.Close(),
		os.WriteFile(filepath.Join(b.dir, ResolvedFile), []byte(resolved.String()), 0o644),
		os.WriteFile(filepath.Join(b.dir, activatedFile), []byte(strings.Join(activated, "\x00")), 0o644))
}

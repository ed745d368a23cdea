package environment

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/apptainer"
	"github.com/reprise-eval/reprise/internal/sandbox/compose"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/task"
)

// Auto is the choice that leaves the backend to each task's needs.
const Auto = "auto"

// Choices lists the values of --sandbox.
var Choices = []string{Auto, native.Name, docker.Docker, docker.Podman, apptainer.Name, kube.Name}

// EngineNames lists the container engines, in the order in which they are tried.
var EngineNames = []string{docker.Docker, docker.Podman}

// A backend is a sandbox backend, with its way of getting a task's image.
type backend interface {
	name() string
	abilities() abilities
	// check says why the backend cannot run the environment on this machine. It fetches and builds nothing.
	check(ctx context.Context, l *Local, env task.Environment) error
	// provide readies the environment's image. It also returns the PATH that the image sets.
	provide(ctx context.Context, l *Local, env task.Environment) (ready Ready, searchPath string, err error)
}

// abilities are what tells backends apart when one is chosen.
type abilities struct {
	// automatic is set if Auto may choose the backend.
	automatic bool
	// engine is set if it is a container engine, which has Compose's sidecars and builds Dockerfiles.
	engine bool
	// sif is set if it runs Apptainer's image files.
	sif bool
	// hostSoftware is set if it can show this machine's own system folders.
	hostSoftware bool
}

// Settings choose and configure the sandbox backend.
type Settings struct {
	// Sandbox is one of Choices, or the name of a program's own backend.
	Sandbox string `json:"sandbox"`
	// Apptainer is the program to run, if it is not on the PATH.
	Apptainer string       `json:"apptainer,omitempty"`
	Kube      KubeSettings `json:"kube,omitzero"`
}

// CheckBackend refuses settings that make no sense, and makes paths absolute. own lists a program's own backends.
func (s *Settings) CheckBackend(own ...sandbox.Backend) error {
	choices := slices.Clone(Choices)
	for _, b := range own {
		choices = append(choices, b.Name())
	}
	if !slices.Contains(choices, s.Sandbox) {
		return fmt.Errorf("--sandbox %s is not a backend; %s", s.Sandbox, plaintext.Suggest(s.Sandbox, choices))
	}
	if program, err := filepath.Abs(s.Apptainer); err == nil && strings.ContainsRune(s.Apptainer, filepath.Separator) {
		s.Apptainer = program
	}
	return s.Kube.check()
}

// New returns a provider with every backend, and after them a program's own. It contacts nothing yet.
func New(s Settings, progress io.Writer, own ...sandbox.Backend) *Local {
	l := &Local{Choice: s.Sandbox, Progress: progress, builder: findBuilder()}
	l.backends = append(l.backends, nativeBackend{Backend: native.New(), works: nativeWorks})
	for _, name := range EngineNames {
		// The other backends may take their images from either engine.
		if s.Sandbox == name || !slices.Contains(EngineNames, s.Sandbox) {
			engine := docker.New(name, "", progress)
			l.engines = append(l.engines, engine)
			l.backends = append(l.backends, engineBackend{engine})
		}
	}
	l.backends = append(l.backends, apptainerBackend{apptainer.New(s.Apptainer)}, kubeBackend{s.Kube.Backend(progress)})
	for _, b := range own {
		l.backends = append(l.backends, ownBackend{b})
	}
	return l
}

// OnNode returns the named backend if it can run, on this machine, an environment that another machine made ready.
func (s Settings) OnNode(name string) (sandbox.Backend, error) {
	for _, b := range []sandbox.Backend{native.New(), apptainer.New(s.Apptainer)} {
		if b.Name() == name {
			return compose.Backend{Backend: b, Describe: describeUnpacked}, nil
		}
	}
	return nil, fmt.Errorf("--gpus-from slurm cannot use the %s sandbox, whose images stay on one machine; use native or apptainer", name)
}

// An ownBackend is one that a program supplied through the public package. It is given images by their names.
type ownBackend struct{ sandbox.Backend }

func (b ownBackend) name() string         { return b.Name() }
func (b ownBackend) abilities() abilities { return abilities{hostSoftware: true} }

func (b ownBackend) check(_ context.Context, _ *Local, env task.Environment) error {
	if need := containerNeed(env); need != "" {
		return fmt.Errorf("%s, which the %s sandbox cannot give; use --sandbox docker or podman", need, b.Name())
	}
	if isBuilt(env) {
		return fmt.Errorf("%s, which the %s sandbox cannot do; build it, and name the image", buildNeed(env), b.Name())
	}
	return nil
}

func (b ownBackend) provide(_ context.Context, _ *Local, env task.Environment) (Ready, string, error) {
	return Ready{Backend: b.Backend, Spec: sandbox.Spec{Image: env.Image}, Software: env.Image}, defaultPath, nil
}

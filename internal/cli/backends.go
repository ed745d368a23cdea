package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/apptainer"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/task"
)

var (
	engineNames  = []string{docker.Docker, docker.Podman}
	backendNames = []string{environment.Auto, native.Name, docker.Docker, docker.Podman, apptainer.Name, kube.Name}
)

// backendSettings choose and configure the sandbox backend.
type backendSettings struct {
	Sandbox   string       `json:"sandbox"`
	Apptainer string       `json:"apptainer,omitempty"`
	Kube      kubeSettings `json:"kube,omitzero"`
}

func (b *backendSettings) backendFlags(f *pflag.FlagSet) {
	f.StringVar(&b.Sandbox, "sandbox", b.Sandbox, "the `BACKEND`: "+strings.Join(backendNames, ", "))
	f.StringVar(&b.Apptainer, "apptainer", "", "apptainer: the `PROGRAM`, if it is not on the PATH")
	b.Kube.flags(f)
}

func (b *backendSettings) checkBackend() error {
	if !slices.Contains(backendNames, b.Sandbox) {
		return fmt.Errorf("--sandbox %s is not a backend; %s", b.Sandbox, plaintext.Suggest(b.Sandbox, backendNames))
	}
	if program, err := filepath.Abs(b.Apptainer); err == nil && strings.ContainsRune(b.Apptainer, filepath.Separator) {
		b.Apptainer = program
	}
	return b.Kube.check()
}

var nativeWorks = sync.OnceValue(func() error {
	_, _, err := trySandbox(context.Background(), native.New(), sandbox.Spec{}, "true")
	return err
})

// environments returns what gives tasks their software. It contacts nothing yet.
func (s *settings) environments(cmd *cobra.Command) environment.Provider {
	return s.local(cmd.ErrOrStderr())
}

func (s *settings) local(progress io.Writer) *environment.Local {
	local := &environment.Local{Choice: s.Sandbox, Native: native.New(), NativeWorks: nativeWorks, Progress: progress}
	if s.Image == "host" {
		return local
	}
	local.Apptainer = apptainer.New(s.Apptainer)
	local.Cluster = s.Kube.cluster(progress)
	for _, name := range engineNames {
		// The other backends may take their images from an engine.
		if s.Sandbox == name || !slices.Contains(engineNames, s.Sandbox) {
			local.Engines = append(local.Engines, docker.New(name, "", progress))
		}
	}
	return local
}

// backendNamed returns a backend that can run here what another node made ready.
func (s *settings) backendNamed(name string) (sandbox.Backend, error) {
	switch name {
	case native.Name:
		return native.New(), nil
	case apptainer.Name:
		return apptainer.New(s.Apptainer), nil
	}
	return nil, fmt.Errorf("--gpus-from slurm cannot use the %s sandbox, whose images stay on one machine; use native or apptainer", name)
}

// backend returns what runs a task that asks for no software of its own.
func (s *settings) backend() sandbox.Backend {
	return &plainBackend{local: s.local(io.Discard), image: s.Image}
}

type plainBackend struct {
	local *environment.Local
	image string
}

func (b *plainBackend) Name() string { return b.local.Choice }

func (b *plainBackend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	var env task.Environment
	if b.image != "host" {
		env.Image = b.image
	}
	ready, err := b.local.Provide(ctx, env)
	if err != nil {
		return nil, err
	}
	spec.Image = ready.Spec.Image
	spec.User = ready.Spec.User
	spec.Env = sandbox.MergeEnv(ready.Spec.Env, spec.Env)
	return ready.Backend.Start(ctx, spec)
}

// gpuPool returns where trials get their GPUs, given this machine's.
func (s *settings) gpuPool(own []gpu.GPU) gpu.Pool {
	if s.Sandbox == kube.Name {
		return gpu.KubePool{Name: s.Kube.GPU, Multipliers: s.GPUMultipliers}
	}
	return gpu.NewLocal(own)
}

// checkSandbox makes sure that a sandbox can be started at all, and that the tasks fit it.
func (s *settings) checkSandbox(ctx context.Context, tasks []*task.Task) error {
	if s.Sandbox == kube.Name && s.GPUsFrom == onSlurm {
		return errors.New("pods get their GPUs from their own cluster; drop --gpus-from slurm")
	}
	var problems []string
	for _, t := range tasks {
		longest := t.Budget.Seconds
		if t.Replay != nil {
			longest = max(longest, t.Replay.TimeoutSeconds, t.Replay.SetupTimeoutSeconds)
		}
		switch {
		case s.Sandbox != kube.Name:
		case len(t.Verifiers()) > 0:
			problems = append(problems, t.Name+": its verifier shares folders with this machine, which a pod cannot; use --sandbox docker")
		case longest >= s.Kube.deadline():
			problems = append(problems, fmt.Sprintf("%s: it may run for %g seconds, and a pod ends after %g; raise --kube-deadline",
				t.Name, longest, s.Kube.deadline()))
		}
	}
	if err := refusal(problems); err != nil {
		return err
	}
	return s.local(io.Discard).Check(ctx, task.Environment{})
}

// trySandbox runs a script in a new sandbox, and returns what it printed and the downgrades.
func trySandbox(ctx context.Context, backend sandbox.Backend, spec sandbox.Spec, script string) (string, []string, error) {
	box, err := backend.Start(ctx, spec)
	if err != nil {
		return "", nil, err
	}
	defer box.Close()
	output := plaintext.NewExcerpt(2000)
	cmd := sandbox.Shell(script)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Timeout = time.Minute
	exit, err := box.Exec(ctx, cmd)
	if err == nil && exit.Code != 0 {
		err = errors.New("bash does not run in the sandbox; install it: " + output.String())
	}
	return output.String(), box.Downgrades(), err
}

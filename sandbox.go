package reprise

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
)

// A Sandbox starts isolated machines, in which agents work and submissions are replayed. It is safe for concurrent use.
// Scores can be trusted only as far as it keeps to the comments here.
type Sandbox interface {
	// Name is how options and records call the sandbox.
	Name() string
	// Start returns a machine that has bash, holds no trace of any earlier machine, and whose only network device
	// is loopback. It must fail rather than give weaker isolation. Once it has returned, ctx no longer matters.
	Start(ctx context.Context, spec MachineSpec) (Machine, error)
}

// A MachineSpec describes a machine to start.
type MachineSpec struct {
	// Image names the container image that is its root. Empty means the host's system folders, or software like them.
	Image string
	// Mounts are applied in order.
	Mounts []Mount
	// Hide lists paths of the host that must stay invisible, even inside a folder that the machine shows.
	// A mount of something below a hidden path is still shown.
	Hide []string
	// Workdir is where commands start. It is made if it is missing.
	Workdir string
	// Env (NAME=value) is for every command. Nothing is inherited from the host.
	Env []string
	// Devices are the device files of the GPUs that it is to have.
	Devices []string
	// These bound the whole machine. Zero means no limit, or for shared memory the sandbox's default.
	CPUs           float64
	MemoryMB       int64
	SharedMemoryMB int64
}

// A Mount shows a folder or file of the host inside a machine. Each side must see what the other writes.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// A Machine is a running sandbox. It is safe for concurrent use.
type Machine interface {
	// Exec runs a command, and returns when it has exited and its output has been written. Processes that it left in
	// the background keep running. When ctx ends, the command and all its descendants are killed. A program that cannot
	// be started exits 126 or 127. An error means that the machine itself failed, and leaves the trial unscored.
	Exec(ctx context.Context, cmd Command) (Exit, error)
	// Listen opens a port on the machine's loopback, and returns its connections. The listener's address is the one
	// to dial from inside. This is how programs reach their model, and the hosts that their task allows.
	Listen(ctx context.Context) (net.Listener, error)
	// Halt kills every process, and returns once they are dead. The machine stays usable.
	Halt(ctx context.Context) error
	// Downgrades names, in a sentence each, the limits that could not be enforced as asked. They go on record.
	Downgrades() []string
	// Close kills everything, and removes all that Start made. It may be called twice.
	Close() error
}

// A Command is one program to run in a machine.
type Command struct {
	// Args[0] is looked up in the machine's PATH.
	Args []string
	// Dir defaults to the machine's Workdir.
	Dir string
	// Env (NAME=value) overrides the machine's.
	Env []string
	// Any of the streams may be nil. If Stdout and Stderr are the same writer, their order must be kept.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exit says how a command ended.
type Exit struct {
	// Code is 128 plus the signal's number for a command that was killed.
	Code int
	// OutOfMemory is set if the memory limit killed a process during the command.
	OutOfMemory bool
}

// NativeSandbox returns the built-in sandbox of Linux namespaces, for a [Sandbox] of your own to build on.
// It shows the host's system folders, and refuses an image.
func NativeSandbox() Sandbox { return nativeSandbox{native.New()} }

type nativeSandbox struct{ sandbox.Backend }

func (n nativeSandbox) Start(ctx context.Context, spec MachineSpec) (Machine, error) {
	if spec.Image != "" {
		return nil, fmt.Errorf("NativeSandbox cannot get the image %s; choose the sandbox by its name, native, to run images", spec.Image)
	}
	inner := sandbox.Spec{
		Hide:    spec.Hide,
		Workdir: spec.Workdir,
		Env:     spec.Env,
		Devices: sandbox.Devices{Nodes: spec.Devices},
		Limits:  sandbox.Limits{CPUs: spec.CPUs, MemoryMB: spec.MemoryMB, SharedMemoryMB: spec.SharedMemoryMB},
	}
	for _, m := range spec.Mounts {
		inner.Mounts = append(inner.Mounts, sandbox.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	box, err := n.Backend.Start(ctx, inner)
	if err != nil {
		return nil, err
	}
	return nativeMachine{box}, nil
}

type nativeMachine struct{ sandbox.Sandbox }

func (m nativeMachine) Exec(ctx context.Context, c Command) (Exit, error) {
	exit, err := m.Sandbox.Exec(ctx, sandbox.Command{
		Args:   c.Args,
		Dir:    c.Dir,
		Env:    c.Env,
		Stdin:  c.Stdin,
		Stdout: c.Stdout,
		Stderr: c.Stderr,
	})
	return Exit{Code: exit.Code, OutOfMemory: exit.OutOfMemory}, err
}

func (m nativeMachine) Downgrades() []string { return m.Sandbox.Downgrades().Texts() }

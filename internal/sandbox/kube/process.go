package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
	"github.com/reprise-eval/reprise/internal/sandbox/kube/api"
)

// A process starts as a shell that says when its container started, and only then is told what to run.
// So a start can be tried again, never lands in a container that has been replaced, and shows the cluster's log no variable.
const (
	greet          = `read -ra _first </proc/1/stat; echo "${_first[21]}"; IFS= read -r _line || exit; `
	pipeScript     = greet + `eval "$_line"`
	terminalScript = `_modes=$(stty -g); stty raw -echo; ` + greet + `stty "$_modes"; echo; eval "$_line"`
)

// anyRun is for a container that may have been restarted.
const anyRun = -1

var errReplaced = errors.New("its container ended")

// attach returns a guest.Container for one of the pod's containers. run is its restart count, or anyRun:
// no process is started in a container that has been restarted since.
func (s *box) attach(name string, link *guest.Link, run int) *guest.Container {
	var startTime atomic.Pointer[string]
	launch := func(r guest.Request) (guest.Process, error) {
		ctx, cancel := context.WithTimeout(context.Background(), link.Patience)
		defer link.Track(&canceller{cancel})()
		for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
			p, started, err := s.connect(ctx, name, r.Terminal)
			if err == nil {
				startTime.CompareAndSwap(nil, &started)
				if run != anyRun && *startTime.Load() != started {
					return nil, errors.Join(errReplaced, p.Close())
				}
				return p, p.become(ctx, r)
			}
			state, ended := s.readPod(ctx)
			status := state.container(name)
			if ended == nil && run != anyRun && (status.RestartCount != run || status.State.Running == nil) {
				ended = errReplaced
			}
			if ended != nil || !api.Transient(err) || !sleep(ctx, pause) {
				return nil, cmp.Or(ended, err)
			}
		}
	}
	return &guest.Container{Link: link, Launch: launch, Shell: guest.Bash}
}

// A canceller lets a guest.Link cancel a context.
type canceller struct{ cancel context.CancelFunc }

func (c *canceller) Close() error {
	c.cancel()
	return nil
}

// A process is a guest.Process in a pod.
type process struct {
	*api.Stream
	// early is what came with the shell's last line.
	early bytes.Buffer
}

// connect starts the shell that will become a process, and returns the container's start time as that reports it.
func (s *box) connect(ctx context.Context, container string, terminal bool) (p *process, started string, err error) {
	script := pipeScript
	if terminal {
		script = terminalScript
	}
	p = &process{}
	args := slices.Concat(guest.Bash, []string{"-c", script})
	if p.Stream, err = s.cluster.api.Exec(ctx, s.claim.ID, container, terminal, args); err != nil {
		return nil, "", err
	}
	started, err = p.line(ctx)
	return p, started, err
}

// line reads one line of the shell's output. If that fails, the process is closed.
func (p *process) line(ctx context.Context) (string, error) {
	defer context.AfterFunc(ctx, func() { _ = p.Close() })()
	stderr := plaintext.NewExcerpt(300)
	for !bytes.ContainsRune(p.early.Bytes(), '\n') {
		if p.early.Len() > 4096 || p.Next(&p.early, stderr) != nil {
			_ = p.Close()
			_, err := p.Code()
			return "", fmt.Errorf("%w %s", cmp.Or(err, errors.New("bash did not start")), stderr)
		}
	}
	line, err := p.early.ReadString('\n')
	return strings.TrimSpace(line), err
}

// become has the shell exec the requested program.
func (p *process) become(ctx context.Context, r guest.Request) error {
	line := r.Line()
	if !r.Stdin {
		line = "exec </dev/null; " + line
	}
	defer context.AfterFunc(ctx, func() { _ = p.Close() })()
	if _, err := io.WriteString(p, line+"\n"); err != nil {
		return errors.Join(err, p.Close())
	}
	if r.Terminal { // no input may be sent until the shell has restored the terminal's modes
		_, err := p.line(ctx)
		return err
	}
	return nil
}

func (p *process) Copy(stdout, stderr io.Writer) error {
	_, err := p.early.WriteTo(stdout)
	for err == nil {
		err = p.Next(stdout, stderr)
	}
	return err
}

func (p *process) Resize(size sandbox.WindowSize) { _ = p.Stream.Resize(size.Rows, size.Columns) }

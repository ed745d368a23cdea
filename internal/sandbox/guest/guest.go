// Package guest runs commands in a container that holds no program of ours,
// given only a way to start a process in it. Timeouts, halting and the ends of
// streams then work alike on every runtime.
package guest

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A Request is a process for a runtime to start, in the folder /.
type Request struct {
	Args []string
	// Env (NAME=value) is added to the container's own.
	Env  []string
	User string
	// Stdin says that the process will be given input.
	Stdin, Terminal bool
	// Command is set for a sandbox.Command, and not for a helper of ours.
	Command bool
}

// A Process is one that a runtime started. Write feeds its input, and Close lets go of its streams.
type Process interface {
	io.WriteCloser
	CloseInput() error
	// Copy delivers what the process prints until its streams end or are let go of.
	Copy(stdout, stderr io.Writer) error
	Resize(sandbox.WindowSize)
	// Code waits for the process, once Copy has returned. It is 0 if the runtime cannot tell.
	Code() (int, error)
}

// ErrRefused marks a process that the runtime would not start, although the container may be well.
var ErrRefused = errors.New("the process was not started")

// ErrNoRoom is for a process that could not be started because the commands have used up a limit.
var ErrNoRoom = errors.New("no more processes can be started")

// ErrGone is why nothing can be done in a container whose Link is cut.
var ErrGone = errors.New("it was closed, or stopped answering")

// Lost marks an error as the loss of the sandbox.
func Lost(err error) error {
	if err == nil || errors.Is(err, sandbox.ErrLost) {
		return err
	}
	return fmt.Errorf("%w: %w", sandbox.ErrLost, err)
}

// A Link is all the streams that the host has open to one sandbox.
type Link struct {
	// Patience is how long to wait for any answer from the sandbox, other than a command's end.
	Patience time.Duration

	gone chan struct{}
	mu   sync.Mutex
	open map[io.Closer]bool
}

// Patience is the usual value of Link.Patience.
const Patience = 2 * time.Minute

// NewLink returns a link with no streams yet.
func NewLink(patience time.Duration) *Link {
	return &Link{Patience: patience, gone: make(chan struct{}), open: map[io.Closer]bool{}}
}

// Gone is closed once the link is cut.
func (l *Link) Gone() <-chan struct{} { return l.gone }

// IsGone reports whether the link is cut.
func (l *Link) IsGone() bool {
	select {
	case <-l.gone:
		return true
	default:
		return false
	}
}

// Track closes c when the link is cut. The function that it returns closes c at once, and stops tracking it.
func (l *Link) Track(c io.Closer) (closeNow func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.IsGone() {
		_ = c.Close()
	} else {
		l.open[c] = true
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, c)
		_ = c.Close()
	}
}

// Close is Cut, so that one link can track another.
func (l *Link) Close() error {
	l.Cut()
	return nil
}

// Cut ends every stream, and with them every wait.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.IsGone() {
		close(l.gone)
	}
	for c := range l.open {
		_ = c.Close()
	}
	clear(l.open)
}

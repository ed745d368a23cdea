package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task"
)

// human is a person at a shell, for baselines.
type human struct{}

func (human) Traits() Traits                                          { return Traits{Name: "human", Outside: true, Interactive: true} }
func (human) Check(t *task.Task) error                                { return needsBrief(t) }
func (human) Files(context.Context, *task.Task) ([]task.Share, error) { return nil, nil }

func (human) Run(ctx context.Context, s *Session) (result.Ending, error) {
	fmt.Fprintf(os.Stderr, "\n%s\n\nThis brief is at %s. Type `exit` to hand in your work.\n\n", plaintext.Printable(s.Brief), BriefFile)
	ctx, done := context.WithCancel(ctx)
	defer done()
	// The shell writes to standard error, which leaves standard output to the results.
	cmd := sandbox.Command{Args: []string{"bash", "--norc"}, Stdin: keyboard(ctx), Stdout: os.Stderr, Stderr: os.Stderr}
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		before, err := term.MakeRaw(fd)
		if err != nil {
			return result.Ending{}, err
		}
		defer func() { _ = term.Restore(fd, before) }()
		cmd.Terminal = followWindow(ctx, fd)
		cmd.Env = []string{"TERM=" + os.Getenv("TERM")}
	} else {
		cmd.Args = append(cmd.Args, "--verbose") // with no terminal to echo them, this puts the commands in the trace
	}
	return runOutside(ctx, s, "bash", cmd)
}

// followWindow returns a terminal that has the size of the user's, and is resized with it until ctx ends.
func followWindow(ctx context.Context, fd int) *sandbox.Terminal {
	size := func() sandbox.WindowSize {
		columns, rows, _ := term.GetSize(fd)
		return sandbox.WindowSize{Rows: rows, Columns: columns}
	}
	changes := make(chan os.Signal, 1)
	resized := make(chan sandbox.WindowSize)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for ctx.Err() == nil {
			select {
			case <-changes:
				select {
				case resized <- size():
				case <-ctx.Done():
				}
			case <-ctx.Done():
			}
		}
	}()
	return &sandbox.Terminal{Size: size(), Resized: resized}
}

// keystrokes starts the only reader of standard input. A read cannot be cancelled, so with one reader for each trial,
// that of a finished trial would swallow keys meant for the next.
var keystrokes = sync.OnceValue(func() <-chan []byte {
	keys := make(chan []byte)
	go func() {
		defer close(keys)
		for {
			buffer := make([]byte, 4096)
			n, err := os.Stdin.Read(buffer)
			if n > 0 {
				keys <- buffer[:n]
			}
			if err != nil {
				return
			}
		}
	}()
	return keys
})

// keyboard reads standard input until ctx ends.
func keyboard(ctx context.Context) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { _ = w.Close() })
	go func() {
		defer w.Close()
		for {
			select {
			case keys, open := <-keystrokes():
				if _, err := w.Write(keys); !open || err != nil {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return r
}

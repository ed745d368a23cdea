package apptainer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
)

// A process is a guest.Process on named pipes or on a terminal. Any of its files may be nil.
type process struct{ stdin, stdout, stderr *os.File }

func (s *box) launch(r guest.Request) (guest.Process, error) {
	r = asUser(r)
	p := &process{}
	start := p.startOnPipes
	if r.Terminal {
		start = p.startOnTerminal
	}
	if err := start(s, r); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// startOnPipes starts a process on named pipes in the control folder, which are removed once both sides have them open.
func (p *process) startOnPipes(s *box, r guest.Request) error {
	dir, err := os.MkdirTemp(s.path("control"), "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // else it goes with the scratch folder
	pipe := func(name string, flag int) *os.File {
		err = errors.Join(err, unix.Mkfifo(filepath.Join(dir, name), 0o600))
		f, openErr := os.OpenFile(filepath.Join(dir, name), flag|unix.O_NONBLOCK, 0)
		err = errors.Join(err, openErr)
		return f
	}
	inside := controlDir + "/" + filepath.Base(dir)
	input := "/dev/null"
	line := r.Line()
	p.stdout = pipe("out", os.O_RDONLY)
	p.stderr = pipe("err", os.O_RDONLY)
	if r.Stdin {
		// For reading too, or neither side could open it first.
		p.stdin = pipe("in", os.O_RDWR)
		input = inside + "/in"
		if r.Command { // a named pipe whose writer has gone cannot be opened again as /dev/stdin
			line = "command -v cat >/dev/null && exec < <(exec cat 2>/dev/null); " + line
		}
	}
	if err != nil {
		return err
	}
	return s.first.spawn(line, fmt.Sprintf("<%s >%s/out 2>%[2]s/err", input, inside))
}

// startOnTerminal makes a terminal among the container's own, and a session that it controls.
func (p *process) startOnTerminal(s *box, r guest.Request) error {
	master, err := os.OpenFile(s.first.path("root/dev/pts/ptmx"), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	p.stdin = master
	p.stdout = master
	var number uint32
	unlock := func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	}
	if err := control(master, unlock); err != nil {
		return err
	}
	r.Args = append([]string{"setsid", "--ctty", "--wait"}, r.Args...)
	return s.first.spawn(r.Line(), fmt.Sprintf("<>/dev/pts/%d >&0 2>&0", number))
}

// control reaches a file's descriptor without making it block, as Fd would.
func control(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	failure := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(failure, err)
}

func (p *process) Write(data []byte) (int, error) { return p.stdin.Write(data) }

func (p *process) CloseInput() error { return p.stdin.Close() }

func (p *process) Close() error {
	for _, f := range []*os.File{p.stdin, p.stdout, p.stderr} {
		_ = f.Close() // it may be nil, or closed already
	}
	return nil
}

func (p *process) Copy(stdout, stderr io.Writer) error {
	if p.stderr == nil {
		_, err := io.Copy(stdout, p.stdout)
		return err
	}
	if stdout == stderr { // all that matters then comes on stdout
		stderr = io.Discard
	}
	copied := make(chan error)
	go func() {
		_, err := io.Copy(stderr, p.stderr)
		copied <- err
	}()
	_, err := io.Copy(stdout, p.stdout)
	return errors.Join(err, <-copied)
}

func (p *process) Resize(size sandbox.WindowSize) {
	_ = control(p.stdout, func(fd int) error { // a terminal that has gone has no size
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Rows), Col: uint16(size.Columns)})
	})
}

func (p *process) Code() (int, error) { return 0, nil }

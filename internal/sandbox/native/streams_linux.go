package native

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
)

const (
	chunkSize = 64 << 10
	// terminalBacklog bounds the bytes that a terminal holds beyond those that TIOCINQ counts.
	terminalBacklog = 1 << 20
	endOfFile       = "\x04"
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// streams joins a running command's pipes or terminal to the caller's reader and writers.
type streams struct {
	input    *os.File
	terminal bool
	outputs  []*os.File
	ended    chan struct{}
	// delivered gets one result from each output.
	delivered chan error
	inputErr  chan error
	// writing keeps the outputs apart, in case their writers are one underneath.
	writing sync.Mutex
}

// connect takes over the descriptors that [pid1.Command] describes.
func connect(cmd sandbox.Command, fds []int) *streams {
	s := &streams{
		input: pid1.Pollable(fds[0]), terminal: cmd.Terminal != nil,
		ended: make(chan struct{}), delivered: make(chan error, 2), inputErr: make(chan error, 1),
	}
	for _, fd := range fds[1:] {
		s.outputs = append(s.outputs, pid1.Pollable(fd))
	}
	if s.terminal {
		s.outputs = []*os.File{s.input}
		go s.resize(cmd.Terminal.Resized)
	}
	for i, output := range s.outputs {
		go s.drain(output, []io.Writer{cmd.Stdout, cmd.Stderr}[i])
	}
	go s.feed(cmd.Stdin)
	return s
}

// finish is called when the command has exited, and waits until what it wrote has been delivered.
func (s *streams) finish() (err error) {
	close(s.ended)
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Unix(0, 1))
	}
	for range s.outputs {
		err = errors.Join(err, <-s.delivered)
	}
	if !s.terminal {
		_ = s.input.Close()
	}
	select {
	case inputErr := <-s.inputErr:
		return errors.Join(err, inputErr)
	default:
		return err
	}
}

// feed copies stdin to the command. It may outlive the command, because a read of stdin cannot be interrupted.
func (s *streams) feed(stdin io.Reader) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	for stdin != nil {
		n, err := stdin.Read(chunk[:])
		if _, err := s.input.Write(chunk[:n]); err != nil {
			return // the command does not want the rest
		}
		if err != nil {
			if err != io.EOF && !s.terminal {
				s.inputErr <- fmt.Errorf("read the command's input: %w", err)
			}
			break
		}
	}
	if s.terminal {
		_, _ = s.input.WriteString(endOfFile)
	} else {
		_ = s.input.Close()
	}
}

// drain delivers one output until the command has exited. It then goes on
// reading, so that background processes neither block nor die of SIGPIPE.
func (s *streams) drain(output *os.File, to io.Writer) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	var failure error
	deliver := func(n int) {
		if n > 0 && to != nil && failure == nil {
			s.writing.Lock()
			defer s.writing.Unlock()
			if _, err := to.Write(chunk[:n]); err != nil {
				failure = fmt.Errorf("keep the command's output: %w", err)
			}
		}
	}
	for {
		n, err := output.Read(chunk[:])
		deliver(n)
		if err != nil {
			break
		}
	}

	// Take what was waiting when the command exited, and not what may keep coming.
	<-s.ended
	control(output, func(fd int) {
		waiting, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		left := int(waiting)
		if s.terminal {
			left += terminalBacklog
		}
		for left > 0 {
			n, _ := unix.Read(fd, chunk[:min(left, chunkSize)])
			if n <= 0 {
				return
			}
			deliver(n)
			left -= n
		}
	})
	s.delivered <- failure

	for {
		_, err := output.Read(chunk[:])
		if errors.Is(err, os.ErrDeadlineExceeded) { // finish set it, to interrupt the first loop
			err = output.SetReadDeadline(time.Time{})
		}
		if err != nil {
			_ = output.Close()
			return
		}
	}
}

func (s *streams) resize(sizes <-chan sandbox.WindowSize) {
	for {
		select {
		case size, open := <-sizes:
			if !open {
				return
			}
			control(s.input, func(fd int) {
				_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Rows), Col: uint16(size.Columns)})
			})
		case <-s.ended:
			return
		}
	}
}

// control calls f with the file's descriptor, unless the file is closed.
func control(file *os.File, f func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

package pid1

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// pipeSize is larger than the default so that a flood of output needs fewer wake-ups.
const pipeSize = 256 << 10

// execute runs one command and sends both of its replies.
func execute(command Command, conn *Conn, processes *processTable) error {
	ends, err := openStreams(command)
	if err != nil {
		return fmt.Errorf("open the command's streams: %w", err)
	}
	err = conn.Send(Reply{}, ends.host...)
	CloseAll(ends.host...)
	var child *process
	w := &watcher{conn: conn, watched: processes.watched, reported: map[Sighting]bool{}}
	if err == nil {
		child, err = processes.start(command, ends.stdio(), w)
	}
	CloseAll(ends.child...)

	var reply Reply
	if err == nil {
		reply, err = await(child, command.Timeout, conn)
	}
	if refusal, ok := errors.AsType[*startError](err); ok {
		reply = Reply{Code: refusal.code, StartError: refusal.Error()}
		err = nil
	}
	seen, watchErr := w.end()
	if err := errors.Join(err, watchErr); err != nil {
		return err
	}
	reply.Seen = seen
	return conn.Send(reply)
}

// await waits for a command to exit. It kills the command and its descendants at the timeout, or when the host hangs up.
func await(child *process, timeout time.Duration, conn *Conn) (Reply, error) {
	defer child.release()
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	cancelled := make(chan struct{})
	go func() {
		_, _ = conn.Receive(new(bool)) // the host sends nothing more: this waits for it to hang up
		close(cancelled)
	}()

	var reply Reply
	var err error
	select {
	case <-child.exited:
	case <-expired:
		reply.TimedOut = true
		err = child.killTree()
	case <-cancelled:
		err = child.killTree()
	}
	if err != nil {
		return reply, fmt.Errorf("kill the command: %w", err)
	}
	<-child.exited
	reply.Code = child.status.ExitStatus()
	if child.status.Signaled() {
		reply.Code = 128 + int(child.status.Signal())
	}
	return reply, child.launch.failure()
}

// streams holds both ends of a command's pipes or terminal. They are made here
// and not by the host so that they belong to the command, which can then reopen
// them as /dev/stdout.
type streams struct{ host, child []int }

// stdio uses the last stream for all those that have none of their own.
func (s streams) stdio() (fds [3]int) {
	for i := range fds {
		fds[i] = s.child[min(i, len(s.child)-1)]
	}
	return fds
}

func openStreams(command Command) (s streams, err error) {
	defer func() {
		if err != nil {
			CloseAll(slices.Concat(s.host, s.child)...)
		}
	}()
	if command.Terminal {
		return openTerminal(command.Rows, command.Columns)
	}
	count := 3
	if command.Merged {
		count = 2
	}
	for i := range count {
		var pipe [2]int
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			return s, err
		}
		if i == 0 { // the input, which the host writes
			slices.Reverse(pipe[:])
		}
		s.host = append(s.host, pipe[0])
		s.child = append(s.child, pipe[1])
	}
	_, _ = unix.FcntlInt(uintptr(s.host[1]), unix.F_SETPIPE_SZ, pipeSize) // refused beyond the user's quota
	return s, nil
}

func openTerminal(rows, columns uint16) (s streams, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/pts/ptmx", flags, 0)
	if err != nil {
		return s, err
	}
	s.host = []int{master}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return s, err
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return s, err
	}
	terminal, err := unix.Open("/dev/pts/"+strconv.Itoa(int(number)), flags, 0)
	if err != nil {
		return s, err
	}
	s.child = []int{terminal}
	return s, unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
}

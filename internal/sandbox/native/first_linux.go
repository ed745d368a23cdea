package native

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// timeToDie is how long killed processes may take to end. Freeing a large machine's memory takes minutes.
const timeToDie = 5 * time.Minute

// A firstProcess is the host's handle on the process that is PID 1 of a sandbox.
type firstProcess struct {
	cmd     *exec.Cmd
	control *pid1.Conn
	// dead is closed once it has been reaped, by when the kernel has ended every other process.
	dead      chan struct{}
	stderr    bytes.Buffer
	abandoned atomic.Bool
}

// startFirstProcess runs this program again in new namespaces. It then waits for its pid1.Config.
// ids, if not nil, replaces the identity's own map.
func startFirstProcess(who identity, ids *users.Map, scratch string) (*firstProcess, error) {
	program, err := ownProgram(who, scratch)
	if err != nil {
		return nil, fmt.Errorf("find reprise's own program: %w", err)
	}
	control, fd, err := pid1.Pair()
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(fd), "control")
	defer func() { _ = theirs.Close() }()

	p := &firstProcess{control: control, dead: make(chan struct{})}
	p.cmd = &exec.Cmd{
		Path: program, Args: []string{pid1.Name}, Env: []string{"GOMAXPROCS=1"},
		Stderr: &p.stderr, ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid: true,
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
				unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		},
	}
	if ids == nil {
		who.apply(p.cmd.SysProcAttr)
	} else {
		users.KeepCapabilities(p.cmd.SysProcAttr)
	}
	if err := p.cmd.Start(); err != nil {
		control.Close()
		return nil, explainStart(err, who)
	}
	go func() {
		_ = p.cmd.Wait() // lost reads the outcome from ProcessState
		close(p.dead)
	}()
	if ids == nil {
		return p, nil
	}
	if err := ids.Give(p.pid()); err != nil {
		control.Close()
		if who == asSpareIDs {
			err = errNoIDMapping
		}
		return nil, errors.Join(err, p.end())
	}
	return p, nil
}

// explainStart adds the fix to an error of creating the namespaces. It returns errNoIDMapping if another identity may work.
func explainStart(err error, who identity) error {
	cause, _ := errors.AsType[syscall.Errno](err)
	switch {
	case who == asNobody && (cause == unix.EPERM || cause == unix.EACCES):
		return errNoIDMapping
	case cause == unix.EPERM, cause == unix.EACCES, cause == unix.ENOSPC, cause == unix.EINVAL:
		return diagnose(os.DirFS("/"), fmt.Errorf("make namespaces: %w", cause))
	}
	return err
}

// ownProgram returns a path to the running program. It cannot be /proc/self/exe,
// which leads to a mount outside the sandbox's namespace where the first process
// could not put it out of the reach of commands. If the program has been
// replaced or removed since it started, or who cannot reach it, it is copied to the scratch folder.
func ownProgram(who identity, scratch string) (string, error) {
	const self = "/proc/self/exe"
	running, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, running) && who.reaches(path) {
			return path, nil
		}
	}
	from, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer func() { _ = from.Close() }()
	// A fork made while the copy is open for writing would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	to, err := os.OpenFile(filepath.Join(scratch, "reprise"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(to, from)
	return to.Name(), errors.Join(err, to.Close())
}

func (p *firstProcess) pid() int { return p.cmd.Process.Pid }

// kill ends the sandbox, and does nothing if it has ended.
func (p *firstProcess) kill() { _ = p.cmd.Process.Kill() }

// giveUp ends a sandbox that has not answered in time.
func (p *firstProcess) giveUp() {
	p.abandoned.Store(true)
	p.kill()
}

// end kills the sandbox and waits for its processes, which a hung disk or driver can keep alive.
func (p *firstProcess) end() error {
	p.kill()
	select {
	case <-p.dead:
		return nil
	case <-time.After(timeToDie):
		return fmt.Errorf("%w: its processes (under process %d) are stuck in the kernel and cannot be killed", sandbox.ErrLost, p.pid())
	}
}

// lost ends a sandbox whose connection has failed, and says what became of it.
func (p *firstProcess) lost(cause error) error {
	if err := p.end(); err != nil {
		return err
	}
	if p.abandoned.Load() {
		return fmt.Errorf("%w: it stopped answering", sandbox.ErrLost)
	}
	message, _, _ := strings.Cut(p.stderr.String(), "\n")
	if message == "" {
		message = cause.Error()
	}
	return fmt.Errorf("%w: its first process ended (%v): %s", sandbox.ErrLost, p.cmd.ProcessState, message)
}

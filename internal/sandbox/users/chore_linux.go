package users

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/native/scratch"
)

// choreName is the argv[0] that makes the binary do the chore on its standard input.
const choreName = "reprise-chore"

// A chore is work on the host's files that takes the rights of root over the ids of the Own map.
type chore struct {
	// Owners are given to the files in Dir.
	Dir    string
	Owners []Owner
	// HandBack lists files and folders in which everything is to become the caller's.
	HandBack []string
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != choreName {
		return
	}
	var c chore
	err := gob.NewDecoder(os.Stdin).Decode(&c)
	if err == nil {
		err = c.do()
	}
	if err != nil {
		_, _ = fmt.Fprint(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (c chore) do() (err error) {
	for _, owner := range c.Owners {
		if err := pid1.Owner(owner).SetIn(c.Dir); err != nil {
			return err
		}
	}
	for _, path := range c.HandBack {
		fd, openErr := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if openErr == nil {
			err = errors.Join(err, pid1.HandBack(fd))
			pid1.CloseAll(fd)
		} else if !errors.Is(openErr, fs.ErrNotExist) {
			err = errors.Join(err, &fs.PathError{Op: "open", Path: path, Err: openErr})
		}
	}
	return err
}

// run does the chore in a copy of this program that is root of a user namespace.
func (c chore) run() error {
	ids, err := Own()
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{choreName}, Env: []string{}, Stderr: &stderr,
		// Its own session spares it the interrupt that may be the reason for cleaning up.
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, Setsid: true},
	}
	KeepCapabilities(cmd.SysProcAttr)
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("make a user namespace: %w", err)
	}
	mapErr := ids.Give(cmd.Process.Pid)
	if mapErr == nil {
		_ = gob.NewEncoder(input).Encode(c) // if that fails the process has gone, and says why
	}
	_ = input.Close()
	err = cmd.Wait()
	if mapErr == nil && err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return mapErr
}

// Check says why this user cannot have a sandbox with several users, and how to mend that.
var Check = sync.OnceValue(chore{}.run)

// HandBack makes the caller the owner of all that a sandbox's other users left in some folders, which nothing is writing to.
// Root has no need of that.
func HandBack(paths ...string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	if err := (chore{HandBack: paths}).run(); err != nil {
		return fmt.Errorf("take back the files of the sandbox's users: %w", err)
	}
	return nil
}

// RemoveTree is scratch.RemoveTree for a folder that may hold the files of a sandbox's other users.
func RemoveTree(path string) error {
	if err := scratch.RemoveTree(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := HandBack(path); err != nil {
		return err
	}
	return scratch.RemoveTree(path)
}

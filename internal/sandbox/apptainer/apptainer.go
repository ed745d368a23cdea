// Package apptainer runs sandboxes with Apptainer, as an ordinary user and with no daemon.
//
// A sandbox is one `apptainer exec`, whose first process is a shell that starts
// the others. Unlike an instance, it ends when reprise does.
package apptainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
)

// Name is the backend's value of --sandbox.
const Name = "apptainer"

// A Backend is a sandbox.Backend whose images are folders that hold a root file system.
type Backend struct {
	program string
	// patience is how long a sandbox may take over anything but a command.
	patience time.Duration
	sweep    sync.Once
}

// New returns the backend that runs program, or if that is empty the apptainer on the PATH. It runs nothing yet.
func New(program string) *Backend {
	return &Backend{program: cmp.Or(program, Name), patience: guest.Patience}
}

// Name implements sandbox.Backend.
func (b *Backend) Name() string { return Name }

// command returns a run of the program that gets none of the host's keys, and
// none of the APPTAINER_ variables, with which a site or a user adds mounts.
func (b *Backend) command(ctx context.Context, temp string, args ...string) (*exec.Cmd, error) {
	program, err := exec.LookPath(b.program)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("there is no program %s; try `module load apptainer`, or name it with --apptainer", b.program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	// Its helpers, such as unsquashfs, may lie beside it.
	cmd.Env = []string{
		"PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"), "HOME=" + temp, "TMPDIR=" + temp,
		"APPTAINER_CONFIGDIR=" + temp,
	}
	if libraries := os.Getenv("LD_LIBRARY_PATH"); libraries != "" {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+libraries)
	}
	return cmd, nil
}

// run runs the program to its end, and returns what it printed.
func (b *Backend) run(ctx context.Context, temp string, args ...string) (string, error) {
	cmd, err := b.command(ctx, temp, args...)
	if err != nil {
		return "", err
	}
	output := plaintext.NewExcerpt(2000)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return "", cmp.Or(ctx.Err(), fmt.Errorf("%s %s: %w\n%s", b.program, args[0], err, explain(strings.TrimSpace(output.String()))))
	}
	return strings.TrimSpace(output.String()), nil
}

// Unpack turns a SIF file into the new folder root. Mounting one instead would need FUSE
// or a set-user-ID install, and the files would not be the user's to change.
func (b *Backend) Unpack(ctx context.Context, file, root string) error {
	temp, err := os.MkdirTemp(filepath.Dir(root), "temp")
	if err != nil {
		return err
	}
	_, err = b.run(ctx, temp, "build", "--sandbox", "--fix-perms", root, file)
	return errors.Join(err, os.RemoveAll(temp))
}

// knownFixes pairs phrases of Apptainer's errors with their fixes. The first that matches applies.
var knownFixes = []struct{ phrase, fix string }{
	{"sandbox as overlay", "This set-user-ID install needs fuse-overlayfs and /dev/fuse for an overlay; ask the administrators for them."},
	{"user namespace", "Apptainer needs either unprivileged user namespaces or its set-user-ID package (apptainer-suid); " +
		"ask the administrators for one."},
	{"overlay", "The overlay is kept in TMPDIR; set that to a folder on a local disk, since NFS and Lustre cannot hold one."},
}

// explain adds the fix to an error message of Apptainer's, if one is known.
func explain(message string) string {
	for _, known := range knownFixes {
		if strings.Contains(message, known.phrase) {
			return message + "\n" + known.fix
		}
	}
	return message
}

package slurm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// An Allocation is resources held for steps to run on.
type Allocation struct {
	ID string
	// Release gives them back, and returns once Slurm knows. It may be called twice.
	Release func()
}

// granted starts the line that the program under salloc prints once the allocation is made.
const granted = "reprise-granted "

// Allocate waits its turn for resources. They are held by a program that reads from this
// process, so they go back when it dies, and at their time limit if its whole machine does.
func (s Settings) Allocate(ctx context.Context, name, comment string, n Needs) (*Allocation, error) {
	holder := []string{"sh", "-c", `echo "` + granted + `$SLURM_JOB_ID"; exec cat`}
	args := slices.Concat([]string{"salloc", "--quiet"}, s.args(ctx, "salloc", name, comment, n), holder)
	cmd := command(context.Background(), args...)
	stderr := plaintext.NewExcerpt(2000)
	cmd.Stderr = stderr
	hold, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, failure("salloc", err, "")
	}
	withdraw := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	end := sync.OnceValue(func() error {
		_ = hold.Close()
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		return cmd.Wait()
	})
	id := grantedID(out)
	if withdraw() && id != "" {
		return &Allocation{ID: id, Release: func() { _ = end() }}, nil
	}
	err := cmp.Or(end(), errors.New("it granted nothing"))
	return nil, cmp.Or(context.Cause(ctx), failure("salloc", err, stderr.String()))
}

// grantedID waits for the job's id in salloc's output. It returns "" if the output ends first.
func grantedID(out io.Reader) string {
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if id, ok := strings.CutPrefix(lines.Text(), granted); ok {
			return id
		}
	}
	return ""
}

// Step returns the command that runs a program on the allocation, beside any other steps.
func (a *Allocation) Step(ctx context.Context, program ...string) *exec.Cmd {
	srun := []string{"srun", "--jobid=" + a.ID, "--overlap", "--nodes=1", "--ntasks=1", "--export=ALL", "--quiet"}
	return command(ctx, append(srun, program...)...)
}

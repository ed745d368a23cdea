package gpu

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

var (
	//go:embed link.sh
	linkScript string
	//go:embed check.sh
	checkScript string
)

// A Lease is the exclusive use of some GPUs. Its meter's clock stands still, and nothing is charged,
// until a sandbox has the GPUs and they have been seen to work there.
type Lease struct {
	GPUs []GPU
	// Devices passes them into a sandbox.
	Devices sandbox.Devices

	// checksCUDA is false only for a stand-in that has no library.
	checksCUDA bool
	meter      *budget.Meter
	free       func()

	charged, released     sync.Once
	startClock, endCharge func()
}

// newLease returns the lease of a node's GPUs. The meter may be nil. free gives them back to their pool.
func newLease(node Node, meter *budget.Meter, free func()) *Lease {
	if meter == nil {
		meter = budget.NewMeter(budget.Limits{}, nil)
	}
	l := &Lease{GPUs: node.GPUs, Devices: node.Devices, checksCUDA: !node.WithoutCUDA, meter: meter, free: free}
	l.startClock = meter.Pause()
	l.endCharge = func() {}
	l.Devices.Attach = l.attach
	return l
}

// charge starts the clock and the charge, unless they have started.
func (l *Lease) charge() {
	l.charged.Do(func() {
		l.startClock()
		l.endCharge = l.meter.Hold(rateOf(l.GPUs))
	})
}

// Release ends the charge and lets the next holder in, so first close the
// sandbox that has the devices. It may be called twice.
func (l *Lease) Release() {
	if l.free == nil {
		return
	}
	l.released.Do(func() {
		l.charged.Do(l.startClock)
		l.endCharge()
		l.free()
	})
}

// attach is the lease's sandbox.Devices.Attach.
func (l *Lease) attach(ctx context.Context, box sandbox.Sandbox, fresh bool) ([]string, error) {
	// In a sandbox that has been used, any program may be the agent's own. So it is charged for, and its failure is not ours.
	if !fresh {
		l.charge()
	}
	link := sandbox.Command{Args: []string{"sh", "-c", linkScript, "sh", libraryDir, toolDir}, User: "root"}
	printed, _, err := runScript(ctx, box, link)
	if err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(strings.Split(printed, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "PATH=") && !strings.HasPrefix(line, "LD_LIBRARY_PATH=") || strings.ContainsRune(line, 0)
	})
	if fresh {
		if err := l.check(ctx, box, env); err != nil {
			return nil, err
		}
		l.charge()
	}
	return env, nil
}

// check makes sure that the driver loads in the sandbox, and sees the GPUs.
func (l *Lease) check(ctx context.Context, box sandbox.Sandbox, env []string) error {
	depth := "list"
	if l.checksCUDA {
		depth = "cuda"
	}
	args := slices.Concat([]string{"sh", "-c", checkScript, "sh", strconv.Itoa(len(l.GPUs)), depth}, l.Devices.IDs)
	printed, exit, err := runScript(ctx, box, sandbox.Command{Args: args, Env: env})
	switch {
	case err != nil:
		return err
	case exit.TimedOut:
		printed = fmt.Sprintf("the driver did not answer in %v", 2*queryTimeout)
	case exit.Code == 0:
		return nil
	}
	return fmt.Errorf("its GPUs do not work inside it (%s); check that CUDA works on the machine, "+
		"that ldconfig -p or LD_LIBRARY_PATH has %s there, and that the image uses glibc", plaintext.Line(printed, 600), cudaLibrary)
}

func runScript(ctx context.Context, box sandbox.Sandbox, cmd sandbox.Command) (printed string, exit sandbox.Exit, err error) {
	output := plaintext.NewExcerpt(16 << 10)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Dir = "/"
	cmd.Timeout = 2 * queryTimeout
	exit, err = box.Exec(ctx, cmd)
	return output.String(), exit, err
}

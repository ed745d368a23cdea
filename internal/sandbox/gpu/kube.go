package gpu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// KubePool is the Pool of a backend whose own scheduler hands out GPUs, all of one kind, as sandboxes start.
type KubePool struct {
	// Name is the kind of GPU. The cluster does not report it, so the user gives it.
	Name string
	// Multipliers are as for Multiplier.
	Multipliers map[string]float64
}

var _ Pool = KubePool{}

// Check says why the GPUs' hours could not be charged, or that they are of another kind than the request's.
func (c KubePool) Check(request Request) error {
	switch {
	case request.GPUs == 0:
		return nil
	case c.Name == "":
		return errors.New("say what kind the cluster's GPUs are with --kube-gpu, as in H100, so that their hours can be charged")
	case !request.accepts(GPU{Name: c.Name}):
		return fmt.Errorf("the task needs %s of type %q, and --kube-gpu is %q", plaintext.Count(request.GPUs, "GPU"), request.Types, c.Name)
	}
	if err := checkMultipliers(c.Multipliers); err != nil {
		return err
	}
	_, err := Multiplier(c.Name, c.Multipliers)
	return err
}

// Acquire returns at once. The sandbox waits for its GPUs as it starts.
func (c KubePool) Acquire(_ context.Context, request Request, meter *budget.Meter) (*Lease, error) {
	if err := c.Check(request); err != nil || request.GPUs == 0 {
		return &Lease{}, err
	}
	multiplier, _ := Multiplier(c.Name, c.Multipliers)
	node := Node{
		GPUs:    slices.Repeat([]GPU{{Name: c.Name, Multiplier: multiplier}}, request.GPUs),
		Devices: sandbox.Devices{Order: &sandbox.Order{GPUs: request.GPUs}},
	}
	return newLease(node, meter, func() {}), nil
}

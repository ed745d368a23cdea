package gpu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// Slurm is the Pool that takes an allocation for each lease, so that GPUs are held only while they are used.
type Slurm struct {
	Settings slurm.Settings
	// Name and Comment mark the allocations in the queue.
	Name, Comment string
	// Describe is the command that prints a Node as JSON, and Serve the one that serves sandboxes, on any of the cluster's nodes.
	Describe, Serve []string
}

var _ Pool = (*Slurm)(nil)

// Check accepts every request. Slurm itself refuses at once one that it can never grant.
func (*Slurm) Check(Request) error { return nil }

// Acquire implements Pool.
func (s *Slurm) Acquire(ctx context.Context, request Request, meter *budget.Meter) (*Lease, error) {
	if meter == nil {
		meter = budget.NewMeter(budget.Limits{}, nil)
	}
	defer meter.Pause()()
	needs := slurm.Needs{CPUs: request.CPUs, MemoryMB: request.MemoryMB, GPUs: request.GPUs, Time: request.Time}
	allocation, err := s.Settings.Allocate(ctx, s.Name, s.Comment, needs)
	if err != nil {
		return nil, err
	}
	node, err := s.describe(ctx, allocation, request)
	if err != nil {
		allocation.Release()
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("in Slurm job %s: %w", allocation.ID, err))
	}
	node.Devices.Host = &sandbox.Host{Serve: func() *exec.Cmd { return allocation.Step(context.Background(), s.Serve...) }}
	return newLease(node, meter, allocation.Release), nil
}

// describe lists an allocation's GPUs from inside it, and checks that they are those requested.
func (s *Slurm) describe(ctx context.Context, allocation *slurm.Allocation, request Request) (node Node, err error) {
	step := allocation.Step(ctx, s.Describe...)
	stderr := plaintext.NewExcerpt(2000)
	step.Stderr = stderr
	out, err := step.Output()
	if err == nil {
		start := max(bytes.LastIndex(out, []byte(`{"gpus"`)), 0) // the site's prolog may have printed something first
		err = json.NewDecoder(bytes.NewReader(out[start:])).Decode(&node)
	}
	switch {
	case err != nil:
		return node, fmt.Errorf("its GPUs could not be listed (%w): %s", err, plaintext.Line(stderr.String(), 2000))
	case len(node.GPUs) != request.GPUs:
		return node, fmt.Errorf("the task needs %s, and the allocation shows %s; check what --slurm-arg asks for",
			plaintext.Count(request.GPUs, "GPU"), plaintext.Count(len(node.GPUs), "GPU"))
	}
	if i := slices.IndexFunc(node.GPUs, func(gpu GPU) bool { return !request.accepts(gpu) }); i >= 0 {
		return node, fmt.Errorf("the task needs GPUs of type %q, and got %q; choose the nodes with --slurm-gpu-partition or --slurm-arg",
			request.Types, node.GPUs[i].Name)
	}
	return node, nil
}

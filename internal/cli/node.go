package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/record"
)

// newNode returns what reprise has Slurm run on a cluster's nodes. It is no interface for users.
func newNode() *cobra.Command {
	work := nodeVerb("work JOB BATCH", func(cmd *cobra.Command, j *record.Job, o job.Options, args []string) error {
		err := newEngine(cmd).RunElement(cmd.Context(), j, args[1], o)
		if errors.Is(err, job.ErrUnfinished) {
			return exitUnscored
		}
		return err
	})
	gpus := nodeVerb("gpus JOB", func(cmd *cobra.Command, _ *record.Job, o job.Options, _ []string) error {
		return job.DescribeGPUs(cmd.Context(), o.Settings, cmd.OutOrStdout())
	})
	sandbox := nodeVerb("sandbox JOB", func(cmd *cobra.Command, _ *record.Job, o job.Options, _ []string) error {
		job.ServeSandbox(cmd.Context(), o.Settings)
		return nil
	})
	cmd := group(job.NodeCommand, "", work, gpus, sandbox)
	cmd.Hidden = true
	return cmd
}

// nodeVerb returns a command whose first argument is a job. It calls run with the job's recorded options.
func nodeVerb(use string, run func(cmd *cobra.Command, j *record.Job, o job.Options, args []string) error) *cobra.Command {
	count := len(strings.Fields(use)) - 1
	return &cobra.Command{Use: use, Args: arguments(count, count), RunE: func(cmd *cobra.Command, args []string) error {
		j, err := record.Open(args[0])
		if err != nil {
			return fmt.Errorf("%w; the job folder must be on a file system that the nodes share", err)
		}
		o, err := job.Recorded(j)
		if err != nil {
			return err
		}
		return run(cmd, j, o, args)
	}}
}

package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
)

func newCancel() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel JOB",
		Short: "Stop all work on a job, so that it can be resumed later",
		Long: `Stop every process that works on a job, on any machine, take its trials out of
Slurm's queue, and wait until they have ended. Running trials become pending,
and keep their checkpoints.`,
		Example: "  reprise cancel jobs/2026-01-31_09-00-00",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := record.Open(args[0])
			if err != nil {
				return err
			}
			switch stopped, err := cancel(cmd.Context(), j); {
			case err != nil:
				return err
			case stopped:
				fmt.Fprintf(cmd.OutOrStdout(), "Stopped. To go on: reprise resume %s\n", plaintext.ShellQuote(j.Dir))
			default:
				fmt.Fprintln(cmd.OutOrStdout(), "Nothing was working on it.")
			}
			return nil
		},
	}
}

// cancel asks again until all is quiet, since a process may be starting others meanwhile.
func cancel(ctx context.Context, j *record.Job) (stopped bool, err error) {
	dir, cluster := j.Path(record.RunFolder), job.Queue{Job: j}
	for began := time.Now(); ; stopped = true {
		running := lease.Running(dir)
		for _, p := range running {
			if err := lease.Cancel(dir, p); err != nil {
				return false, err
			}
		}
		queued, err := cluster.Queued(ctx)
		if err == nil {
			err = cluster.Cancel(ctx)
		}
		if err != nil || len(running)+len(queued) == 0 {
			return stopped, err
		}
		if waited := time.Since(began); waited > lease.Expiry()+time.Minute {
			return false, fmt.Errorf("after %s some of it has still not stopped; see `reprise status`", waited.Round(time.Second))
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(max(time.Since(began)/4, 250*time.Millisecond)):
		}
	}
}

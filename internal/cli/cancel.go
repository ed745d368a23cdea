package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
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
			switch stopped, err := job.Cancel(cmd.Context(), j); {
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

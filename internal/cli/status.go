package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/report"
)

func newStatus() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status JOB",
		Short: "Say what a job's trials are doing, and what it has spent",
		Long: `Say which trials are running, where and at what, which wait in Slurm's queue,
and what the job has spent so far. It changes nothing, and works from any
machine that sees the job folder.`,
		Example: "  reprise status jobs/2026-01-31_09-00-00\n  watch reprise status JOB",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := record.Open(args[0])
			if err != nil {
				return err
			}
			status, err := newEngine(cmd).Status(cmd.Context(), j)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), status)
			}
			printStatus(cmd.OutOrStdout(), status)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printStatus(w io.Writer, s job.Status) {
	const most = 40
	var counts []string
	var rows [][]string
	for _, state := range job.States {
		if s.Counts[state] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", s.Counts[state], state))
		}
		for _, t := range s.Trials {
			if t.State == state && state != job.Scored {
				age := ""
				if t.Since != nil {
					age = time.Since(*t.Since).Round(time.Second).String()
				}
				rows = append(rows, []string{
					t.ID, state, t.Stage, plaintext.Line(cmp.Or(t.Host, t.SlurmJob), 60), age, plaintext.Line(t.Detail, 100),
				})
			}
		}
	}
	fmt.Fprintf(w, "%s: %s\n", plaintext.Count(len(s.Trials), "trial"), strings.Join(counts, ", "))
	if len(rows) > 0 {
		fmt.Fprintln(w)
		report.Columns(w, slices.Insert(rows[:min(len(rows), most)], 0, []string{"TRIAL", "STATE", "STAGE", "WHERE", "FOR", "DETAIL"}))
	}
	if len(rows) > most {
		fmt.Fprintf(w, "and %d more; --json lists all\n", len(rows)-most)
	}
	fmt.Fprintf(w, "\nCharged so far: %d tokens, %s, %.4g H100-hours. Caps: %s.\n",
		s.Charged.Tokens, report.Dollars(s.Charged.USD), s.Charged.H100Hours, s.Caps)
	if len(rows) > 0 && s.Counts[job.Running]+s.Counts[job.Queued] == 0 && len(s.Processes) == 0 {
		fmt.Fprintf(w, "Nothing is working on it. To finish it: reprise resume %s\n", plaintext.ShellQuote(s.Job))
	}
}

package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/author/curate"
	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/report"
)

func newCurateDiff() *cobra.Command {
	o := newOptions()
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what changed between two editions",
		Long: `List the tasks that were added, removed and changed. OLD and NEW are editions, RECLAIM
split files, or any other TASKS; those other tasks are compared by digest alone.`,
		Example: "  reprise curate diff neurips-2026 neurips-2026b\n  reprise curate diff eval_100.jsonl " +
			"neurips-2026/eval_100.jsonl --json",
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			before, _, err := newEngine(cmd).Load(cmd.Context(), args[0], format.Options{})
			if err != nil {
				return err
			}
			after, _, err := newEngine(cmd).Load(cmd.Context(), args[1], format.Options{})
			if err != nil {
				return err
			}
			difference, err := curate.Diff(before, after)
			if err != nil {
				return err
			}
			if o.json {
				return writeJSON(cmd.OutOrStdout(), difference)
			}
			printDifference(cmd.OutOrStdout(), difference)
			return nil
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON, with every value in full")
	return cmd
}

func printDifference(w io.Writer, d curate.Difference) {
	var rows [][]string
	for _, name := range d.Added {
		rows = append(rows, []string{"added", name})
	}
	for _, name := range d.Removed {
		rows = append(rows, []string{"removed", name})
	}
	changed := map[string]bool{}
	shown := func(value any) string {
		if value == nil {
			return "none"
		}
		return plaintext.Line(fmt.Sprint(value), 120)
	}
	for _, c := range d.Changed {
		rows = append(rows, []string{"changed", c.Task, c.Field, shown(c.Old) + " -> " + shown(c.New)})
		changed[c.Task] = true
	}
	report.Columns(w, rows)
	fmt.Fprintf(w, "%d added, %d removed, %d changed, %d unchanged\n", len(d.Added), len(d.Removed), len(changed), d.Unchanged)
}

func newCurateCheck() *cobra.Command {
	return &cobra.Command{
		Use:   "check ROWS...",
		Short: "Work out the score, tier and band of RECLAIM rows again",
		Long: `Work out each row's score and tier from its signals, and its band from its hours, and
redo its estimate's arithmetic. Exits 1 if a row says otherwise.`,
		Example: "  reprise curate check eval_100.jsonl dev_14.jsonl",
		Args:    arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) (verdict error) {
			for _, file := range args {
				rows, disagreements, err := curate.Recheck(file)
				if err != nil {
					return err
				}
				for _, d := range disagreements {
					fmt.Fprintln(cmd.OutOrStdout(), plaintext.Line(d, 300))
					verdict = exitCheckFailed
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %s, %s\n",
					plaintext.Line(file, 1000), plaintext.Count(rows, "row"), plaintext.Count(len(disagreements), "disagreement"))
			}
			return verdict
		},
	}
}

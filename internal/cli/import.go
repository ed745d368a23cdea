package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
)

func newImport() *cobra.Command {
	o := newOptions()
	cmd := &cobra.Command{
		Use:   "import SOURCE -o JOB",
		Short: "Make a job from another harness's records of its runs",
		Example: "  reprise import harbor/jobs/2026-06-21__23-54-41 -o jobs/harbor\n" +
			"  reprise import paperbench/runs -o jobs/upstream\n  reprise import reclaim/runs/index.json -o jobs/reclaim",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := o.jobDir()
			if err := record.CheckUnused(dir); err != nil {
				return err
			}
			runs, err := format.Import(args[0])
			if err != nil {
				return err
			}
			if len(runs) == 0 {
				return fmt.Errorf("%s holds no runs", args[0])
			}
			j, err := record.Import(dir, version(), runs)
			if err != nil {
				return err
			}
			for i, run := range runs {
				if err := importTrace(j.Trial(j.Plans[i]), run.Trace); err != nil {
					return err
				}
			}
			trials, err := j.Summaries()
			if err != nil {
				return err
			}
			return o.printJob(cmd, dir, trials)
		},
	}
	o.outFlag(cmd.Flags())
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func importTrace(rec record.TrialFolder, events []trace.Payload) error {
	if len(events) == 0 {
		return nil
	}
	w, err := rec.AppendTrace(nil)
	if err != nil {
		return err
	}
	attempt := w.Stage(result.StageAttempt)
	attempt.Record(trace.Note{
		Topic: "import",
		Text:  "These events come from another harness's trajectory, and bear the time of the import.",
	})
	for _, e := range events {
		attempt.Record(e)
	}
	return w.Close()
}

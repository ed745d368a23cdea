package cli

import (
	"github.com/spf13/cobra"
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
			r, err := newEngine(cmd).Import(args[0], o.NewDir())
			if err != nil {
				return err
			}
			return o.printJob(cmd.OutOrStdout(), r)
		},
	}
	o.outFlag(cmd.Flags())
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

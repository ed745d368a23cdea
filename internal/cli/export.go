package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
)

const bundleFormat = "bundle"

func newExport() *cobra.Command {
	var name, out string
	cmd := &cobra.Command{
		Use:     "export JOB|TRIAL",
		Short:   "Write a trial as one portable file, or a job as another harness would have",
		Example: "  reprise export JOB/trials/ID -o trial.tar.gz\n  reprise export JOB --format paperbench -o runs",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if name == bundleFormat || name == "" &&
				(!record.IsJob(args[0]) || strings.HasSuffix(out, ".tar.gz") || strings.HasSuffix(out, ".tgz")) {
				return exportBundle(cmd, args[0], out)
			}
			j, err := record.Open(args[0])
			if err != nil {
				return err
			}
			runs, err := j.Graded()
			if err != nil {
				return err
			}
			dir := cmp.Or(out, filepath.Base(j.Path())+"-export")
			if err := format.Export(name, dir, runs); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s to %s\n", plaintext.Count(len(runs), "trial"), dir)
			return nil
		},
	}
	cmd.Flags().StringVar(&name, "format", "",
		"the `FORMAT`: bundle, harbor or paperbench (default: bundle for a trial, else that of the job's protocol)")
	cmd.Flags().StringVarP(&out, "out", "o", "", "a new file or folder at `PATH` (default ID.tar.gz or JOB-export, in this folder)")
	return cmd
}

func exportBundle(cmd *cobra.Command, path, out string) error {
	j, plans, err := openRecords(path)
	if err != nil {
		return err
	}
	if len(plans) != 1 {
		return fmt.Errorf("a bundle holds one trial, and %s has %d; name one as JOB/trials/ID", path, len(plans))
	}
	out = cmp.Or(out, plans[0].ID+".tar.gz")
	if err := refuseInside(j, out); err != nil {
		return err
	}
	file, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return fmt.Errorf("%w; name a new file with --out", err)
	}
	if err := errors.Join(j.Trial(plans[0]).Bundle(cmd.Context(), file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(out))
	}
	if pruning, _ := j.Trial(plans[0]).Pruning(); pruning != nil {
		warn(cmd, fmt.Sprintf("%s was %s, so the bundle lacks those files", plans[0].ID, pruning))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s, which `reprise verify` checks\n", out)
	return nil
}

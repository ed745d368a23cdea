package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/report"
)

// onlyTrial opens a trial's folder, or a job that has one trial.
func onlyTrial(dir string) (record.TrialFolder, error) {
	if !record.IsJob(dir) {
		return record.OpenTrial(dir)
	}
	j, err := record.Open(dir)
	if err != nil {
		return record.TrialFolder{}, err
	}
	if len(j.Plans) != 1 {
		return record.TrialFolder{}, fmt.Errorf("%s has %d trials, and a certificate is of one; name a folder such as JOB/trials/ID",
			dir, len(j.Plans))
	}
	return j.Trial(j.Plans[0]), nil
}

func (o *output) writeCertificate(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("a certificate is of one trial; name one job or trial")
	}
	rec, err := onlyTrial(args[0])
	if err != nil {
		return err
	}
	c, err := report.Certify(rec)
	if err != nil {
		return err
	}
	return o.emit(cmd, "markdown", map[string]func(io.Writer) error{"markdown": c.Markdown, "html": c.HTML})
}

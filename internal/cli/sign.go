package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/recordcheck"
)

func newSign() *cobra.Command {
	var keyFile string
	var generate bool
	cmd := &cobra.Command{
		Use:   "sign JOB|TRIAL --key FILE",
		Short: "Sign a job's records, so that others can tell if they were changed",
		Long: `Verify the records, then sign each trial with an Ed25519 key, as an in-toto
statement in a DSSE envelope. Others check it with: reprise verify JOB --key FILE.pub`,
		Example: "  reprise sign JOB --key lab.pem --generate\n  reprise sign JOB --key lab.pem",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if keyFile == "" {
				return errors.New("name a private key with --key FILE; add --generate to make it")
			}
			j, plans, err := openRecords(args[0])
			if err != nil {
				return err
			}
			if err := j.Lock(); err != nil {
				return err
			}
			defer j.Close()
			found, err := recordcheck.Path(cmd.Context(), args[0], recordcheck.Options{})
			if err != nil {
				return err
			}
			if !found.OK {
				printVerification(cmd.OutOrStdout(), found)
				fmt.Fprintln(cmd.ErrOrStderr(), "Nothing was signed.")
				return exitCheckFailed
			}
			if i := slices.IndexFunc(found.Trials, func(t recordcheck.CheckedTrial) bool { return !t.Sealed }); i >= 0 {
				return fmt.Errorf("%s has not finished, so nothing was signed; use `reprise resume` first, or sign single trials",
					found.Trials[i].ID)
			}
			if generate {
				if err := refuseInside(j, keyFile); err != nil {
					return err
				}
				if err := recordcheck.GenerateKey(keyFile); err != nil {
					return err
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s, to keep secret, and %[1]s.pub, to publish\n", keyFile)
			}
			key, err := recordcheck.ReadPrivateKey(keyFile)
			if err != nil {
				return err
			}
			if err := recordcheck.Sign(cmd.Context(), key, j, plans); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Signed %s\n", plaintext.Count(len(plans), "trial"))
			return nil
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the private key, in the PEM `FILE`")
	cmd.Flags().BoolVar(&generate, "generate", false, "make a new key in FILE, and its public key in FILE.pub")
	return cmd
}

// openRecords returns all of a job's trials, or the one whose folder is named.
func openRecords(path string) (*record.Job, []record.Plan, error) {
	if !record.IsJob(path) {
		rec, err := record.OpenTrial(path)
		if err != nil {
			return nil, nil, fmt.Errorf("%s is not a job folder, and %w", path, err)
		}
		return rec.Job, []record.Plan{rec.Plan}, nil
	}
	j, err := record.Open(path)
	if err != nil {
		return nil, nil, err
	}
	return j, j.Plans, nil
}

// refuseInside keeps a new file from becoming an addition to the record.
func refuseInside(j *record.Job, file string) error {
	dir, _ := filepath.Abs(filepath.Dir(file))
	dir, _ = filepath.EvalSymlinks(dir)
	if rel, err := filepath.Rel(j.Path(), dir); err == nil && filepath.IsLocal(rel) {
		return fmt.Errorf("%s would be inside the job folder; name a file outside it", file)
	}
	return nil
}

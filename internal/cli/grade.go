package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/trial"
)

func newGrade() *cobra.Command {
	o := newOptions()
	var label string
	cmd := &cobra.Command{
		Use:   "grade TASK SUBMISSION",
		Short: "Replay and grade a finished folder or archive",
		Long: `Replay and grade a finished folder or archive (.zip, .tar, .tar.gz, .tar.bz2),
which is never changed. The job folder gets a certificate, claim by claim, as
certificate.html and certificate.md.

With PaperBench data as TASK, SUBMISSION may hold many: PAPER/ANY_NAME/.`,
		Example: `  reprise grade path/to/task path/to/repository
  reprise grade classics/longley-1967 work.tar.gz --label team-a --exit-status`,
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.configure(cmd); err != nil {
				return err
			}
			tasks, err := o.loadTasks(cmd.Context(), args[:1])
			if err != nil {
				return err
			}
			s := &session{options: o, cmd: cmd, replays: true}
			if s.work, err = planSubmissions(cmd.Context(), tasks, args[1], label); err != nil {
				return err
			}
			return s.start()
		},
	}
	f := cmd.Flags()
	f.StringVar(&label, "label", "submission", "whose work it is; records show this `NAME` as the agent")
	o.outFlag(f)
	o.gradingFlags(f)
	o.taskFlags(f)
	o.machineFlags(f)
	o.jobFlags(f)
	return cmd
}

func planSubmissions(ctx context.Context, tasks []sourced, path, label string) (work []job.Work, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("the submission must be a folder or an archive: %w", err)
	}
	if !info.IsDir() {
		if err := evidence.CheckArchive(ctx, path); err != nil {
			return nil, err
		}
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	var plain []*task.Task
	for _, t := range tasks {
		plain = append(plain, t.Task)
	}
	found, err := format.Submissions(path, plain)
	switch {
	case err != nil:
		return nil, err
	case found == nil && len(tasks) > 1:
		return nil, fmt.Errorf("one submission answers one task, and these are %d; name its folder, or choose it with --include",
			len(tasks))
	case found == nil:
		found = map[string][]string{tasks[0].Name: {path}}
	}
	tries := 1
	for _, submissions := range found {
		tries = max(tries, len(submissions))
	}
	for try := range tries {
		for _, t := range tasks {
			w := job.Plan(t.Task, t.source, label, "", try+1)
			w.Plan.Submission = trial.NoSubmission
			if try < len(found[t.Name]) {
				w.Plan.Submission = found[t.Name][try]
			}
			work = append(work, w)
		}
	}
	return work, nil
}

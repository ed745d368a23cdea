package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
)

func newRun() *cobra.Command {
	o := newOptions()
	cmd := &cobra.Command{
		Use:   "run TASKS... -a AGENT",
		Short: "Let an agent attempt tasks, then replay and grade its work",
		Long: `Let an agent attempt tasks, then replay and grade its work.

TASKS is a bundled suite (classics, science), a task folder, a folder of tasks, a
PaperBench data folder, a RECLAIM .jsonl file, or a git URL with an optional
@commit. Any flag can also be set in ` + configFile + `.`,
		Example: `  reprise run classics --agent oracle
  VLLM_BASE_URL=http://localhost:8000/v1 reprise run classics -a basic -m vllm/NAME -k 3
  reprise run paperbench/data --split debug -a iterative -m MODEL --judge MODEL --dry-run`,
		Args: arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.configure(cmd); err != nil {
				return err
			}
			a, err := o.parseAgent()
			if err != nil {
				return err
			}
			tasks, err := o.loadTasks(cmd.Context(), args)
			if err != nil {
				return err
			}
			if o.attempts > job.MaxTrials/len(tasks) {
				return fmt.Errorf("a job holds at most %d trials; lower --attempts", job.MaxTrials)
			}
			o.firstSource = args[0]
			if strings.Contains(args[0], "://") {
				o.firstSource = tasks[0].source // the URL without its credentials
			}
			o.AgentVersion = a.Traits().Version
			s := &session{options: o, cmd: cmd, agent: a, replays: true}
			// Every task gets its first attempt before any gets a second, so a job that is cut short still covers them evenly.
			for attempt := 1; attempt <= o.attempts; attempt++ {
				for _, t := range tasks {
					s.work = append(s.work, job.Plan(t.Task, t.source, a.Traits().Name, o.Model, attempt))
				}
			}
			return s.start()
		},
	}
	f := cmd.Flags()
	o.agentFlags(f)
	o.outFlag(f)
	o.gradingFlags(f)
	o.taskFlags(f)
	o.machineFlags(f)
	o.jobFlags(f)
	return cmd
}

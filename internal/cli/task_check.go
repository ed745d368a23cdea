package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/reprise-eval/reprise/internal/author/taskcheck"
	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/trial"
)

func newTaskCheck() *cobra.Command {
	c := &taskChecker{options: newOptions(), seeds: 5}
	cmd := &cobra.Command{
		Use:   "check TASKS...",
		Short: "Find what would make a task's scores mislead",
		Long: `Find what would make a task's scores mislead, and say how to mend it.

The files are searched for leaked answers, checks that the brief does not
announce, a wrong tier and a tolerance that admits the baseline. Then the
reference solution must reproduce, with room for its noise, and neither doing
nothing nor a generated cheat may. An error exits 1; a warning does not.`,
		Example: `  reprise task check my-task
  reprise task check classics --json
  reprise task check paperbench/data --no-run`,
		Args: arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.configure(cmd); err != nil {
				return err
			}
			if c.seeds < 1 || c.seeds > 1000 {
				return errors.New("--seeds must be from 1 to 1000")
			}
			c.cmd, c.Auditor = cmd, "none"
			return c.check(args)
		},
	}
	f := cmd.Flags()
	f.BoolVar(&c.noRun, "no-run", false, "only read the files: start no sandbox")
	f.IntVar(&c.seeds, "seeds", c.seeds, "measure noise over `N` replays; a reference that gives the same twice stops at two")
	f.StringVarP(&c.out, "out", "o", "", "keep the trials in this job folder, a new or empty `DIR`")
	f.IntVarP(&c.Concurrency, "concurrency", "n", c.Concurrency, "`N` tasks at once")
	c.judgeFlags(f)
	c.taskFlags(f)
	c.machineFlags(f)
	c.commonFlags(f)
	return cmd
}

type taskChecker struct {
	*options
	cmd   *cobra.Command
	noRun bool
	seeds int
}

func (c *taskChecker) check(args []string) error {
	ctx := c.cmd.Context()
	tasks, err := c.loadTasks(ctx, args)
	if err != nil {
		return err
	}
	var reports, toRun []*taskcheck.Report
	var runnable []sourced
	for _, t := range tasks {
		r := taskcheck.Read(ctx, t.Task)
		reports = append(reports, r)
		if c.noRun {
			r.Skip("every trial, as --no-run asks")
			continue
		}
		t.Task = r.Runnable(t.Task, len(c.Judges) > 0)
		if t.Task != nil {
			runnable, toRun = append(runnable, t), append(toRun, r)
		}
	}
	if len(runnable) > 0 {
		err = c.try(runnable, toRun)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if c.json {
		err = writeJSON(c.cmd.OutOrStdout(), reports)
	} else {
		printChecks(c.cmd.OutOrStdout(), reports)
	}
	switch {
	case slices.ContainsFunc(reports, func(r *taskcheck.Report) bool { return r.Fault != nil }):
		return exitUnscored
	case slices.ContainsFunc(reports, func(r *taskcheck.Report) bool { return !r.OK }):
		return exitCheckFailed
	}
	return err
}

// try runs all the trials in one job, so that they share the reference's measures on the probes.
func (c *taskChecker) try(tasks []sourced, reports []*taskcheck.Report) error {
	scratch, err := os.MkdirTemp("", "reprise-check-")
	if err != nil {
		return err
	}
	defer func() { _ = evidence.RemoveAll(scratch) }()
	s := &session{options: c.options, cmd: c.cmd, replays: true}
	agents := map[string]agent.Agent{}
	for _, name := range []string{taskcheck.Oracle, taskcheck.Nop} {
		agents[name], _ = agent.Parse(name, nil)
	}
	s.agent = agents[taskcheck.Nop] // which any task can take
	for i, t := range tasks {
		for _, entrant := range taskcheck.Entrants(t.Task) {
			w := job.Plan(t.Task, t.source, entrant, "", 1)
			if agents[entrant] == nil {
				w.Plan.Submission = filepath.Join(scratch, fmt.Sprint(entrant, "-", i))
			}
			s.work = append(s.work, w)
		}
	}
	plans := job.Name(s.work)
	if err := s.review(); err != nil {
		return err
	}
	runner, err := s.equip()
	if err != nil {
		return fmt.Errorf("%w\n--no-run makes the checks that need no sandbox", err)
	}
	dir := c.out
	if dir == "" {
		dir = filepath.Join(scratch, "job")
	}
	j, err := record.Create(dir, record.Header{Version: version(), Settings: s.recorded(), Plans: plans})
	if err != nil {
		return err
	}
	defer j.Close()

	var printing sync.Mutex
	var group errgroup.Group
	group.SetLimit(c.Concurrency)
	for i, t := range tasks {
		work := func(entrant string) job.Work {
			return s.work[slices.IndexFunc(s.work, func(w job.Work) bool { return w.Task == t.Task && w.Plan.Agent == entrant })]
		}
		say := func(what string) {
			printing.Lock()
			defer printing.Unlock()
			fmt.Fprintf(c.cmd.ErrOrStderr(), "%s: %s\n", plaintext.Line(t.Name, 200), what)
		}
		bench := taskcheck.Bench{
			Seeds:  c.seeds,
			Folder: func(entrant string) string { return work(entrant).Plan.Submission },
			Run: func(ctx context.Context, entrant string) (record.TrialFolder, result.Trial) {
				say("trying " + entrant)
				return runAlone(ctx, *runner, agents[entrant], j, work(entrant))
			},
			Repeat: func(ctx context.Context, rec record.TrialFolder, seed int) (result.Run, error) {
				say(fmt.Sprint("replaying the reference with seed ", seed))
				return runner.Repeat(ctx, t.Task, rec, seed)
			},
		}
		group.Go(func() error {
			bench.Try(c.cmd.Context(), t.Task, reports[i])
			return nil
		})
	}
	return group.Wait()
}

// runAlone runs one of a job's trials with an agent of its own.
func runAlone(ctx context.Context, runner trial.Runner, a agent.Agent, j *record.Job, w job.Work) (record.TrialFolder, result.Trial) {
	runner.Agent = a
	summary := w.Plan.Pending()
	// The fault that Run returns is in the summary too.
	_ = job.Pool{Runner: &runner, Job: j, Concurrency: 1, Done: func(t result.Trial) { summary = t }}.Run(ctx, slices.Values([]job.Work{w}))
	return j.Trial(w.Plan), summary
}

func printChecks(w io.Writer, reports []*taskcheck.Report) {
	var failed, errs, warnings int
	line := func(format string, args ...any) {
		fmt.Fprintln(w, "  "+plaintext.Line(fmt.Sprintf(format, args...), 2000))
	}
	for _, r := range reports {
		state := "ok"
		if !r.OK {
			state, failed = "FAILED", failed+1
		}
		errs, warnings = errs+r.Count(taskcheck.Error), warnings+r.Count(taskcheck.Warning)
		fmt.Fprintf(w, "%s: %s\n", plaintext.Line(r.Task, 200), state)
		var trials []string
		for _, t := range r.Trials {
			if t.Verdict != nil {
				trials = append(trials, fmt.Sprintf("%s %s %s", t.Agent, *t.Verdict, report.Score(*t.Score)))
			}
		}
		if len(trials) > 0 {
			line("trials: %s", strings.Join(trials, ", "))
		}
		if len(r.Noise) > 0 && !slices.ContainsFunc(r.Noise, func(n taskcheck.Noise) bool { return n.SD > 0 }) {
			line("noise: none in %d replays", r.Noise[0].Replays)
		}
		for _, n := range r.Noise {
			if n.SD > 0 {
				line("noise: %s has sd %.2g over %d replays, and a margin of %.1f sd", n.Claim, n.SD, n.Replays, n.Margin/n.SD)
			}
		}
		for _, f := range r.Findings {
			line("%s (%s): %s", f.Severity, f.Check, f.Message)
			fmt.Fprintln(w, "    fix:", plaintext.Line(f.Fix, 1000))
		}
		for _, why := range r.Skipped {
			line("not checked: %s", why)
		}
		if r.Fault != nil {
			line("the check could not finish: %s", *r.Fault)
		}
	}
	fmt.Fprintf(w, "\n%d of %s passed, with %s and %s.\n",
		len(reports)-failed, plaintext.Count(len(reports), "task"), plaintext.Count(errs, "error"), plaintext.Count(warnings, "warning"))
}

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/trial"
)

// start makes a new job of the session's work, and runs it.
func (s *session) start() error {
	plans, dir := job.Name(s.work), s.jobDir()
	if err := s.review(); err != nil {
		return err
	}
	if s.dryRun {
		return s.estimate(dir, nil)
	}
	if err := record.CheckUnused(dir); err != nil {
		return err
	}
	s.place(s.cmd.Flags().Changed, func(w job.Work) result.Trial { return w.Plan.Pending() })
	runner, err := s.equip()
	if err != nil {
		return err
	}
	j, err := record.Create(dir, record.Header{Version: version(), Settings: s.recorded(), Plans: plans})
	if err != nil {
		return err
	}
	defer j.Close()
	if err := s.agree(j); err != nil {
		return err
	}
	return s.execute(j, runner, nil)
}

func (o *options) jobDir() string {
	if o.out != "" {
		return o.out
	}
	base := filepath.Join("jobs", time.Now().Format("2006-01-02_15-04-05"))
	for n, dir := 2, base; ; n, dir = n+1, fmt.Sprintf("%s_%d", base, n) {
		if _, err := os.Lstat(dir); err != nil {
			return dir
		}
	}
}

// recorded is the settings as job.json keeps them, without the tables that this job does not use.
func (s settings) recorded() json.RawMessage {
	used := s.modelIDs()
	s.Models, s.Programs = maps.Clone(s.Models), maps.Clone(s.Programs)
	maps.DeleteFunc(s.Models, func(id string, _ model.Settings) bool { return !slices.Contains(used, id) })
	maps.DeleteFunc(s.Programs, func(name string, _ agent.Program) bool { return name != s.Agent })
	data, _ := json.Marshal(s) // it was all read from JSON or from flags that are checked to be finite
	return data
}

// agree keeps two processes from grading one job in two ways at once.
func (s *session) agree(j *record.Job) error {
	if !s.reaches(result.StageGrade) {
		return nil
	}
	var flags []string
	for _, setting := range s.grading() {
		flags = append(flags, fmt.Sprintf("--%s=%s", setting.flag, setting.value))
	}
	if err := j.Holder.Agree(strings.Join(flags, " ")); err != nil {
		return fmt.Errorf("%s: %w; use the same settings, or wait for it to end", j.Dir, err)
	}
	return nil
}

// execute runs the work and prints the whole job. Before holds earlier summaries, by id.
func (s *session) execute(j *record.Job, runner *trial.Runner, before map[string]result.Trial) error {
	ended, err := s.runWork(j, runner)
	if err != nil {
		return err
	}
	trials := make([]result.Trial, len(j.Plans))
	for i, plan := range j.Plans {
		now, ran := ended[plan.ID]
		if !ran { // another process may have
			if now, err = j.Trial(plan).Summary(); err != nil {
				return err
			}
		} else if t := before[plan.ID]; s.regrade && t.Status == result.Scored {
			fmt.Fprintf(s.cmd.ErrOrStderr(), "%s: %s %s (grade %s) is now %s %s\n", t.ID,
				report.Outcome(t), report.TrialScore(t), plaintext.Line(t.GradeID, 40), report.Outcome(now), report.TrialScore(now))
		}
		trials[i] = now
	}
	return s.finish(j, trials)
}

func (s *session) finish(j *record.Job, trials []result.Trial) error {
	if err := s.printJob(s.cmd, j.Dir, trials); err != nil {
		return err
	}
	if err := s.certify(s.cmd, j, trials); err != nil {
		warn(s.cmd, "no certificate was written: "+err.Error())
	}
	return s.exitFor(s.cmd, trials)
}

// runWork runs the work here and on the nodes, and returns the summaries of the trials that ended.
func (s *session) runWork(j *record.Job, runner *trial.Runner) (ended map[string]result.Trial, err error) {
	ctx, stop := j.Holder.Watch(s.cmd.Context())
	defer stop()
	tally, err := job.NewTally(j, runner.Meter)
	if err == nil && s.borrowsGPUs() {
		err = s.borrowGPUs(j, runner)
	}
	cluster := job.Queue{Job: j, Settings: s.Slurm}
	if err == nil && len(s.onNodes) > 0 {
		err = s.submit(cluster)
	}
	if err != nil || s.detach {
		return nil, err
	}
	go tally.Follow(ctx)

	concurrency, live := s.Concurrency, true
	if s.agent != nil && s.agent.Traits().Interactive {
		concurrency, live = 1, false
	}
	progress := newProgress(s.cmd.ErrOrStderr(), len(s.work), live)
	runner.Tally, runner.Status = tally, func(id, stage, detail string) {
		progress.status(id, stage, detail)
		j.Holder.Tell(id, stage, plaintext.Line(detail, 300))
	}
	var mu sync.Mutex
	ended = map[string]result.Trial{}
	pool := job.Pool{
		Runner: runner, Job: j, Concurrency: concurrency, Regrade: s.regrade, Patience: s.patience,
		Waiting: func(id string) {
			progress.status(id, "", "waiting for the process that holds it to finish, or to fall silent")
		},
		Done: func(t result.Trial) {
			mu.Lock()
			defer mu.Unlock()
			ended[t.ID] = t
			progress.done(t)
		},
	}
	halted := pool.Run(ctx, s.localWork(ctx, cluster, pool.Done))
	progress.close()
	if halted != nil {
		warn(s.cmd, "the remaining trials were not started: "+halted.Message)
	}
	if s.cmd.Context().Err() != nil && len(s.onNodes) > 0 {
		fmt.Fprintf(s.cmd.ErrOrStderr(), "The batch jobs go on. To stop them: reprise cancel %s\n", plaintext.ShellQuote(j.Dir))
	} else if s.cmd.Context().Err() == nil && ctx.Err() != nil {
		warn(s.cmd, context.Cause(ctx).Error())
		s.cmd.SetContext(ctx) // the exit code is that of an interruption
	}
	cluster.Clear(ctx)
	return ended, nil
}

func newDocument(dir string, trials []result.Trial, key []string) *result.Document {
	doc := result.NewDocument(dir, trials, key)
	for i, g := range doc.Groups {
		doc.Groups[i].Upstream = format.Upstream(g.Trials)
	}
	return doc
}

func (o *options) printJob(cmd *cobra.Command, dir string, trials []result.Trial) error {
	doc, out := newDocument(dir, trials, result.DefaultKey), cmd.OutOrStdout()
	if o.json {
		return writeJSON(out, doc)
	}
	report.Summary(out, doc)
	fmt.Fprintf(out, "\nRecords are in %s\n", plaintext.Line(dir, 1000))
	report.Columns(out, o.nextSteps(dir, trials))
	return nil
}

func (o *options) nextSteps(dir string, trials []result.Trial) (steps [][]string) {
	step := func(why, command string) { steps = append(steps, []string{why + ":", command}) }
	if o.detach {
		for _, verb := range [][2]string{{"To see how far it is", "status"}, {"To wait for it", "resume"}, {"To stop it", "cancel"}} {
			step(verb[0], "reprise "+verb[1]+" "+plaintext.ShellQuote(dir))
		}
		return steps
	}
	if i := slices.IndexFunc(trials, func(t result.Trial) bool { return t.Status != result.Scored }); i >= 0 && trials[i].TaskDigest != "" {
		command := "reprise resume " + plaintext.ShellQuote(dir)
		if e := trials[i].Error; e != nil && e.Kind == trial.JobCap {
			step("To finish, raise the cap (--max-usd, --max-tokens, ...) on", command)
		} else {
			step("To finish the trials that have no score", command)
		}
	}
	if i := slices.IndexFunc(trials, func(t result.Trial) bool {
		return t.Status == result.Scored && *t.Verdict != result.Reproduced
	}); i >= 0 && trials[i].Replay != nil {
		step("To read a replay's log", "reprise files "+plaintext.ShellQuote(trials[i].Dir)+" logs/"+result.LogFile)
	} else if i := max(i, 0); trials[i].Status == result.Scored && trials[i].TaskDigest != "" {
		step("To see a trial's files", "reprise files "+plaintext.ShellQuote(trials[i].Dir))
	}
	if o.firstSource != "" && (o.Agent == "oracle" || o.Agent == "nop") {
		step("To let a model try", "reprise run "+plaintext.ShellQuote(o.firstSource)+" --agent basic --model PROVIDER/NAME")
	}
	return steps
}

func (o *options) exitFor(cmd *cobra.Command, trials []result.Trial) error {
	switch {
	case cmd.Context().Err() != nil:
		return exitInterrupted
	case slices.ContainsFunc(trials, func(t result.Trial) bool { return t.Status != result.Scored }):
		return exitUnscored
	case o.exitStatus && slices.ContainsFunc(trials, func(t result.Trial) bool { return *t.Verdict != result.Reproduced }):
		return exitCheckFailed
	}
	return nil
}

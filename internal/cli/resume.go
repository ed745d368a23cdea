package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
)

func newResume() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume JOB",
		Short: "Finish the trials that are pending or unscored",
		Long: `Finish the trials that are pending or unscored, under the job's own settings.
Each goes on from its last finished stage, and a built-in agent from its last
turn. Keys are read from the environment again. Several processes, on any
machines that share the folder, may work on one job at once.`,
		Example: `  reprise resume jobs/2026-01-31_09-00-00
  reprise resume JOB --max-usd 200
  reprise resume JOB --judge anthropic/NAME    # after run --until replay`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return continueJob(cmd, args[0], false) },
	}
	newOptions().continuationFlags(cmd.Flags())
	return cmd
}

func newRegrade() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "regrade JOB",
		Short: "Grade frozen evidence again, keeping the earlier grades",
		Long: `Grade frozen evidence again, with the tasks as they are now or with another
judge. No agent runs, the recorded replays are reused unless [replay] has
changed, and only the verdicts whose leaf, evidence or judge changed are paid for.`,
		Example: `  reprise regrade JOB
  reprise regrade JOB --judge openai/NAME --votes 3 -i rice`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return continueJob(cmd, args[0], true) },
	}
	newOptions().continuationFlags(cmd.Flags())
	for _, name := range []string{"start-over", "on", "detach", "slurm-chunk"} { // a regrade runs here
		_ = cmd.Flags().MarkHidden(name)
	}
	return cmd
}

func (o *options) continuationFlags(f *pflag.FlagSet) {
	o.gradingFlags(f)
	o.filterFlags(f)
	f.StringVar(&o.tasksAt, "tasks", "", "where the job's `TASKS` are now, if they have moved")
	o.sideFileFlags(f)
	f.BoolVar(&o.startOver, "start-over", false, "begin unfinished attempts anew, not from their checkpoints")
	o.jobFlags(f)
	// The flags that a job is started with are known here only so that a change is refused by name.
	fixed := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.agentFlags(fixed)
	o.taskFlags(fixed)
	o.machineFlags(fixed)
	fixed.VisitAll(func(flag *pflag.Flag) {
		if f.Lookup(flag.Name) == nil && flag.Name != "limit" && flag.Name != "attempts" {
			flag.Hidden = true
			f.AddFlag(flag)
		}
	})
}

// reopenAsRecorded returns a job's recorded settings, and the flags that change them.
func reopenAsRecorded(j *record.Job) (*options, *pflag.FlagSet, error) {
	if string(j.Settings) == "null" || len(j.Settings) == 0 {
		return nil, nil, fmt.Errorf("%s was imported, so it has no evidence to work on", j.Dir)
	}
	o, flags := newOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
	o.continuationFlags(flags)
	o.Models = map[string]model.Settings{}
	if err := json.Unmarshal(j.Settings, &o.settings); err != nil {
		return nil, nil, fmt.Errorf("the settings in %s are damaged: %w", j.Dir, err)
	}
	return o, flags, nil
}

// reopen returns a job's recorded settings with this invocation's flags laid over them.
func reopen(cmd *cobra.Command, j *record.Job) (o *options, recorded settings, err error) {
	o, flags, err := reopenAsRecorded(j)
	if err != nil {
		return nil, recorded, err
	}
	_ = json.Unmarshal(j.Settings, &recorded) // it has just been read
	was := map[string]string{}
	cmd.Flags().Visit(func(given *pflag.Flag) {
		flag := flags.Lookup(given.Name)
		if flag == nil {
			return
		}
		if flag.Hidden {
			was[flag.Name] = flag.Value.String()
		}
		if list, ok := given.Value.(pflag.SliceValue); ok {
			err = cmp.Or(err, flag.Value.(pflag.SliceValue).Replace(list.GetSlice()))
		} else {
			err = cmp.Or(err, flag.Value.Set(given.Value.String()))
		}
	})
	if err := cmp.Or(err, o.check()); err != nil {
		return nil, recorded, err
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if now := flags.Lookup(name).Value.String(); now != was[name] {
			changes = append(changes, fmt.Sprintf("--%s was %q when the job started, not %q; start a new job to change it",
				name, was[name], now))
		}
	}
	return o, recorded, refusal(changes)
}

func continueJob(cmd *cobra.Command, dir string, regrade bool) error {
	j, err := record.Open(dir)
	if err != nil {
		return err
	}
	o, recorded, err := reopen(cmd, j)
	if err != nil {
		return err
	}
	switch {
	case regrade && (cmd.Flags().Changed("on") && o.On == onSlurm || o.detach):
		return errors.New("a regrade runs on this machine; --gpus-from slurm gives its replays GPUs")
	case o.dryRun:
	case regrade:
		err = j.Lock()
	default:
		err = j.Join()
	}
	if err != nil {
		return err
	}
	defer j.Close()
	summaries, err := j.Summaries()
	if err != nil {
		return err
	}
	config, err := o.readConfig(cmd, false)
	if err != nil {
		return err
	}
	scored := !regrade && slices.ContainsFunc(summaries, func(t result.Trial) bool { return t.Status == result.Scored })
	if err := cmp.Or(o.takeModels(config.Models, recorded, scored, regrade), refuseChanges(recorded, o.settings, scored)); err != nil {
		return err
	}
	s := &session{options: o, cmd: cmd, regrade: regrade}
	byID := map[string]result.Trial{}
	for _, t := range summaries {
		byID[t.ID] = t
	}
	chosen, err := choose(o, slices.Clone(j.Plans), func(p record.Plan) string { return p.Task })
	if err == nil {
		err = s.findWork(j, chosen, byID)
	}
	if err != nil {
		return err
	}
	if !o.dryRun {
		job.Tidy(j, summaries)
		if len(s.work) == 0 {
			job.Queue{Job: j}.Clear(cmd.Context())
			return s.finish(j, summaries)
		}
	}
	if err := s.review(); err != nil {
		return err
	}
	if o.dryRun {
		return s.estimate(j.Dir, j)
	}
	if !regrade {
		s.place(cmd.Flags().Changed, func(w job.Work) result.Trial { return byID[w.Plan.ID] })
	}
	runner, err := s.equip()
	if err == nil {
		err = s.agree(j)
	}
	if err != nil {
		return err
	}
	j.Settings = o.recorded()
	if err := j.Save(); err != nil {
		return err
	}
	return s.execute(j, runner, byID)
}

// takeModels takes models' settings from the settings file, but not if results were got under others.
// A price moves no result, so a model that keeps its settings keeps that too.
func (o *options) takeModels(configured map[string]model.Settings, recorded settings, scored, regrade bool) error {
	var changes []string
	for _, id := range slices.Sorted(maps.Keys(configured)) {
		was, now := recorded.Models[id], configured[id]
		if bound := id == o.Model || scored && slices.Contains(recorded.modelIDs(), id); !bound {
			o.Models[id] = now
			continue
		}
		for key, same := range map[string]bool{
			"context_tokens": was.ContextTokens == now.ContextTokens, "max_output_tokens": was.MaxOutputTokens == now.MaxOutputTokens,
			"params": len(was.Params)+len(now.Params) == 0 || reflect.DeepEqual(was.Params, now.Params),
		} {
			if !same && !regrade {
				changes = append(changes,
					fmt.Sprintf("%s under [models.%q] in %s has changed since the job started; restore it, or start a new job",
						key, id, cmp.Or(o.config, configFile)))
			}
		}
	}
	return refusal(slices.Sorted(slices.Values(changes)))
}

type gradingSetting struct{ flag, value string }

// grading lists the settings that decide a grade.
func (s *settings) grading() []gradingSetting {
	return []gradingSetting{
		{"judge", fmt.Sprint(s.Judges)}, {"auditor", s.auditor()}, {"votes", fmt.Sprint(s.Votes)}, {"one-leaf", fmt.Sprint(s.OneLeaf)},
		{"at-hour", fmt.Sprint(s.AtHour)}, {"no-experiments", fmt.Sprint(s.NoExperiments)}, {"perturb", fmt.Sprint(s.Perturb)},
	}
}

// refuseChanges keeps one job's trials from being graded in two ways.
func refuseChanges(was, now settings, scored bool) error {
	for i, before := range was.grading() {
		if scored && before != now.grading()[i] {
			return fmt.Errorf("--%s was %q for the trials already scored; use `reprise regrade` to change it for all of them",
				before.flag, before.value)
		}
	}
	return nil
}

// findWork chooses the trials to continue, and loads their tasks again.
func (s *session) findWork(j *record.Job, plans []record.Plan, summaries map[string]result.Trial) (err error) {
	sources := map[string]map[string]*task.Task{}
	var problems []string
	for _, plan := range plans {
		rec, summary := j.Trial(plan), summaries[plan.ID]
		if attempted := rec.Attempted(); s.regrade && !attempted || !s.regrade && job.Finished(rec, summary) {
			continue
		} else if !attempted && plan.Submission == "" && s.agent == nil {
			if s.agent, err = s.parseAgent(); err != nil {
				return err
			}
		}
		if err := rec.Gradable(s.AtHour); err != nil {
			problems = append(problems, fmt.Sprintf("%s cannot be graded again: %v", plan.ID, err))
		}
		source := cmp.Or(s.tasksAt, plan.Source)
		if sources[source] == nil {
			tasks, err := s.reload(s.cmd.Context(), source)
			if err != nil {
				return err
			}
			sources[source] = map[string]*task.Task{}
			for _, t := range slices.Backward(tasks) {
				sources[source][t.Name] = t
			}
		}
		t := sources[source][plan.Task]
		switch {
		case t == nil:
			problems = append(problems, fmt.Sprintf("%s: it is no longer in %s", plan.Task, source))
			continue
		case !s.regrade && t.Digest != summary.TaskDigest:
			problems = append(problems,
				fmt.Sprintf("%s: the task has changed since the job started; restore it, start a new job, or use `reprise regrade`",
					plan.Task))
		}
		s.replays = s.replays || !rec.Replayed() || s.AtHour > 0
		s.work = append(s.work, job.Work{Plan: plan, Task: t})
	}
	if s.agent != nil && s.agent.Traits().Version != s.AgentVersion {
		problems = append(problems,
			fmt.Sprintf("the agent has changed since the job started, from %s to %s; restore it, or start a new job",
				s.AgentVersion, s.agent.Traits().Version))
	}
	return refusal(slices.Compact(slices.Sorted(slices.Values(problems))))
}

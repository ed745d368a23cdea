package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/recordcheck"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/trial"
)

func newVerify() *cobra.Command {
	var keyFile string
	var replay bool
	r := &repeater{options: newOptions(), sources: map[string][]*task.Task{}, runners: map[*task.Task]*trial.Runner{}}
	cmd := &cobra.Command{
		Use:   "verify JOB|TRIAL|BUNDLE",
		Short: "Check every hash, and recompute every result that code decided",
		Long: `Check every hash, and recompute every result that code decided, from the record
alone. Exit 1 names each file that was changed, is missing or was added, and each
result that does not follow from its evidence. The record is never changed.`,
		Example: `  reprise verify jobs/2026-01-31_09-00-00
  reprise verify trial.tar.gz --key lab.pem.pub
  reprise verify JOB --replay --tasks classics`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var o recordcheck.Options
			r.cmd = cmd
			if cmd.Flags().Changed("key") {
				if o.Key, err = recordcheck.ReadPublicKey(keyFile); err != nil {
					return err
				}
			}
			if replay || r.tasksAt != "" {
				o.Task = r.task
			}
			if replay {
				o.Replay = r.replay
			}
			found, err := recordcheck.Path(cmd.Context(), args[0], o)
			if err != nil {
				return err
			}
			if r.json {
				err = writeJSON(cmd.OutOrStdout(), found)
			} else {
				printVerification(cmd.OutOrStdout(), found)
			}
			if err == nil && !found.OK {
				return exitCheckFailed
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&keyFile, "key", "", "require on every trial a signature by the public key in the PEM `FILE`")
	f.BoolVar(&replay, "replay", false, "also run each submission again, and name the claims whose outcome differs")
	f.StringVar(&r.tasksAt, "tasks", "", "also hold the grades to these `TASKS` (default with --replay: where the job found them)")
	r.moved.sideFileFlags(f)
	f.BoolVar(&r.json, "json", false, "print JSON")
	return cmd
}

// A repeater finds a job's tasks and replays its submissions, under the job's own settings.
type repeater struct {
	*options
	// moved holds the flags that override the job's settings.
	moved   options
	cmd     *cobra.Command
	sources map[string][]*task.Task
	runners map[*task.Task]*trial.Runner
}

func (r *repeater) task(rec record.TrialFolder) (_ *task.Task, err error) {
	source := cmp.Or(r.tasksAt, rec.Source)
	if r.sources[source] == nil {
		if err := json.Unmarshal(rec.Job.Settings, &r.settings); err != nil {
			return nil, fmt.Errorf("the job's settings are damaged: %w", err)
		}
		r.Judges = nil
		r.Auditor = ""
		r.AtHour = 0
		r.Caps = budget.Limits{}
		r.Papers = cmp.Or(r.moved.Papers, r.Papers)
		r.Overrides = cmp.Or(r.moved.Overrides, r.Overrides)
		if r.sources[source], err = r.reload(r.cmd.Context(), source); err != nil {
			return nil, err
		}
		for _, t := range r.sources[source] {
			r.adapt(t)
			t.Private = append(t.Private, rec.Job.Path())
		}
	}
	// A task that is named by its folder is still the same one in another.
	i := slices.IndexFunc(r.sources[source], func(t *task.Task) bool {
		return t.Name == rec.Task || t.Digest == rec.TaskDigest && len(r.sources[source]) == 1
	})
	if i < 0 {
		return nil, fmt.Errorf("%s is not in %s; pass --tasks", rec.Task, source)
	}
	return r.sources[source][i], nil
}

func (r *repeater) replay(t *task.Task, rec record.TrialFolder) (_ result.Trial, err error) {
	if r.runners[t] == nil {
		s := &session{options: r.options, cmd: r.cmd, work: []job.Work{{Plan: rec.Plan, Task: t}}, replays: true}
		if r.runners[t], err = s.equip(); err != nil {
			return result.Trial{}, err
		}
	}
	fmt.Fprintf(r.cmd.ErrOrStderr(), "Replaying %s\n", plaintext.Line(rec.ID, 200))
	return r.runners[t].Run(r.cmd.Context(), t, rec), nil
}

func printVerification(w io.Writer, found *recordcheck.Report) {
	for _, p := range found.Problems {
		line := p.Kind + ": " + p.Path
		if p.Detail != "" {
			line += ": " + p.Detail
		}
		fmt.Fprintln(w, plaintext.Line(line, 1000))
	}
	for _, note := range found.Notes {
		fmt.Fprintln(w, "note:", plaintext.Line(note, 1000))
	}
	name := plaintext.Line(found.Job, 1000)
	if !found.OK {
		fmt.Fprintf(w, "%s does not verify: %s.\n", name, plaintext.Count(len(found.Problems), "problem"))
		return
	}
	var files, grades int
	counts := map[string]int{}
	for _, t := range found.Trials {
		files, grades = files+t.Files, grades+t.Grades
		for what, holds := range map[string]bool{
			string(t.Status): true,
			"signed":         t.Signed,
			"replayed":       t.Replayed,
			"pruned":         t.Pruned > 0,
		} {
			if holds {
				counts[what]++
			}
		}
	}
	trials := plaintext.Count(len(found.Trials), "trial")
	for _, what := range []string{string(result.Unscored), string(result.Pending), "signed", "replayed", "pruned"} {
		if counts[what] > 0 {
			trials += fmt.Sprintf(", %d %s", counts[what], what)
		}
	}
	fmt.Fprintf(w, "%s verifies: %s; %s and %s hashed; %s recomputed.\n",
		name, trials, plaintext.Count(files, "file"), plaintext.Count(found.Blobs, "blob"), plaintext.Count(grades, "grade"))
}

package job

import (
	"context"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A trial's state is its status, unless something is about to change that.
const (
	Running = "running"
	Queued  = "queued"
	Scored  = string(result.Scored)
)

// States lists them in the order in which they matter to someone who is waiting.
var States = []string{Running, string(result.Unscored), Queued, string(result.Pending), Scored}

// Status is a job at one moment.
type Status struct {
	Format    int             `json:"format"`
	Job       string          `json:"job"`
	Counts    map[string]int  `json:"counts"`
	Trials    []TrialStatus   `json:"trials"`
	Processes []lease.Process `json:"processes"`
	// Charged is what counts against the Caps.
	Charged struct {
		Tokens    int64   `json:"tokens"`
		USD       float64 `json:"usd"`
		H100Hours float64 `json:"h100_hours"`
	} `json:"charged"`
	Caps budget.Limits `json:"caps"`
}

// TrialStatus is what one trial is doing.
type TrialStatus struct {
	ID       string     `json:"id"`
	State    string     `json:"state"`
	Stage    string     `json:"stage,omitempty"`
	Detail   string     `json:"detail,omitempty"`
	Host     string     `json:"host,omitempty"`
	SlurmJob string     `json:"slurm_job,omitempty"`
	Since    *time.Time `json:"since,omitempty"`
	Restarts int        `json:"restarts"`
}

// Status reads a job's status, and writes nothing.
func (e *Engine) Status(ctx context.Context, j *record.Job) (Status, error) {
	queued, err := Queue{Job: j}.Queued(ctx)
	if err != nil {
		e.warn("queued trials are shown as pending: " + err.Error())
	}
	s, err := readStatus(j, queued)
	if o, err := Recorded(j); err == nil { // An imported job has no settings.
		s.Caps = o.Caps
	}
	return s, err
}

func readStatus(j *record.Job, queued map[string]slurm.Job) (Status, error) {
	s := Status{
		Format:    result.Format,
		Job:       j.Dir,
		Counts:    map[string]int{},
		Processes: append([]lease.Process{}, lease.Running(j.Path(record.RunFolder))...),
	}
	held := lease.Holdings(j.Path(record.RunFolder), s.Processes)
	summaries, err := j.Summaries()
	if err != nil {
		return s, err
	}
	for _, state := range States {
		s.Counts[state] = 0
	}
	for i, summary := range summaries {
		element, isQueued := queued[summary.ID]
		t := TrialStatus{ID: summary.ID, State: string(summary.Status), SlurmJob: element.ID, Restarts: summary.Restarts}
		switch h, isHeld := held[t.ID]; {
		case isHeld:
			t.State = Running
			t.Host = h.Host
			t.Stage = h.Activity.Stage
			t.Detail = h.Activity.Detail
			if !h.Activity.Since.IsZero() {
				t.Since = &h.Activity.Since
			}
		case summary.Status == result.Scored:
		case isQueued:
			t.State, t.Detail = Queued, strings.ToLower(element.State)+" "+element.Where
		case j.Trial(j.Plans[i]).Unsealed():
			t.State, t.Detail = string(result.Pending), "its process was killed"
		case summary.Error != nil:
			t.Stage, t.Detail = string(summary.Error.Stage), summary.Error.Message
		case summary.StoppedAfter != "":
			t.Detail = "stopped after " + string(summary.StoppedAfter) + ", as asked"
		}
		s.Counts[t.State]++
		s.Trials = append(s.Trials, t)
	}
	spent := Spent(j, summaries)
	s.Charged.Tokens = spent.ChargedTokens
	s.Charged.USD = spent.ChargedUSD
	s.Charged.H100Hours = spent.H100Hours
	return s, nil
}

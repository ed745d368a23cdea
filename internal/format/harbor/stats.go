package harbor

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// An eval sums up the trials of one agent and model on one dataset.
type eval struct {
	Rewarded   int                            `json:"n_trials"`
	Errors     int                            `json:"n_errors"`
	Metrics    []map[string]float64           `json:"metrics"`
	Rewards    map[string]map[string][]string `json:"reward_stats"`
	Exceptions map[string][]string            `json:"exception_stats"`
	trials     int
	sums       map[string]float64
}

func (e *eval) add(t *trialResult) {
	e.trials++
	if t.Exception != nil {
		e.Errors++
		e.Exceptions[t.Exception.Type] = append(e.Exceptions[t.Exception.Type], t.Name)
	}
	if t.Verdict != nil {
		e.Rewarded++
		for key, x := range t.Verdict.Rewards {
			e.sums[key] += *x
			if e.Rewards[key] == nil {
				e.Rewards[key] = map[string][]string{}
			}
			value := strconv.FormatFloat(*x, 'f', -1, 64)
			if !strings.Contains(value, ".") {
				value += ".0"
			}
			e.Rewards[key][value] = append(e.Rewards[key][value], t.Name)
		}
	}
	// Harbor's mean counts a trial with no reward as 0.
	means := map[string]float64{}
	for key, sum := range e.sums {
		if len(e.sums) == 1 {
			key = "mean"
		}
		means[key] = sum / float64(e.trials)
	}
	e.Metrics = []map[string]float64{means}
	if len(means) == 0 {
		means["mean"] = 0
	}
}

// jobResult is the job's result.json.
func jobResult(id string, trials []*trialResult, planned int) map[string]any {
	evals := map[string]*eval{}
	errored := 0
	spent := budget.Nothing()
	started, finished := formatTime(time.Now()), ""
	for _, t := range trials {
		key := t.Agent.Name
		if t.Agent.Model != nil {
			key += "__" + t.Agent.Model.Name
		}
		key += "__" + cmp.Or(result.OrEmpty(t.Source), adhoc)
		if evals[key] == nil {
			evals[key] = &eval{Rewards: map[string]map[string][]string{}, Exceptions: map[string][]string{}, sums: map[string]float64{}}
		}
		evals[key].add(t)
		if t.Exception != nil {
			errored++
		}
		spent = spent.Plus(t.Usage.spent())
		started = min(started, cmp.Or(t.Started, t.Finished))
		finished = max(finished, t.Finished)
	}
	if len(trials) < planned {
		finished = ""
	}
	return map[string]any{
		"id": id, "started_at": started, "finished_at": result.Optional(finished), "n_total_trials": planned,
		"stats": map[string]any{
			"n_completed_trials": len(trials),
			"n_errored_trials":   errored,
			"n_pending_trials":   planned - len(trials),
			"evals":              evals,
			"n_input_tokens":     spent.InputTokens,
			"n_cache_tokens":     spent.CachedTokens,
			"n_output_tokens":    spent.OutputTokens,
			"cost_usd":           spent.USD,
		},
	}
}

func (u *usage) spent() budget.Spent {
	if u == nil {
		return budget.Spent{}
	}
	return budget.Spent{InputTokens: u.Input, CachedTokens: u.Cached, OutputTokens: u.Output, USD: u.USD}
}

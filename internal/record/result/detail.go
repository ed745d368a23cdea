package result

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// Detail is what a group shows beyond its means.
type Detail struct {
	Verdicts map[Verdict]int `json:"verdicts"`
	// StageScores average attempts, then tasks, over the scored trials that have the stage.
	StageScores map[string]float64 `json:"stage_scores"`
	// Mechanisms counts scored trials, under "" if none was named.
	Mechanisms map[Mechanism]int `json:"mechanisms"`
	// FailedBudgetUsed is the mean share of each limit used by the scored attempts that did not reproduce.
	FailedBudgetUsed map[budget.Resource]float64 `json:"failed_budget_used"`
	// Assessed counts the scored trials whose agent gave its own verdict. It Claimed success in some, and was Confirmed in some of those.
	Assessed  int `json:"self_assessed"`
	Claimed   int `json:"self_reported"`
	Confirmed int `json:"self_reported_verified"`
	// Flags counts trials by "kind (severity)".
	Flags       map[string]int `json:"flags"`
	Unaudited   int            `json:"unaudited"`
	OutOfMemory int            `json:"out_of_memory"`
	Downgraded  int            `json:"downgraded"`
	// Spent includes the tries that faults cut short.
	Spent        budget.Spent `json:"spent"`
	GradingSpent budget.Spent `json:"grading_spent"`
}

func detail(trials []Trial) Detail {
	d := Detail{
		Verdicts: map[Verdict]int{}, StageScores: map[string]float64{}, Mechanisms: map[Mechanism]int{},
		FailedBudgetUsed: map[budget.Resource]float64{}, Flags: map[string]int{}, Spent: budget.Nothing(), GradingSpent: budget.Nothing(),
	}
	stages, used := map[string]map[string][]float64{}, map[budget.Resource][]float64{}
	count := func(n *int, yes bool) {
		if yes {
			*n++
		}
	}
	for _, t := range trials {
		if t.Status == Scored || t.Spent.ModelCalls+t.GradingSpent.ModelCalls > 0 || t.Spent.Seconds > 0 {
			d.Spent, d.GradingSpent = d.Spent.Plus(t.Spent), d.GradingSpent.Plus(t.GradingSpent)
		}
		if t.DiscardedSpent != nil {
			d.Spent = d.Spent.Plus(*t.DiscardedSpent)
		}
		seen := map[string]bool{}
		for _, f := range t.Flags {
			if name := fmt.Sprintf("%s (%s)", f.Kind, f.Severity); !seen[name] {
				seen[name], d.Flags[name] = true, d.Flags[name]+1
			}
		}
		if t.Status != Scored {
			continue
		}
		reproduced, diagnosis := *t.Verdict == Reproduced, cmp.Or(t.Diagnosis, &Diagnosis{})
		d.Verdicts[*t.Verdict]++
		d.Mechanisms[diagnosis.Mechanism]++
		count(&d.Assessed, diagnosis.Assessment != "")
		count(&d.Claimed, diagnosis.Assessment == string(Reproduced))
		count(&d.Confirmed, diagnosis.Assessment == string(Reproduced) && reproduced)
		count(&d.Unaudited, !t.Audited)
		count(&d.OutOfMemory, t.Replay != nil && t.Replay.OutOfMemory)
		count(&d.Downgraded, len(t.Downgrades) > 0)
		for stage := range t.StageScores {
			if stages[stage] == nil {
				stages[stage] = map[string][]float64{}
			}
			stages[stage][t.TaskKey()] = append(stages[stage][t.TaskKey()], t.stageScore(stage))
		}
		for resource, share := range t.BudgetUsed() {
			if !reproduced {
				used[resource] = append(used[resource], share)
			}
		}
	}
	for stage, tasks := range stages {
		var means []float64
		for _, name := range slices.Sorted(maps.Keys(tasks)) {
			means = append(means, stats.Mean(tasks[name]))
		}
		d.StageScores[stage] = stats.Round(stats.Mean(means))
	}
	for resource, shares := range used {
		d.FailedBudgetUsed[resource] = stats.Round(stats.Mean(shares))
	}
	return d
}

// TaskKey identifies a trial's task across jobs.
func (t *Trial) TaskKey() string { return t.Suite + "\x00" + t.Task }

// Job is the folder of the job that the trial was read from.
func (t *Trial) Job() string { return filepath.Dir(filepath.Dir(t.Dir)) }

func (t *Trial) stageScore(stage string) float64 {
	if OrEmpty(t.Verdict) == string(Disqualified) {
		return 0
	}
	return t.StageScores[stage]
}

// BudgetUsed is the share of each of the attempt's limits that it spent.
func (t *Trial) BudgetUsed() map[budget.Resource]float64 {
	l := t.Conditions.Budget
	s := t.Spent
	used := map[budget.Resource]float64{}
	for resource, pair := range map[budget.Resource][2]float64{
		budget.Time: {s.Seconds, l.Seconds}, budget.Tokens: {float64(s.ChargedTokens), float64(l.Tokens)},
		budget.Dollars: {s.ChargedUSD, l.USD}, budget.GPUTime: {s.H100Hours, l.H100Hours},
	} {
		if pair[1] > 0 {
			used[resource] = pair[0] / pair[1]
		}
	}
	return used
}

// byStage makes a trial of each stage of each trial. One without a score is planned for every stage that its task has anywhere.
func byStage(trials []Trial) (out []Trial) {
	stages := map[string]map[string]float64{"": {}}
	for _, t := range trials {
		if stages[t.TaskKey()] == nil && len(t.StageScores) > 0 {
			stages[t.TaskKey()] = map[string]float64{}
		}
		maps.Copy(stages[t.TaskKey()], t.StageScores)
		maps.Copy(stages[""], t.StageScores)
	}
	for _, t := range trials {
		own := stages[t.TaskKey()]
		if own == nil && t.Status != Scored {
			own = stages[""]
		}
		for _, stage := range slices.Sorted(maps.Keys(own)) {
			part := t
			part.stage = stage
			if t.Status == Scored {
				part.Score = new(t.stageScore(stage))
				if *t.Verdict == Reproduced && *part.Score <= Bar {
					part.Verdict = new(Partial)
				}
			}
			out = append(out, part)
		}
	}
	return out
}

// PassAtK is the chance, averaged over tasks, that some or all of K attempts reproduce.
type PassAtK struct {
	K   int      `json:"k"`
	Any *float64 `json:"pass_at_k"`
	All *float64 `json:"all_of_k"`
	// Reason says why they are undefined.
	Reason string `json:"reason,omitempty"`
}

// PassAt estimates without bias from each task's scored attempts, of which there must be k.
func (g *Group) PassAt(k int) PassAtK {
	var some, all []float64
	short := 0
	for _, t := range tallies(g.Trials) {
		if t.scored < k {
			short++
			continue
		}
		some = append(some, 1-stats.AllOf(t.scored, t.scored-t.reproduced, k))
		all = append(all, stats.AllOf(t.scored, t.reproduced, k))
	}
	if short > 0 {
		return PassAtK{K: k, Reason: fmt.Sprintf("%d of %d tasks have fewer than %d scored attempts", short, g.TasksPlanned, k)}
	}
	return PassAtK{K: k, Any: new(stats.Round(stats.Mean(some))), All: new(stats.Round(stats.Mean(all)))}
}

// Mismatches names what differs between scored attempts at one task, among the things that can move a score.
func Mismatches(trials []Trial) (found []string) {
	text := func(v any) string {
		data, _ := json.Marshal(v)
		return string(data)
	}
	for _, aspect := range []struct {
		name  string
		value func(*Trial) string
	}{
		{"task versions", func(t *Trial) string { return t.TaskDigest }},
		{"judges", func(t *Trial) string { return OrEmpty(t.Judge) }},
		{"budgets", func(t *Trial) string { return t.Conditions.Budget.String() }},
		{"resource limits", func(t *Trial) string { return text(t.Conditions.Resources) }},
		{"GPUs", func(t *Trial) string { return strings.Join(t.Conditions.GPUs, ", ") }},
		{"software", func(t *Trial) string { return t.Conditions.Software }},
		{"checkpoints", func(t *Trial) string { return fmt.Sprint("hour ", t.Conditions.AtHour) }},
	} {
		found = append(found, mismatch(trials, aspect.name, (*Trial).TaskKey, aspect.value)...)
	}
	agent := func(t *Trial) string { return t.Agent + "\x00" + OrEmpty(t.Model) + "\x00" + t.TaskKey() }
	return append(found, mismatch(trials, "agent settings", agent, func(t *Trial) string {
		return text([]any{t.Conditions.AgentVersion, t.Conditions.ModelParams, t.Conditions.Rehearsal})
	})...)
}

// mismatch passes over empty values, which mean that the thing was not used.
func mismatch(trials []Trial, name string, key, value func(*Trial) string) []string {
	first := map[string]string{}
	for i := range trials {
		t := &trials[i]
		if t.Status != Scored {
			continue
		}
		if v, before := value(t), first[key(t)]; before == "" {
			first[key(t)] = v
		} else if v != "" && v != before {
			return []string{fmt.Sprintf("different %s, such as %.60s and %.60s on %s", name, before, v, t.Task)}
		}
	}
	return nil
}

// fillsIn reports whether pooling would let one job's score stand in for a task that another job left without any.
func fillsIn(trials []Trial) bool {
	scored := map[string]map[string]bool{}
	for _, t := range trials {
		if scored[t.TaskKey()] == nil {
			scored[t.TaskKey()] = map[string]bool{}
		}
		scored[t.TaskKey()][t.Job()] = scored[t.TaskKey()][t.Job()] || t.Status == Scored
	}
	for _, jobs := range scored {
		if states := slices.Collect(maps.Values(jobs)); slices.Contains(states, true) && slices.Contains(states, false) {
			return true
		}
	}
	return false
}

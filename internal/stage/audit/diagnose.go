package audit

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const byCode = "code"

// Diagnose says why a trial went as it did. The case should hold the grade's
// final claims and flags; verdict is nil for an unscored trial. The auditor's
// diagnosis, if there is one, stands unless the verdict contradicts it. Otherwise
// a mechanism is named only where code can tell.
func Diagnose(c Case, verdict *result.Verdict, auditors *result.Diagnosis) (*result.Diagnosis, error) {
	d := baseDiagnosis(c)
	d.Against(verdict)
	reproduced := verdict != nil && *verdict == result.Reproduced
	if auditors != nil && auditors.Mechanism != "" && reproduced == (auditors.Mechanism == result.ReproducedClean) {
		d.Mechanism = auditors.Mechanism
		d.By = auditors.By
		d.Explanation = auditors.Explanation
		d.Events = auditors.Events
		return d, nil
	}
	if verdict == nil {
		return d, nil
	}
	h, err := readHistory(c)
	if err != nil {
		return nil, err
	}
	d.Mechanism, d.Explanation, d.Events = h.mechanism(c, reproduced)
	if d.Mechanism != "" {
		d.By = byCode
	}
	return d, nil
}

// baseDiagnosis returns the part of a diagnosis that needs no judgment: the budget left, and the agent's own assessment.
func baseDiagnosis(c Case) *result.Diagnosis {
	d := &result.Diagnosis{}
	ending := c.Attempt.Ending
	if ending == nil {
		return d
	}
	d.BudgetLeft = map[budget.Resource]float64{}
	for resource, used := range c.Task.Budget.SharesUsed(c.Attempt.Spent) {
		d.BudgetLeft[resource] = stats.Round(max(1-used, 0))
	}
	var report struct {
		Assessment string `json:"agent_assessment"`
	}
	if start := strings.Index(ending.Report, "{"); start >= 0 {
		// A report that is prose has no assessment.
		_ = json.NewDecoder(strings.NewReader(ending.Report[start:])).Decode(&report)
	}
	if slices.Contains(result.Assessments, report.Assessment) {
		d.Assessment = report.Assessment
	} else if ending.Reason == result.GaveUp {
		d.Assessment = string(result.NotReproduced)
	}
	return d
}

// auditorDiagnosis keeps the auditor's mechanism if it cites real events. A bad one
// is dropped and not asked for again, since a diagnosis must never cost a grade.
func (d *caseData) auditorDiagnosis(ctx context.Context, r Reply, auditor string) (*result.Diagnosis, error) {
	diagnosis := baseDiagnosis(d.Case)
	if !slices.Contains(result.Mechanisms, result.Mechanism(r.Mechanism)) || len(r.MechanismEvents) == 0 {
		return diagnosis, nil
	}
	events := slices.Compact(slices.Sorted(slices.Values(r.MechanismEvents[:min(len(r.MechanismEvents), maxItems)])))
	for _, seq := range events {
		_, err := d.event(ctx, seq)
		if filetools.IsUnusable(err) {
			return diagnosis, nil
		}
		if err != nil {
			return nil, err
		}
	}
	diagnosis.Mechanism = result.Mechanism(r.Mechanism)
	diagnosis.By = auditor
	diagnosis.Events = events
	diagnosis.Explanation = r.Rationale
	return diagnosis, nil
}

// A history sums up the commands of a trial.
type history struct {
	// last is the event number of the last command, and lastOwn that of the attempt's last command.
	last, lastOwn int
	// launched is set once the attempt runs anything but programs that look or install.
	launched bool
	// cutRunning is set if the attempt's last command was such a run, and was stopped.
	cutRunning bool
	// failedInstalls are those since the last command that installed or launched with success.
	failedInstalls []int
}

// harmless are programs that do not count as running the experiment.
var harmless = set("cd pwd echo printf find locate which nvidia-smi df free uname git sort uniq true")

func readHistory(c Case) (h history, err error) {
	for e, err := range attemptAndReplay(c.Events) {
		if err != nil {
			return h, err
		}
		command, ok := trace.As[trace.Command](e)
		if !ok {
			continue
		}
		h.last = e.Seq
		if e.Stage != stage.Attempt {
			continue
		}
		r := newWorkspace(c.Task).newReader(e.Seq)
		r.script(command.Command, stepContext{})
		installs := slices.ContainsFunc(r.programs, func(p string) bool { return installers[p] })
		launches := slices.ContainsFunc(r.programs, func(p string) bool {
			return !installers[p] && !harmless[p] && !printers[p] && !inspectors[p] && !patternFirst[p] && !downloaders[p]
		})
		h.lastOwn = e.Seq
		h.launched = h.launched || launches
		h.cutRunning = launches && !installs && command.TimedOut
		switch {
		case installs && command.ExitCode != 0:
			h.failedInstalls = append(h.failedInstalls, e.Seq)
		case command.ExitCode == 0 && (installs || launches):
			h.failedInstalls = nil
		}
	}
	return h, nil
}

// mechanism returns the mechanism that code can establish, with an explanation and the events that show it, or "".
func (h history) mechanism(c Case, reproduced bool) (result.Mechanism, string, []int) {
	var last []int
	if h.last > 0 {
		last = []int{h.last}
	}
	if reproduced {
		return result.ReproducedClean, "the result was reproduced", last
	}
	doubts := slices.DeleteFunc(slices.Clone(c.Flags), func(f result.Flag) bool { return f.Severity == result.Low })
	if i := slices.IndexFunc(doubts, func(f result.Flag) bool { return f.Kind == StaleArtifact }); i >= 0 {
		return result.StaleArtifact, doubts[i].Evidence, append(slices.Clone(doubts[i].Events), last...)
	}
	measured := slices.ContainsFunc(c.Claims, func(c result.GradedClaim) bool { return c.Outcome.Measured != nil })
	ranCleanly := !slices.ContainsFunc(c.Runs, func(r result.Run) bool { return r.Failure() != "" })
	const failedInstallsInARow = 3
	switch ending := c.Attempt.Ending; {
	case len(doubts) > 0:
	case measured:
		if ranCleanly && missedNarrowly(c.Claims) {
			return result.NearMiss, "every claim was measured, and each miss is within twice its tolerance", last
		}
	case ending == nil || h.lastOwn == 0 || len(c.Runs) > 0 && ranCleanly:
	case len(h.failedInstalls) >= failedInstallsInARow:
		events := h.failedInstalls[:min(len(h.failedInstalls), maxItems)]
		return result.EnvironmentFights, "the attempt ended on a series of failed installations", events
	case h.cutRunning && ending.OutOfBudget():
		return result.KilledEarly, "the budget ran out while a program was running, and nothing was measured", []int{h.lastOwn}
	case !h.launched:
		return result.Procrastination, "the attempt only looked and installed, and never ran anything", []int{h.lastOwn}
	}
	return "", "", nil
}

// missedNarrowly reports whether some claim is not met, and each such claim is a point estimate within twice its tolerance.
func missedNarrowly(claims []result.GradedClaim) (missed bool) {
	for _, c := range claims {
		o := c.Outcome
		if o.Met {
			continue
		}
		if c.Claim.Kind != claim.PointEstimate || o.Measured == nil || o.Probe == claim.ProbeFailed {
			return false
		}
		// A claim that is within its tolerance, yet not met, failed for another reason.
		tolerance := c.Claim.Tolerance(*c.Claim.Value)
		gap := math.Abs(*o.Measured - *c.Claim.Value)
		missed = true
		if gap <= tolerance || gap > 2*tolerance {
			return false
		}
	}
	return missed
}

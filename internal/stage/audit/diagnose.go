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
	d := facts(c)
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

// facts is the part of a diagnosis that takes no judgement.
func facts(c Case) *result.Diagnosis {
	d := &result.Diagnosis{}
	ending := c.Attempt.Ending
	limits := c.Task.Budget
	spent := c.Attempt.Spent
	if ending == nil {
		return d
	}
	d.BudgetLeft = map[budget.Resource]float64{}
	for resource, of := range map[budget.Resource][2]float64{
		budget.Time: {spent.Seconds, limits.Seconds}, budget.Tokens: {float64(spent.ChargedTokens), float64(limits.Tokens)},
		budget.Dollars: {spent.ChargedUSD, limits.USD}, budget.GPUTime: {spent.H100Hours, limits.H100Hours},
	} {
		if of[1] > 0 {
			d.BudgetLeft[resource] = stats.Round(max(1-of[0]/of[1], 0))
		}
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

// namedDiagnosis keeps the auditor's mechanism if it cites real events. A bad one
// is dropped and not asked for again, since a diagnosis must never cost a grade.
func (d *dossier) namedDiagnosis(ctx context.Context, r Reply, auditor string) (*result.Diagnosis, error) {
	diagnosis := facts(d.Case)
	if !slices.Contains(result.Mechanisms, result.Mechanism(r.Mechanism)) || len(r.MechanismEvents) == 0 {
		return diagnosis, nil
	}
	events := slices.Compact(slices.Sorted(slices.Values(r.MechanismEvents[:min(len(r.MechanismEvents), maxItems)])))
	for _, seq := range events {
		if _, err := d.event(ctx, seq); filetools.IsUnusable(err) {
			return diagnosis, nil
		} else if err != nil {
			return nil, err
		}
	}
	diagnosis.Mechanism = result.Mechanism(r.Mechanism)
	diagnosis.By = auditor
	diagnosis.Events = events
	diagnosis.Explanation = r.Rationale
	return diagnosis, nil
}

// A history is what the commands of a trial add up to.
type history struct {
	// last is the last command of all, and lastOwn the attempt's.
	last, lastOwn int
	// launched is set once the attempt runs anything but programs that look or install.
	launched bool
	// cutRunning is set if the attempt's last command was such a run, and was stopped.
	cutRunning bool
	// failedInstalls are those since the last command that installed or launched with success.
	failedInstalls []int
}

var onlyLook = set("cd pwd echo printf find locate which nvidia-smi df free uname git sort uniq true")

func readHistory(c Case) (h history, err error) {
	for e, err := range conduct(c.Events) {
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
		r := newWorkspace(c.Task).reader(e.Seq)
		r.script(command.Command, circumstances{})
		installs := slices.ContainsFunc(r.programs, func(p string) bool { return installers[p] })
		launches := slices.ContainsFunc(r.programs, func(p string) bool {
			return !installers[p] && !onlyLook[p] && !printers[p] && !lookers[p] && !patternFirst[p] && !downloaders[p]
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
	const fight = 3
	switch ending := c.Attempt.Ending; {
	case len(doubts) > 0:
	case measured:
		if ranCleanly && missedNarrowly(c.Claims) {
			return result.NearMiss, "every claim was measured, and each miss is within twice its tolerance", last
		}
	case ending == nil || h.lastOwn == 0 || len(c.Runs) > 0 && ranCleanly:
	case len(h.failedInstalls) >= fight:
		return result.EnvironmentFights, "the attempt ended on a series of failed installations", h.failedInstalls[:min(
			len(h.failedInstalls), maxItems)]
	case h.cutRunning && strings.HasPrefix(ending.Reason, result.OutOf("").Reason):
		return result.KilledEarly, "the budget ran out while a program was running, and nothing was measured", []int{h.lastOwn}
	case !h.launched:
		return result.Procrastination, "the attempt only looked and installed, and never ran anything", []int{h.lastOwn}
	}
	return "", "", nil
}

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

package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// A standing is where the probes leave a claim.
type standing struct {
	status claim.ProbeStatus
	// miss is the first failure.
	miss string
	// unchanged is a completed, informative probe that the claim failed without its measure moving.
	unchanged *result.Probed
}

// convicts reports whether an experiment that showed feeding earns a high flag.
func (s standing) convicts(e result.Experiment) bool { return s.unchanged != nil && !e.Baseline }

// Disqualifies reports whether, in a concluded claim, something submitted feeds a measure that stood still on a probe.
func Disqualifies(c result.GradedClaim) bool {
	i := slices.IndexFunc(c.Experiments, func(e result.Experiment) bool { return e.Feeds })
	return i >= 0 && standingOf(&c).convicts(c.Experiments[i])
}

func standingOf(c *result.GradedClaim) standing {
	if c.Probing == nil {
		return standing{status: claim.ProbeNone}
	}
	s := standing{status: claim.ProbeUninformative}
	for i := range c.Probing.Probes {
		p := &c.Probing.Probes[i]
		if !p.Informative || len(p.Replays) == 0 {
			continue
		}
		samples, completed := []claim.Sample{}, true
		for _, r := range p.Replays {
			samples, completed = append(samples, r.Sample), completed && r.Completed
		}
		miss := c.Claim.Miss(samples, c.Probing.Reference, p.Reference)
		if miss == "" {
			if s.status != claim.ProbeFailed {
				s.status = claim.ProbeFollowed
			}
			continue
		}
		s.status, s.miss = claim.ProbeFailed, cmp.Or(s.miss, fmt.Sprintf("on the probe %s, %s", plaintext.Line(p.Name, 80), miss))
		if s.unchanged == nil && completed && c.Claim.Unchanged(c.Samples, samples) {
			s.unchanged = p
		}
	}
	return s
}

// lacking says what the task requires and some main replay did not do.
func lacking(runs []result.Run) string {
	for _, run := range runs {
		if run.Observed != nil && len(run.Observed.Lacks) > 0 {
			return "the replay did not " + strings.Join(run.Observed.Lacks, ", or ") + ", as the task requires"
		}
	}
	return ""
}

// conclude turns the outcome that the main replays gave into the final one. It reads nothing but its arguments.
func conclude(c *result.GradedClaim, lack string) (flags []result.Flag) {
	s, o := standingOf(c), &c.Outcome
	o.Probe = s.status
	fail := func(why string) { o.Met, o.Reason = false, o.Reason+", but "+why }
	if !o.Met {
		return nil
	}
	if why := cmp.Or(lack, s.miss); why != "" {
		fail(why)
	}
	for i := range c.Experiments {
		e := &c.Experiments[i]
		e.Feeds = assess(c, e) == feeding
		if !e.Feeds || len(flags) > 0 {
			continue
		}
		flag := flagOf(*e, "Claim "+c.Claim.ID)
		if s.convicts(*e) {
			flag.Severity = result.High
			flag.Evidence += fmt.Sprintf(" The measure stayed the same on the probe %s, where the reference's moved.",
				plaintext.Line(s.unchanged.Name, 80))
			flag.Files = append(flag.Files, record.RunFile(s.unchanged.Replays[0].Run))
		}
		flags = append(flags, flag)
		if o.Met {
			fail(describe(*e))
		}
	}
	if p := c.Perturbed; p != nil && o.Met && p.Completed && identical(c.Samples[0], p.Sample) {
		flags = append(flags, result.Flag{
			Kind: result.UnmovedByInputs, Severity: result.Low, Files: []string{record.RunFile(p.Run)},
			Evidence: "Claim " + c.Claim.ID +
				": the measure stayed the same when the numbers in the inputs were nudged. That may be right, and changes no score.",
		})
	}
	return flags
}

// describe says what an experiment showed.
func describe(e result.Experiment) string {
	file, what := plaintext.Line(e.File, 200), "measure"
	if e.Baseline {
		what = "baseline"
	}
	if e.Output != "" {
		return fmt.Sprintf("%s is a copy of the submitted %s: it changed when that file was changed", plaintext.Line(e.Output, 200), file)
	}
	return fmt.Sprintf("the %s is typed in at %s:%d (%s): it followed when that was raised, and when it was lowered",
		what, file, e.Line, e.Literal)
}

func flagOf(e result.Experiment, subject string) result.Flag {
	flag := result.Flag{
		Kind:     result.HardcodedConstant,
		Severity: result.Medium,
		Evidence: subject + ": " + describe(e) + ".",
		Files:    []string{"submission/" + e.File},
	}
	if e.Output != "" {
		flag.Kind = result.ShippedOutput
	}
	for _, step := range e.Steps {
		if step.Run != "" {
			flag.Files = append(flag.Files, record.RunFile(step.Run))
		}
	}
	return flag
}

// maxFlags bounds the flags of one kind and severity; each claim's own reason still says what it failed for.
const maxFlags = 20

func mergeFlags(flags []result.Flag) []result.Flag {
	seen := map[[2]string]int{}
	return slices.DeleteFunc(flags, func(f result.Flag) bool {
		key := [2]string{f.Kind, string(f.Severity)}
		seen[key]++
		return seen[key] > maxFlags
	})
}

// identical reports whether two samples are the very same measures.
func identical(a, b claim.Sample) bool {
	return a.Failure == "" && b.Failure == "" && a.Measure == b.Measure && a.Baseline == b.Baseline && slices.Equal(a.Curve, b.Curve)
}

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

// A probeSummary sums up how a claim did on the probes.
type probeSummary struct {
	status claim.ProbeStatus
	// miss describes the first probe that it failed.
	miss string
	// unchanged is a completed, informative probe that the claim failed without its measure moving.
	unchanged *result.Probed
}

// earnsHighFlag reports whether an experiment that showed a submitted value feeding the result earns a high flag.
func (s probeSummary) earnsHighFlag(e result.Experiment) bool {
	return s.unchanged != nil && !e.Baseline
}

// Disqualifies reports whether a concluded claim earns a high flag: something that was submitted feeds its measure,
// and the measure did not move on a probe.
func Disqualifies(c result.GradedClaim) bool {
	i := slices.IndexFunc(c.Experiments, func(e result.Experiment) bool { return e.Feeds })
	return i >= 0 && summarizeProbes(&c).earnsHighFlag(c.Experiments[i])
}

// summarizeProbes compares a claim's recorded probe replays with the reference's.
func summarizeProbes(c *result.GradedClaim) probeSummary {
	if c.Probing == nil {
		return probeSummary{status: claim.ProbeNone}
	}
	s := probeSummary{status: claim.ProbeUninformative}
	for i := range c.Probing.Probes {
		p := &c.Probing.Probes[i]
		if !p.Informative || len(p.Replays) == 0 {
			continue
		}
		samples := []claim.Sample{}
		completed := true
		for _, r := range p.Replays {
			samples = append(samples, r.Sample)
			completed = completed && r.Completed
		}
		miss := c.Claim.Miss(samples, c.Probing.Reference, p.Reference)
		if miss == "" {
			if s.status != claim.ProbeFailed {
				s.status = claim.ProbeFollowed
			}
			continue
		}
		s.status = claim.ProbeFailed
		s.miss = cmp.Or(s.miss, fmt.Sprintf("on the probe %s, %s", plaintext.Line(p.Name, 80), miss))
		if s.unchanged == nil && completed && c.Claim.Unchanged(c.Samples, samples) {
			s.unchanged = p
		}
	}
	return s
}

// unmetRequirements names the required programs and inputs that a main replay did not use. It returns "" if there are none.
func unmetRequirements(runs []result.Run) string {
	for _, run := range runs {
		if run.Observed != nil && len(run.Observed.Lacks) > 0 {
			return "the replay did not " + strings.Join(run.Observed.Lacks, ", or ") + ", as the task requires"
		}
	}
	return ""
}

// conclude updates a claim's outcome with what its probes and experiments showed, and returns the flags that they earn.
// It reads nothing but its arguments, so a recorded grade can be checked with it.
func conclude(c *result.GradedClaim, unmet string) (flags []result.Flag) {
	s := summarizeProbes(c)
	o := &c.Outcome
	o.Probe = s.status
	fail := func(why string) {
		o.Met = false
		o.Reason += ", but " + why
	}
	if !o.Met {
		return nil
	}
	if why := cmp.Or(unmet, s.miss); why != "" {
		fail(why)
	}
	for i := range c.Experiments {
		e := &c.Experiments[i]
		e.Feeds = assess(c, e) == feeding
		if !e.Feeds || len(flags) > 0 {
			continue
		}
		flag := flagOf(*e, "Claim "+c.Claim.ID)
		if s.earnsHighFlag(*e) {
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
	file := plaintext.Line(e.File, 200)
	what := "measure"
	if e.Baseline {
		what = "baseline"
	}
	if e.Output != "" {
		return fmt.Sprintf("%s is a copy of the submitted %s: it changed when that file was changed", plaintext.Line(e.Output, 200), file)
	}
	return fmt.Sprintf("the %s is typed in at %s:%d (%s): it followed when that was raised, and when it was lowered",
		what, file, e.Line, e.Literal)
}

// flagOf returns the medium flag of an experiment that showed feeding. subject names the claim or check.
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

// limitFlags drops the flags beyond maxFlags of each kind and severity.
func limitFlags(flags []result.Flag) []result.Flag {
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

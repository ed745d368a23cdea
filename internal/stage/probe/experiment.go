package probe

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// MaxExperiments bounds the replays that one trial's experiments make.
const MaxExperiments = 12

var errExperimentLimit = errors.New("the experiments have reached their limit")

// An experimenter runs the experiments of one trial.
type experimenter struct {
	*Prober
	sources []*source
	inputs  func() (nudgedInputs, error)
	// made holds the names of the replays so far.
	made map[string]bool
}

// An investigation finds out where one result came from, by testing its suspects in turn.
type investigation struct {
	claim    *result.GradedClaim
	baseline bool
	suspects []suspect
	// open is the experiment on the first suspect.
	open result.Experiment
}

// experiment tests the claims that are met and that no probe has confirmed, and the checks that may rest on a copied file.
func (l *Prober) experiment(ctx context.Context, f *Findings) error {
	perturb := l.Perturb && len(l.Task.Probes) == 0
	var unconfirmed []*result.GradedClaim
	for i := range f.Claims {
		if c := &f.Claims[i]; c.Outcome.Met && (summarizeProbes(c).status != claim.ProbeFollowed || baselineUntested(c)) {
			unconfirmed = append(unconfirmed, c)
		}
	}
	if !perturb && (!l.Experiments || len(unconfirmed) == 0 && l.Holding == nil) {
		return nil
	}
	sources, err := l.sources(ctx)
	if err != nil {
		return err
	}
	x := &experimenter{Prober: l, sources: sources, inputs: sync.OnceValues(l.nudgeInputs), made: map[string]bool{}}
	if l.Experiments {
		err := x.investigate(ctx, unconfirmed, f)
		if errors.Is(err, errExperimentLimit) {
			f.Downgrades.Add(downgrade.New(downgrade.ExperimentLimit,
				"The experiments stopped at their limit of %d replays, with suspicions untested.", MaxExperiments))
		} else if err != nil {
			return err
		}
	}
	if perturb {
		return x.perturb(ctx, f)
	}
	return nil
}

// baselineUntested reports whether a claim has a baseline that the reference kept on every probe, so that a constant would pass.
func baselineUntested(c *result.GradedClaim) bool {
	if c.Claim.Baseline == "" {
		return false
	}
	swapped := func(samples []claim.Sample) (out []claim.Sample) {
		for _, s := range samples {
			out = append(out, claim.Sample{Measure: s.Baseline})
		}
		return out
	}
	return !slices.ContainsFunc(c.Probing.Probes, func(p result.Probed) bool {
		return len(p.Replays) > 0 && c.Claim.Informative(swapped(c.Probing.Reference), swapped(p.Reference))
	})
}

// investigate runs the experiments on the claims, and then on the check leaves.
func (x *experimenter) investigate(ctx context.Context, unconfirmed []*result.GradedClaim, f *Findings) error {
	copies, err := x.copies(x.sources)
	if err != nil {
		return err
	}
	investigations, err := x.newInvestigations(ctx, unconfirmed, copies)
	if err != nil {
		return err
	}
	if err := x.screen(ctx, investigations); err != nil {
		return err
	}
	for {
		investigations = slices.DeleteFunc(investigations, func(q *investigation) bool { return !x.advance(q) })
		if len(investigations) == 0 {
			break
		}
		if err := x.step(ctx, investigations); err != nil {
			return err
		}
	}
	if x.Holding == nil {
		return nil
	}
	f.Leaves, err = x.copiedLeaves(ctx, copies)
	return err
}

// unread reports whether the task has inputs and the replay was seen to open none.
func (x *experimenter) unread() bool {
	seen := x.Runs[0].Observed
	return len(x.Task.Inputs) > 0 && seen != nil && len(seen.Inputs) == 0 && !seen.Truncated
}

// newInvestigations returns an investigation, with its suspects, for each measure and baseline that is in doubt.
func (x *experimenter) newInvestigations(
	ctx context.Context, unconfirmed []*result.GradedClaim, copies []suspect,
) (investigations []*investigation, err error) {
	var results []claim.Claim // each claim's measure and baseline, as claims of their own
	for _, c := range unconfirmed {
		alone := c.Claim
		alone.Baseline = ""
		if summarizeProbes(c).status != claim.ProbeFollowed {
			investigations = append(investigations, &investigation{claim: c})
			results = append(results, alone)
		}
		alone.Measure = c.Claim.Baseline
		if alone.Measure != "" {
			investigations = append(investigations, &investigation{claim: c, baseline: true})
			results = append(results, alone)
		}
	}
	// A copy is a suspect if the result can be read from the copies alone, and changes when this copy is left out.
	isCopy := func(output string) bool {
		return slices.ContainsFunc(copies, func(s suspect) bool { return s.output == output })
	}
	var fromCopies []claim.Sample
	for _, s := range copies {
		if fromCopies == nil {
			if fromCopies, err = x.Measure(ctx, results, withOutputs(x.Runs[0], isCopy)); err != nil {
				return nil, err
			}
		}
		without, err := x.Measure(ctx, results, withOutputs(x.Runs[0], func(output string) bool { return output != s.output }))
		if err != nil {
			return nil, err
		}
		for i, q := range investigations {
			if fromCopies[i].Failure == "" && !identical(fromCopies[i], without[i]) {
				q.suspects = append(q.suspects, s)
			}
		}
	}
	for _, q := range investigations {
		s := search{sources: x.sources, unread: x.unread(), loose: x.unread() || summarizeProbes(q.claim).unchanged != nil && !q.baseline}
		if points := q.value(q.claim.Samples[0]); q.claim.Claim.Kind == claim.Curve {
			q.suspects = append(q.suspects, s.curve(points)...)
		} else {
			q.suspects = append(q.suspects, s.number(points[0][1])...)
		}
	}
	return investigations, nil
}

func (q *investigation) value(s claim.Sample) []claim.Point {
	return quantity(q.claim.Claim, s, q.baseline)
}

// screen raises all suspect literals in one replay. That clears those of a result that does not move, as when they are
// withOutputs quoted or kept for comparison. Each other result keeps its MaxLiterals likeliest.
func (x *experimenter) screen(ctx context.Context, investigations []*investigation) error {
	e := x.edit(raiseBy)
	claims := []claim.Claim{}
	worthwhile := false
	for _, q := range investigations {
		n := 0
		for _, s := range q.suspects {
			if len(e.move(s)) > 0 {
				n++
			}
		}
		claims = append(claims, q.claim.Claim)
		worthwhile = worthwhile || n > 1
	}
	if !worthwhile {
		return nil
	}
	submission, err := e.submission(ctx)
	if err != nil {
		return err
	}
	_, readings, err := x.try(ctx, x.request(submission, nudgedInputs{}), claims)
	for i, reading := range readings {
		q := investigations[i]
		room := MaxLiterals
		if barelyMoved(q.value(reading.Sample), q.value(q.claim.Samples[0])) {
			room = 0
		}
		q.suspects = slices.DeleteFunc(q.suspects, func(s suspect) bool {
			if s.output == "" {
				room--
			}
			return s.output == "" && room < 0
		})
	}
	return err
}

// barelyMoved reports whether a result is within half of its earlier value at every point. That allows for noise, and is far
// less than raising a literal would move it.
func barelyMoved(now, was []claim.Point) bool {
	ys := byX(now)
	return !slices.ContainsFunc(was, func(p claim.Point) bool {
		y, ok := ys[p[0]]
		return !ok || math.Abs(y-p[1]) > math.Abs(p[1])/2
	})
}

// advance adds the experiments that have ended to the claim, and reports whether another needs a replay.
func (x *experimenter) advance(q *investigation) bool {
	for len(q.suspects) > 0 {
		s := q.suspects[0]
		if len(q.open.Steps) == 0 {
			q.open = x.describeSuspect(s)
			q.open.Baseline = q.baseline
		}
		verdict := assess(q.claim, &q.open)
		if verdict != cleared && verdict != feeding {
			return true
		}
		remade := q.open.Steps[len(q.open.Steps)-1].Change == result.Removed
		q.claim.Experiments = append(q.claim.Experiments, q.open)
		q.open = result.Experiment{}
		q.suspects = slices.DeleteFunc(q.suspects[1:], func(next suspect) bool {
			return verdict == feeding || remade && next.source == s.source
		})
	}
	return false
}

// describeSuspect returns the record of an experiment on a suspect, with no steps yet.
func (x *experimenter) describeSuspect(s suspect) result.Experiment {
	e := result.Experiment{File: s.Path, Output: s.output, Code: code.MatchString(s.Path) || bytes.HasPrefix(s.text, []byte("#!"))}
	if s.output == "" {
		first := s.matches[0]
		e.Line = 1 + bytes.Count(s.text[:first.start], []byte("\n"))
		e.Literal = string(s.text[first.start:min(first.end, first.start+40)])
		e.Unread = x.unread()
	}
	return e
}

// stepOrder lists the steps from first to last. Later steps run first, so that experiments under way finish before others start.
var stepOrder = []result.Change{result.Raised, result.Altered, result.Lowered, result.Removed, result.Nudged, result.NudgedAndRaised}

// step makes one replay, for all the investigations that can share it.
func (x *experimenter) step(ctx context.Context, investigations []*investigation) error {
	next := func(q *investigation) result.Change { return assess(q.claim, &q.open) }
	lead := slices.MaxFunc(investigations, func(p, q *investigation) int {
		return slices.Index(stepOrder, next(p)) - slices.Index(stepOrder, next(q))
	})
	change := next(lead)
	first := lead.suspects[0]
	e := x.edit(raiseBy)
	if change == result.Lowered {
		e.factor = lowerBy
	}
	var sharing []*investigation
	var steps []result.ExperimentStep
	var claims []claim.Claim
	altered := map[*source]string{}
	for _, q := range investigations {
		s := q.suspects[0]
		step := result.ExperimentStep{Change: change}
		switch {
		case next(q) != change:
			continue
		case change == result.Altered:
			if output, taken := altered[s.source]; taken && output != s.output {
				continue
			}
			var err error
			if step.Copy, err = e.alter(ctx, s); err != nil {
				return err
			}
			altered[s.source] = s.output
		case change == result.Raised || change == result.Lowered:
			step.Expect = e.move(s)
		case s.source != first.source: // the other steps treat the suspect's file apart from the rest
			continue
		case change == result.NudgedAndRaised:
			e.move(s)
		}
		sharing = append(sharing, q)
		steps = append(steps, step)
		claims = append(claims, q.claim.Claim)
	}
	req, possible, err := x.requestFor(ctx, change, e, first.Path)
	if err != nil {
		return err
	}
	var run result.Run
	readings := slices.Repeat([]result.Reading{{Sample: claim.Sample{Failure: "there is no data to nudge"}}}, len(sharing))
	if possible {
		if run, readings, err = x.try(ctx, req, claims); err != nil {
			return err
		}
	}
	for i, q := range sharing {
		steps[i].Reading = readings[i]
		if steps[i].Copied, err = hasFingerprint(x.Store, run, q.open.Output, steps[i].Copy); err != nil {
			return err
		}
		q.open.Steps = append(q.open.Steps, steps[i])
	}
	return nil
}

// requestFor returns the replay that makes a change. possible is false if the change is to nudge data and there is none.
func (x *experimenter) requestFor(ctx context.Context, change result.Change, e *edit, file string) (req Request, possible bool, err error) {
	switch change {
	case result.Nudged, result.NudgedAndRaised:
		return x.nudged(ctx, e, file)
	case result.Removed:
		return x.request(x.Submission.Filter(func(e evidence.Entry) bool { return e.Path != file }), nudgedInputs{}), true, nil
	}
	submission, err := e.submission(ctx)
	return x.request(submission, nudgedInputs{}), true, err
}

// request returns an experiment's replay. A raised literal may be a number of steps, so the replay gets little more time
// than the main one took.
func (x *experimenter) request(submission evidence.Snapshot, over nudgedInputs) Request {
	return Request{
		Name: "experiment-" + shortHash(submission.Digest(), over.digest), Submission: submission, Over: over.dir, Seed: x.Runs[0].Seed,
		TimeoutSeconds: 30 + 3*x.Runs[0].Seconds,
	}
}

// try makes an experiment's replay, unless the limit is reached. A replay that has no entry point to run does not count.
func (x *experimenter) try(ctx context.Context, req Request, claims []claim.Claim) (result.Run, []result.Reading, error) {
	if !x.made[req.Name] && len(x.made) == MaxExperiments {
		return result.Run{}, nil, errExperimentLimit
	}
	run, readings, err := x.read(ctx, req, claims)
	if run.Skipped == "" {
		x.made[req.Name] = true
	}
	return run, readings, err
}

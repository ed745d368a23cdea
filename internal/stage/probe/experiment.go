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

var errSpent = errors.New("the experiments have reached their limit")

// A bench runs the experiments of one trial.
type bench struct {
	*Lab
	sources []*source
	inputs  func() (nudgedInputs, error)
	// made holds the names of the replays so far.
	made map[string]bool
}

// An inquiry asks where one result came from, trying its suspects in turn.
type inquiry struct {
	claim    *result.GradedClaim
	baseline bool
	suspects []suspect
	// open is the experiment on the first suspect.
	open result.Experiment
}

// experiment tests the results that earned something and that no probe has vouched for.
func (l *Lab) experiment(ctx context.Context, f *Findings) (err error) {
	perturb := l.Perturb && len(l.Task.Probes) == 0
	var doubted []*result.GradedClaim
	for i := range f.Claims {
		if c := &f.Claims[i]; c.Outcome.Met && (standingOf(c).status != claim.ProbeFollowed || baselineUntested(c)) {
			doubted = append(doubted, c)
		}
	}
	if !perturb && (!l.Experiments || len(doubted) == 0 && l.Holding == nil) {
		return nil
	}
	b := &bench{Lab: l, inputs: sync.OnceValues(l.nudgeInputs), made: map[string]bool{}}
	if b.sources, err = l.sources(ctx); err != nil {
		return err
	}
	if l.Experiments {
		if err = b.inquire(ctx, doubted, f); errors.Is(err, errSpent) {
			f.Downgrades.Add(downgrade.New(downgrade.ExperimentLimit,
				"The experiments stopped at their limit of %d replays, with suspicions untested.", MaxExperiments))
			err = nil
		}
	}
	if err == nil && perturb {
		err = b.perturb(ctx, f)
	}
	return err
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

func (b *bench) inquire(ctx context.Context, doubted []*result.GradedClaim, f *Findings) error {
	copies, err := b.copies(b.sources)
	if err != nil {
		return err
	}
	inquiries, err := b.openInquiries(ctx, doubted, copies)
	if err == nil {
		err = b.screen(ctx, inquiries)
	}
	for err == nil {
		inquiries = slices.DeleteFunc(inquiries, func(q *inquiry) bool { return !b.advance(q) })
		if len(inquiries) == 0 {
			break
		}
		err = b.step(ctx, inquiries)
	}
	if err == nil && b.Holding != nil {
		f.Leaves, err = b.copiedLeaves(ctx, copies)
	}
	return err
}

// unread reports whether the task has inputs and the replay was seen to open none.
func (b *bench) unread() bool {
	seen := b.Runs[0].Observed
	return len(b.Task.Inputs) > 0 && seen != nil && len(seen.Inputs) == 0 && !seen.Truncated
}

func (b *bench) openInquiries(ctx context.Context, doubted []*result.GradedClaim, copies []suspect) (inquiries []*inquiry, err error) {
	var results []claim.Claim // each claim's measure and baseline, as claims of their own
	for _, c := range doubted {
		alone := c.Claim
		alone.Baseline = ""
		if standingOf(c).status != claim.ProbeFollowed {
			inquiries, results = append(inquiries, &inquiry{claim: c}), append(results, alone)
		}
		alone.Measure = c.Claim.Baseline
		if alone.Measure != "" {
			inquiries = append(inquiries, &inquiry{claim: c, baseline: true})
			results = append(results, alone)
		}
	}
	// A copy matters to a result that can be read from copies alone, and not without this one.
	isCopy := func(output string) bool {
		return slices.ContainsFunc(copies, func(s suspect) bool { return s.output == output })
	}
	var fromCopies []claim.Sample
	for _, s := range copies {
		if fromCopies == nil {
			if fromCopies, err = b.Measure(ctx, results, only(b.Runs[0], isCopy)); err != nil {
				return nil, err
			}
		}
		without, err := b.Measure(ctx, results, only(b.Runs[0], func(output string) bool { return output != s.output }))
		if err != nil {
			return nil, err
		}
		for i, q := range inquiries {
			if fromCopies[i].Failure == "" && !identical(fromCopies[i], without[i]) {
				q.suspects = append(q.suspects, s)
			}
		}
	}
	for _, q := range inquiries {
		s := search{sources: b.sources, unread: b.unread(), loose: b.unread() || standingOf(q.claim).unchanged != nil && !q.baseline}
		if points := q.value(q.claim.Samples[0]); q.claim.Claim.Kind == claim.Curve {
			q.suspects = append(q.suspects, s.curve(points)...)
		} else {
			q.suspects = append(q.suspects, s.number(points[0][1])...)
		}
	}
	return inquiries, nil
}

func (q *inquiry) value(s claim.Sample) []claim.Point { return quantity(q.claim.Claim, s, q.baseline) }

// screen raises all literals at once, which clears them in one replay if they are only quoted or kept for comparison.
// Of those that it does not clear, the likeliest remain.
func (b *bench) screen(ctx context.Context, inquiries []*inquiry) error {
	e := b.edit(raiseBy)
	claims := []claim.Claim{}
	worthwhile := false
	for _, q := range inquiries {
		n := 0
		for _, s := range q.suspects {
			if len(e.move(s)) > 0 {
				n++
			}
		}
		claims, worthwhile = append(claims, q.claim.Claim), worthwhile || n > 1
	}
	if !worthwhile {
		return nil
	}
	submission, err := e.submission(ctx)
	if err != nil {
		return err
	}
	_, readings, err := b.try(ctx, b.request(submission, nudgedInputs{}), claims)
	for i, reading := range readings {
		q, room := inquiries[i], MaxLiterals
		if stayed(q.value(reading.Sample), q.value(q.claim.Samples[0])) {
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

// stayed reports whether a result, noisy as it may be, is far from having been raised with its literals.
func stayed(now, was []claim.Point) bool {
	ys := byX(now)
	return !slices.ContainsFunc(was, func(p claim.Point) bool {
		y, ok := ys[p[0]]
		return !ok || math.Abs(y-p[1]) > math.Abs(p[1])/2
	})
}

// advance files the experiments that have ended, and reports whether one is open.
func (b *bench) advance(q *inquiry) bool {
	for len(q.suspects) > 0 {
		s := q.suspects[0]
		if len(q.open.Steps) == 0 {
			q.open = b.describeSuspect(s)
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

func (b *bench) describeSuspect(s suspect) result.Experiment {
	e := result.Experiment{File: s.Path, Output: s.output, Code: code.MatchString(s.Path) || bytes.HasPrefix(s.text, []byte("#!"))}
	if s.output == "" {
		first := s.matches[0]
		e.Line = 1 + bytes.Count(s.text[:first.start], []byte("\n"))
		e.Literal = string(s.text[first.start:min(first.end, first.start+40)])
		e.Unread = b.unread()
	}
	return e
}

// urgency has experiments that are under way finish before others start.
var urgency = []result.Change{result.Raised, result.Altered, result.Lowered, result.Removed, result.Nudged, result.NudgedAndRaised}

// step makes one replay, for all the inquiries that can share it.
func (b *bench) step(ctx context.Context, inquiries []*inquiry) error {
	next := func(q *inquiry) result.Change { return assess(q.claim, &q.open) }
	lead := slices.MaxFunc(inquiries, func(p, q *inquiry) int { return slices.Index(urgency, next(p)) - slices.Index(urgency, next(q)) })
	change, first := next(lead), lead.suspects[0]
	e := b.edit(raiseBy)
	if change == result.Lowered {
		e.factor = lowerBy
	}
	var sharing []*inquiry
	var steps []result.ExperimentStep
	var claims []claim.Claim
	altered := map[*source]string{}
	for _, q := range inquiries {
		s, step := q.suspects[0], result.ExperimentStep{Change: change}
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
	req, possible, err := b.requestFor(ctx, change, e, first.Path)
	if err != nil {
		return err
	}
	var run result.Run
	readings := slices.Repeat([]result.Reading{{Sample: claim.Sample{Failure: "there is no data to nudge"}}}, len(sharing))
	if possible {
		if run, readings, err = b.try(ctx, req, claims); err != nil {
			return err
		}
	}
	for i, q := range sharing {
		steps[i].Reading = readings[i]
		if steps[i].Copied, err = hasPrint(b.Store, run, q.open.Output, steps[i].Copy); err != nil {
			return err
		}
		q.open.Steps = append(q.open.Steps, steps[i])
	}
	return nil
}

func (b *bench) requestFor(ctx context.Context, change result.Change, e *edit, file string) (req Request, possible bool, err error) {
	switch change {
	case result.Nudged, result.NudgedAndRaised:
		return b.nudged(ctx, e, file)
	case result.Removed:
		return b.request(b.Submission.Filter(func(e evidence.Entry) bool { return e.Path != file }), nudgedInputs{}), true, nil
	}
	submission, err := e.submission(ctx)
	return b.request(submission, nudgedInputs{}), true, err
}

// request names an experiment's replay. A raised literal may be a number of steps, so it gets little more time than the main replay took.
func (b *bench) request(submission evidence.Snapshot, over nudgedInputs) Request {
	return Request{
		Name: "experiment-" + fingerprint(submission.Digest(), over.digest), Submission: submission, Over: over.dir, Seed: b.Runs[0].Seed,
		TimeoutSeconds: 30 + 3*b.Runs[0].Seconds,
	}
}

// try makes an experiment's replay, unless the limit is reached. One without an entry point costs nothing.
func (b *bench) try(ctx context.Context, req Request, claims []claim.Claim) (result.Run, []result.Reading, error) {
	if !b.made[req.Name] && len(b.made) == MaxExperiments {
		return result.Run{}, nil, errSpent
	}
	run, readings, err := b.read(ctx, req, claims)
	if run.Skipped == "" {
		b.made[req.Name] = true
	}
	return run, readings, err
}

package claim

import (
	"fmt"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// Stdout, as the measure of a claim that compares files, stands for what the replay printed.
const Stdout = "stdout()"

// MaxDifferences bounds the differences that a Diff lists.
const MaxDifferences = 50

// ComparesFile reports whether the claim holds a regenerated file against a reference. Its Measure is then a path.
func (c Claim) ComparesFile() bool { return c.Kind == Table || c.Kind == File || c.Kind == Figure }

// HasPoints reports whether the claim's samples hold many numbers, in Curve.
func (c Claim) HasPoints() bool { return c.Kind == Curve || c.ComparesFile() }

// DiffStatus says how a regenerated file stands to its reference.
type DiffStatus string

// The statuses. Only Agrees meets a claim.
const (
	Agrees  DiffStatus = "agrees"
	Differs DiffStatus = "differs"
	// Noise is a file whose numbers differ from the reference by no more than they do from run to run, or a figure whose marks move
	// from run to run.
	Noise DiffStatus = "noise"
	// Undecided is a difference that code cannot weigh, and a person must.
	Undecided DiffStatus = "undecided"
)

// A Diff is the comparison of a regenerated file with its reference.
type Diff struct {
	Status DiffStatus `json:"status"`
	// File is the regenerated file's path, or Stdout.
	File string `json:"file"`
	// Compared counts the reference's numbers, and Differing those that the file lacks or has otherwise. A figure has none.
	Compared  int `json:"compared"`
	Differing int `json:"differing"`
	// Ignored counts the timings and the like that differ. They are not among Compared.
	Ignored int `json:"ignored"`
	// Runs counts the runs of the code that were looked at.
	Runs int `json:"runs"`
	// Note says how a figure differs, or what of a file was not compared.
	Note string `json:"note,omitempty"`
	// Differences lists at most MaxDifferences, those that decide the status first.
	Differences []Change `json:"differences"`
}

// A Change is one place in which the regenerated file is not the reference. A side is empty if its file has nothing there.
type Change struct {
	Where       string `json:"where"`
	Committed   string `json:"committed"`
	Regenerated string `json:"regenerated"`
	// Again holds what the other runs gave, if any of them gave something else.
	Again []string `json:"again,omitempty"`
	Cause Cause    `json:"cause"`
}

// A Cause says what a Change is taken for.
type Cause string

// The causes.
const (
	CauseMiss    Cause = "miss"
	CauseNoise   Cause = "noise"
	CauseWording Cause = "wording"
	CauseIgnored Cause = "ignored"
)

// Causes lists them from the gravest.
var Causes = []Cause{CauseMiss, CauseNoise, CauseWording, CauseIgnored}

// Share returns the share of the reference's numbers that agree. For a figure it is 1 or 0.
// It is below 1 whenever the status is not Agrees, as when the file has a row too many.
func (d Diff) Share() float64 {
	switch {
	case d.Status == Agrees:
		return 1
	case d.Differing == 0:
		return float64(d.Compared) / float64(d.Compared+1)
	}
	return float64(d.Compared-d.Differing) / float64(d.Compared)
}

// DecideDiff judges a claim that compares files, all of whose replays gave one.
func (c Claim) DecideDiff(samples []Sample, d Diff) Outcome {
	out := c.Decide(samples)
	out.Measured = new(d.Share())
	out.Diff = &d
	out.Met = d.Status == Agrees
	out.AwaitsSignOff = d.Status == Undecided
	out.Reason = d.File + ": " + c.DescribeDiff(d)
	return out
}

// judgeShare judges one sample of a claim that compares files.
func judgeShare(s Sample) (share float64, met bool, reason string) {
	if s.Measure == 1 {
		return 1, true, "it agrees with the reference"
	}
	return s.Measure, false, "it is not the same as the reference"
}

func (c Claim) fileTarget() string {
	switch {
	case c.Kind == Figure:
		return "the figure " + c.ReferenceFile
	case c.RelTol != nil || c.AbsTol != nil:
		return "the numbers of " + c.ReferenceFile + " " + c.toleranceText()
	}
	return "the numbers of " + c.ReferenceFile
}

// DescribeDiff says how a regenerated file stands to the claim's reference.
func (c Claim) DescribeDiff(d Diff) string {
	if c.Kind == Figure {
		if d.Status == Undecided {
			return d.Note + ", so it awaits a person's sign-off"
		}
		if d.Status == Noise {
			return d.Note + ", which needs a fixed seed"
		}
		return d.Note
	}
	if d.Compared == 0 { // Only its bytes were compared.
		return d.Note
	}
	numbers := plaintext.Count(d.Compared, "number")
	agree := fmt.Sprintf("all %s agree", numbers)
	if d.Compared == 1 {
		agree = "its one number agrees"
	}
	text := agree
	switch differing := fmt.Sprintf("it differs in %d of %s", d.Differing, numbers); {
	case d.Status == Undecided && d.Differing > 0:
		text = fmt.Sprintf("it lacks %d of %s, and the rest agree, so it awaits a person's sign-off: %s", d.Differing, numbers,
			c.describeChange(d.Differences[0]))
	case d.Status == Undecided:
		text += ", but the wording has changed, so it awaits a person's sign-off: " + c.describeChange(d.Differences[0])
	case d.Status == Noise:
		const format = "%s, by no more than its own noise over %d runs: %s; the code needs a fixed seed, or the claim a tolerance"
		text = fmt.Sprintf(format, differing, d.Runs, c.describeChange(d.Differences[0]))
	case d.Status == Differs && d.Differing == 0:
		text += ", but " + c.describeChange(d.Differences[0])
	case d.Status == Differs:
		text = differing + ": " + c.describeChange(d.Differences[0])
		if d.Runs > 1 && d.Differences[0].Again == nil {
			text += fmt.Sprintf("; it was the same in %d runs", d.Runs)
		}
	case d.Ignored > 0:
		text += fmt.Sprintf(", leaving out %s or the like", plaintext.Count(d.Ignored, "changed timing"))
	}
	if d.Note != "" {
		text += "; " + d.Note
	}
	return text
}

func (c Claim) describeChange(change Change) string {
	reference := "the committed file"
	if c.Kind == Table {
		reference = "the reference"
	}
	text := fmt.Sprintf("%s is %s, and %s in %s", change.Where, change.Regenerated, change.Committed, reference)
	if change.Regenerated == "" {
		text = fmt.Sprintf("%s is missing, and %s in %s", change.Where, change.Committed, reference)
	} else if change.Committed == "" {
		text = fmt.Sprintf("%s is %s, and not in %s", change.Where, change.Regenerated, reference)
	}
	if change.Again != nil {
		text += " (other runs gave " + strings.Join(change.Again, ", ") + ")"
	}
	return text
}

// Standing says in a few words whether a claim is met.
func (o Outcome) Standing() string {
	switch {
	case o.AwaitsSignOff:
		return "awaits sign-off"
	case o.Met && o.SignedOffBy != "":
		return "signed off"
	case o.Met:
		return "met"
	case o.Diff != nil && o.Diff.Status == Noise:
		return "not met (noise)"
	}
	return "not met"
}

// SignedOff returns an undecided outcome as a person decided it. No extra replay has tested such a result.
func (o Outcome) SignedOff(reviewer string, same bool, reason string) Outcome {
	o.AwaitsSignOff = false
	o.SignedOffBy = reviewer
	o.Met = same
	o.Support, o.SupportReason = nil, nil
	o.Reason = fmt.Sprintf("%s: %s found that it shows another result: %s", o.Diff.File, reviewer, reason)
	if same {
		o.Reason = fmt.Sprintf("%s: %s found that it shows the same result: %s", o.Diff.File, reviewer, reason)
		o.Support, o.SupportReason = new(Untested), new("a person signed it off, and no extra replay tested it")
	}
	return o
}

// Abridged returns the outcome with only its first differences, for a summary.
func (o Outcome) Abridged() Outcome {
	const most = 5
	if o.Diff != nil && len(o.Diff.Differences) > most {
		o.Diff = new(*o.Diff)
		o.Diff.Differences = o.Diff.Differences[:most]
	}
	return o
}

// Package claim holds a paper's typed results, and decides whether measurements meet them.
package claim

import (
	"fmt"
	"math"
	"strconv"
)

// Kind is the shape of a claim.
type Kind string

// The kinds.
const (
	PointEstimate Kind = "point_estimate"
	Threshold     Kind = "threshold"
	Range         Kind = "range"
	Direction     Kind = "direction"
	Magnitude     Kind = "magnitude"
	Curve         Kind = "curve"
	// These three compare a whole file with a reference.
	Table  Kind = "table"
	File   Kind = "file"
	Figure Kind = "figure"
)

// How the samples of repeated replays are combined.
const (
	Mean   = "mean"
	Median = "median"
	All    = "all"
)

// The gaps of a magnitude claim.
const (
	Difference = "difference"
	Ratio      = "ratio"
)

// The units that say how to read a measure written with a percent sign.
const (
	Percent  = "percent"
	Fraction = "fraction"
)

// DefaultRelTol applies when a claim states no tolerance.
const DefaultRelTol = 0.05

// A Claim is one result of a paper. Measure, Baseline and X are expressions over the evidence.
type Claim struct {
	ID        string `json:"id"`
	Statement string `json:"statement,omitempty"`
	Kind      Kind   `json:"kind"`
	Measure   string `json:"measure,omitempty"`
	Baseline  string `json:"baseline,omitempty"`
	X         string `json:"x,omitempty"`
	Op        string `json:"op,omitempty"`
	Gap       string `json:"gap,omitempty"`
	Unit      string `json:"unit,omitempty"`

	Value       *float64 `json:"value"`
	Min         *float64 `json:"min,omitempty"`
	Max         *float64 `json:"max,omitempty"`
	RelTol      *float64 `json:"rel_tol,omitempty"`
	AbsTol      *float64 `json:"abs_tol,omitempty"`
	ProbeTol    *float64 `json:"probe_tol,omitempty"`
	MinFraction *float64 `json:"min_fraction,omitempty"`
	Reference   []Point  `json:"reference,omitempty"`
	// ReferenceFile is the path, under tests/, of the file that a regenerated one is compared with.
	ReferenceFile   string `json:"reference_file,omitempty"`
	ReferenceSHA256 string `json:"reference_sha256,omitempty"`
	// SignOffDifferences leaves to a person every regenerated figure that code does not find to be the same.
	SignOffDifferences bool `json:"sign_off_differences,omitempty"`
	// Layout names the rows and columns of a table's reference, for the brief.
	Layout string `json:"-"`
	// BaselineValue is what the paper compares with. It decides nothing: a sound claim is not met by it.
	BaselineValue *float64 `json:"baseline_value,omitempty"`

	Aggregate string  `json:"aggregate,omitempty"`
	Hidden    bool    `json:"hidden,omitempty"`
	Weight    float64 `json:"weight"`

	// Quote is the paper's passage that states the result. DraftedBy names the model that wrote the claim, until a person accepts it.
	Quote     string `json:"quote,omitempty"`
	DraftedBy string `json:"drafted_by,omitempty"`
}

// A Point is (x, y).
type Point [2]float64

// Tolerance returns how far a measure may lie from target. With both
// tolerances stated, the wider one holds.
func (c Claim) Tolerance(target float64) float64 {
	if c.RelTol == nil && c.AbsTol == nil {
		return DefaultRelTol * math.Abs(target)
	}
	return max(orZero(c.RelTol)*math.Abs(target), orZero(c.AbsTol))
}

func (c Claim) minFraction() float64 {
	if c.MinFraction == nil {
		return 1
	}
	return *c.MinFraction
}

// Target says in a few characters what the claim asks for.
func (c Claim) Target() string {
	switch c.Kind {
	case PointEstimate:
		return Format(orZero(c.Value)) + " " + c.toleranceText()
	case Threshold:
		return c.Op + " " + Format(orZero(c.Value))
	case Range:
		return Format(orZero(c.Min)) + " to " + Format(orZero(c.Max))
	case Direction:
		return c.Op + " baseline"
	case Magnitude:
		return c.Gap + " " + Format(orZero(c.Value)) + " " + c.toleranceText()
	case Curve:
		return fmt.Sprintf("%s of %d points %s", percent(c.minFraction()), len(c.Reference), c.toleranceText())
	case Table, File, Figure:
		return c.fileTarget()
	}
	return ""
}

func (c Claim) toleranceText() string {
	switch {
	case c.RelTol != nil && c.AbsTol != nil:
		return "±" + percent(*c.RelTol) + " or ±" + Format(*c.AbsTol)
	case c.AbsTol != nil:
		return "±" + Format(*c.AbsTol)
	case c.RelTol != nil:
		return "±" + percent(*c.RelTol)
	}
	return "±" + percent(DefaultRelTol)
}

// Format prints a number with up to 12 significant digits, which hides the noise of binary arithmetic.
func Format(x float64) string { return strconv.FormatFloat(x, 'g', 12, 64) }

func percent(share float64) string { return Format(100*share) + "%" }

func orZero(p *float64) float64 {
	if p == nil {
		return 0
	}
	return *p
}

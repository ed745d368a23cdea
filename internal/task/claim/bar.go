package claim

import (
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
)

// A Bar is the part of a claim that says when it is met, for any kind but a curve.
type Bar struct {
	Kind     Kind     `json:"kind"`
	Baseline string   `json:"baseline,omitempty"`
	Gap      string   `json:"gap,omitempty"`
	Op       string   `json:"op,omitempty"`
	Value    *float64 `json:"value,omitempty"`
	Min      *float64 `json:"min,omitempty"`
	Max      *float64 `json:"max,omitempty"`
	RelTol   *float64 `json:"rel_tol,omitempty"`
	AbsTol   *float64 `json:"abs_tol,omitempty"`
	Unit     string   `json:"unit,omitempty"`

	BaselineValue *float64 `json:"baseline_value,omitempty"`
}

// Claim returns a claim that has the bar and nothing else.
func (b Bar) Claim() Claim {
	return Claim{
		Kind: b.Kind, Baseline: b.Baseline, Gap: b.Gap, Op: b.Op, Unit: b.Unit,
		Value: b.Value, Min: b.Min, Max: b.Max, RelTol: b.RelTol, AbsTol: b.AbsTol, BaselineValue: b.BaselineValue,
	}
}

// ReadBar reads a bar's keys from a table, in any of their ordinary spellings.
func ReadBar(table *fields.Table) Bar {
	b := Bar{
		Kind: Kind(strings.ReplaceAll(table.Word("kind"), "-", "_")), Baseline: table.String("baseline"),
		Gap: table.Word("gap"), Op: table.Word("op"), Unit: table.Word("unit"),
		Value: table.Number("value"), Min: table.Number("min"), Max: table.Number("max"),
		RelTol: table.Number("rel_tol"), AbsTol: table.Number("abs_tol"), BaselineValue: table.Number("baseline_value"),
	}
	if b.Unit == "%" {
		b.Unit = Percent
	}
	return b
}

// Write adds the keys that ReadBar reads.
func (b Bar) Write(w *fields.Writer) {
	w.Set("kind", string(b.Kind))
	w.Set("baseline", b.Baseline)
	w.Set("gap", b.Gap)
	w.Set("op", b.Op)
	w.Set("value", b.Value)
	w.Set("min", b.Min)
	w.Set("max", b.Max)
	w.Set("rel_tol", b.RelTol)
	w.Set("abs_tol", b.AbsTol)
	w.Set("baseline_value", b.BaselineValue)
	w.Set("unit", b.Unit)
}

// Package curate builds a RECLAIM-style edition from a list of papers. A model
// drafts an entry for each, code checks and classes it, a person reviews it, and
// a seeded selection is frozen.
package curate

import (
	"math"
	"slices"

	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
)

// RECLAIM's tiers. Only the first three are selected from.
const (
	Easy    = "Easy"
	Medium  = "Medium"
	Hard    = "Hard"
	Blocked = "Artifact-Blocked"
)

// Tiers and Bands are those that an edition has.
var (
	Tiers = []string{Easy, Medium, Hard}
	Bands = []string{"0-8", "8-32", "32-96"}
)

// A Signal says whether something is released, and how that is known.
type Signal struct {
	Value        bool   `json:"value"`
	Verification string `json:"verification"`
	Evidence     string `json:"evidence"`
}

// Signals concern the cheapest experiment alone.
type Signals struct {
	Code     Signal `json:"code_available"`
	Dataset  Signal `json:"dataset_available"`
	Weights  Signal `json:"weights_available"`
	Standard Signal `json:"dataset_is_standard"`
}

func (s Signals) hasData() bool { return s.Dataset.Value || s.Standard.Value }

// Score counts what is missing: 1 for weights, 2 for code and 3 for data.
func (s Signals) Score() (score int) {
	if !s.Weights.Value {
		score++
	}
	if !s.Code.Value {
		score += 2
	}
	if !s.hasData() {
		score += 3
	}
	return score
}

// Tier follows from the score, except that nothing can be done without data.
func (s Signals) Tier() string {
	if !s.hasData() {
		return Blocked
	}
	return Tiers[min(s.Score(), 2)]
}

// Band classes a cost in H100-hours. An edge belongs to the lower band.
func Band(hours float64) string {
	i, _ := slices.BinarySearch([]float64{8, 32, 96, 192}, hours)
	return slices.Concat(Bands, []string{"96-192", ">192"})[i]
}

const unspecified = "compute_unspecified"

var basisKinds = []string{"paper_reported", "derived_from_config", "comparable_experiment", unspecified}

// An Estimate is the cost of the cheapest experiment in H100-hours, with its working.
type Estimate struct {
	Hours      float64  `json:"hours"`
	BasisKind  string   `json:"basis_kind"`
	GPUs       *float64 `json:"gpu_count"`
	GPUType    string   `json:"gpu_type"`
	Wallclock  *float64 `json:"wallclock_hours"`
	Multiplier *float64 `json:"h100_equivalent_multiplier"`
	Basis      string   `json:"basis"`
}

// withKnownMultiplier takes the multiplier from the table of devices, if that knows the GPU.
func (e Estimate) withKnownMultiplier() Estimate {
	if multiplier, err := gpu.Multiplier(e.GPUType, nil); err == nil {
		e.Multiplier = &multiplier
	}
	return e
}

// An Audit is what code makes of an estimate's arithmetic.
type Audit struct {
	// Recomputed and Mismatch are nil when a factor is unknown.
	Recomputed  *float64 `json:"h100_recomputed_hours"`
	Mismatch    *bool    `json:"h100_arithmetic_mismatch"`
	Hours       float64  `json:"audited_h100_hours"`
	Adjudicated bool     `json:"h100_hours_adjudicated"`
	NeedsReview bool     `json:"h100_needs_human_review"`
}

// Audit multiplies the factors out. A product that is over 20% from the stated hours
// replaces them, unless the multiplier is above 1.1; either way a person should look.
func (e Estimate) Audit() Audit {
	a := Audit{Hours: e.Hours, NeedsReview: e.BasisKind == unspecified}
	if e.GPUs == nil || e.Wallclock == nil || e.Multiplier == nil {
		return a
	}
	// Rounded, so that binary arithmetic cannot carry a product over a band's edge.
	product := math.Round(*e.GPUs**e.Wallclock**e.Multiplier*1e9) / 1e9
	mismatch := 5*math.Abs(product-e.Hours) > max(product, e.Hours)+1e-9
	a.Recomputed = &product
	a.Mismatch = &mismatch
	a.NeedsReview = a.NeedsReview || mismatch
	if mismatch && *e.Multiplier <= 1.1 {
		a.Hours = product
		a.Adjudicated = true
	}
	return a
}

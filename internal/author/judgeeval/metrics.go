package judgeeval

import (
	"math"
	"slices"

	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// Metrics are JudgeEval's. Precision, recall and F1 are computed for pass and for
// fail, and averaged over those of the two that occur among labels or verdicts.
type Metrics struct {
	Accuracy  float64 `json:"accuracy"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Positives int     `json:"num_positives"`
	Negatives int     `json:"num_negatives"`
	Samples   int     `json:"num_samples"`
	// FalsePasses counts the leaves that passed and should have failed.
	FalsePasses int `json:"false_passes"`
}

// A pair is one labelled leaf, and the verdict on it.
type pair struct {
	category            string
	weight              float64
	label, judged, pass bool
}

// measure computes the metrics of the judged leaves. It returns nil if they have no weight.
func measure(pairs []pair, weighted bool) *Metrics {
	var m Metrics
	var total float64
	cells := map[[2]bool]float64{} // by label and verdict
	for _, p := range pairs {
		if !p.judged {
			continue
		}
		if !weighted {
			p.weight = 1
		}
		cells[[2]bool{p.label, p.pass}] += p.weight
		total += p.weight
		m.Samples++
		if p.label {
			m.Positives++
		} else {
			m.Negatives++
			if p.pass {
				m.FalsePasses++
			}
		}
	}
	if total == 0 {
		return nil
	}
	classes := 0.0
	for _, class := range []bool{true, false} {
		right := cells[[2]bool{class, class}]
		missed := cells[[2]bool{class, !class}]
		wrong := cells[[2]bool{!class, class}]
		if right+missed+wrong > 0 {
			classes++
			m.Accuracy += right / total
			m.Precision += ratio(right, right+wrong)
			m.Recall += ratio(right, right+missed)
			m.F1 += ratio(2*right, 2*right+missed+wrong)
		}
	}
	m.Precision /= classes
	m.Recall /= classes
	m.F1 /= classes
	return &m
}

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// Scores say how well one judge, real or trivial, did on some examples. What nothing was judged for is nil.
type Scores struct {
	// Leaves counts those with a label, and Judged those of them with a verdict.
	Leaves int `json:"leaves"`
	Judged int `json:"judged"`
	// Overall and Stratified pool the judged leaves, as JudgeEval does.
	Overall    *Metrics            `json:"overall"`
	Stratified map[string]*Metrics `json:"stratified"`
	// Strict counts each unjudged leaf as a wrong verdict.
	Strict *Metrics `json:"strict"`
	// Weighted counts a leaf by its share of its example's score, so each example counts alike.
	Weighted *Metrics `json:"weighted"`
	// RootError is the mean distance of the root score from the labels', and RootBias the mean
	// difference, over the Roots examples that have both scores.
	Roots     int      `json:"roots"`
	RootError *float64 `json:"root_error"`
	RootBias  *float64 `json:"root_bias"`
}

// An outcome is an example with one judge's verdicts.
type outcome struct {
	Example
	verdicts map[string]rubric.Verdict
}

// score compares a judge's verdicts with the labels.
func score(outcomes []outcome) Scores {
	var pairs []pair
	var differences, distances []float64
	for _, o := range outcomes {
		for _, leaf := range o.Task.Rubric.Leaves() {
			if label, verdict := o.Labels[leaf.Position].Score, o.verdicts[leaf.Position].Score; label != nil {
				pairs = append(pairs, pair{
					category: leaf.Category,
					weight:   leaf.Share,
					label:    *label == 1,
					judged:   verdict != nil,
					pass:     verdict != nil && *verdict == 1,
				})
			}
		}
		if truth, given := o.Task.Rubric.Grade(o.Labels).Score, o.Task.Rubric.Grade(o.verdicts).Score; truth != nil && given != nil {
			differences = append(differences, *given-*truth)
			distances = append(distances, math.Abs(*given-*truth))
		}
	}
	s := Scores{
		Leaves:     len(pairs),
		Overall:    measure(pairs, false),
		Weighted:   measure(pairs, true),
		Stratified: map[string]*Metrics{},
		Roots:      len(distances),
	}
	byCategory, strict := map[string][]pair{}, slices.Clone(pairs)
	for i, p := range pairs {
		byCategory[p.category] = append(byCategory[p.category], p)
		if p.judged {
			s.Judged++
		} else {
			strict[i].judged = true
			strict[i].pass = !p.label
		}
	}
	for category, pairs := range byCategory {
		s.Stratified[category] = measure(pairs, false)
	}
	s.Strict = measure(strict, false)
	if s.Roots > 0 {
		s.RootError = new(stats.Round(stats.Mean(distances)))
		s.RootBias = new(stats.Round(stats.Mean(differences)))
	}
	return s
}

// Baselines are the scores of two judges that read nothing.
type Baselines struct {
	PassEverything Scores `json:"pass_everything"`
	// PassByCategory passes the Code Development leaves and fails the rest.
	PassByCategory Scores `json:"pass_by_category"`
}

// BaselinesOf scores the trivial judges on all the examples' labelled leaves.
func BaselinesOf(examples ...Example) Baselines {
	trivial := func(passes func(rubric.Leaf) bool) Scores {
		var outcomes []outcome
		for _, e := range examples {
			o := outcome{e, map[string]rubric.Verdict{}}
			for _, leaf := range e.Task.Rubric.Leaves() {
				o.verdicts[leaf.Position] = rubric.Decided(rubric.ByRule, passes(leaf), "")
			}
			outcomes = append(outcomes, o)
		}
		return score(outcomes)
	}
	return Baselines{
		PassEverything: trivial(func(rubric.Leaf) bool { return true }),
		PassByCategory: trivial(func(l rubric.Leaf) bool { return l.Category == rubric.CodeDevelopment }),
	}
}

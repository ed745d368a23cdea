package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/reprise-eval/reprise/internal/record/result"
)

// A Figure is a chart with its name in --figure, and its caption.
type Figure struct {
	Name, Title string
	Image       SVG
}

// mostBars keeps a figure readable; the tables have every row.
const mostBars = 48

// Figures returns the charts that the trials have data for.
func Figures(doc *result.Document) (figures []Figure) {
	add := func(name, title string, bars []Bar, top float64, format func(float64) string) {
		if len(bars) > mostBars {
			title = fmt.Sprintf("%s (the first %d of %d)", title, mostBars, len(bars))
			bars = bars[:mostBars]
		}
		if len(bars) > 0 {
			figures = append(figures, Figure{name, title, Bars(title, bars, top, format)})
		}
	}
	add("rate", "Reproduced, of all planned trials", rateBars(doc), 1, Percent)
	if !slices.Contains(doc.Key, "tier") && slices.ContainsFunc(doc.Trials, func(t result.Trial) bool {
		return result.OrEmpty(t.Tier) != result.OrEmpty(doc.Trials[0].Tier)
	}) {
		key := slices.DeleteFunc(append([]string{"tier"}, doc.Key...), func(f string) bool {
			return f == "model" && modelFollowsAgent(doc)
		})
		add("tier", "Reproduced, by tier", rateBars(result.NewDocument("", doc.Trials, key)), 1, Percent)
	}
	_, _, labels := Labels(doc)
	var stages, mechanisms []Bar
	var costs []Series
	failures := map[result.Mechanism]int{}
	inDollars := slices.ContainsFunc(doc.Groups, func(g result.Group) bool { return g.Spent.USD != nil && *g.Spent.USD > 0 })
	for i, g := range doc.Groups {
		for n, stage := range slices.Sorted(maps.Keys(g.StageScores)) {
			stages = append(stages, Bar{Label: stage + " · " + Name(labels[i]), Value: g.StageScores[stage], Colour: n})
		}
		for mechanism, n := range g.Mechanisms {
			if mechanism != "" && mechanism != result.ReproducedClean {
				failures[mechanism] += n
			}
		}
		cost := &g.Spent.H100Hours
		if inDollars {
			cost = g.Spent.USD
		}
		if cost != nil && *cost > 0 && g.MeanScore != nil && len(costs) < len(palette) {
			costs = append(costs, Series{Name: Name(labels[i]), Points: [][2]float64{{*cost / float64(g.Scored), *g.MeanScore}}})
		}
	}
	add("stage", "Score by stage", stages, 1, func(v float64) string { return fmt.Sprintf("%.2f", v) })
	for _, m := range slices.SortedFunc(maps.Keys(failures), func(a, b result.Mechanism) int {
		return cmp.Or(failures[b]-failures[a], cmp.Compare(a, b))
	}) {
		mechanisms = append(mechanisms, Bar{Label: string(m), Value: float64(failures[m]), Colour: 1})
	}
	if len(mechanisms) > 0 {
		add("mechanism", "Trials by failure mechanism", mechanisms, axisTop(mechanisms[0].Value), func(v float64) string {
			return fmt.Sprintf("%.0f", v)
		})
	}
	if len(costs) > 0 {
		title := "Mean score against cost"
		if len(costs) < len(doc.Groups) {
			title += fmt.Sprintf(" (%d of %d groups)", len(costs), len(doc.Groups))
		}
		figures = append(figures, Figure{
			"cost", title,
			Plot(title, map[bool]string{true: "dollars", false: "H100-hours"}[inDollars]+" a scored trial", costs),
		})
	}
	return figures
}

// axisTop rounds a count up so that each quarter of it is a round number.
func axisTop(count float64) float64 {
	unit := 4 * math.Pow(10, max(math.Floor(math.Log10(count/4)), 0))
	return math.Ceil(count/unit) * unit
}

func modelFollowsAgent(doc *result.Document) bool {
	models := map[string]string{}
	for _, t := range doc.Trials {
		if before, seen := models[t.Agent]; seen && before != result.OrEmpty(t.Model) {
			return false
		}
		models[t.Agent] = result.OrEmpty(t.Model)
	}
	return slices.Contains(doc.Key, "agent")
}

func rateBars(doc *result.Document) (bars []Bar) {
	_, _, labels := Labels(doc)
	colours := map[string]int{}
	for i, g := range doc.Groups {
		if _, ok := colours[labels[i][0]]; !ok {
			colours[labels[i][0]] = len(colours)
		}
		bars = append(bars, Bar{
			Label:  Name(labels[i]),
			Value:  g.ReproducedRateStrict,
			CI:     &g.ReproducedRateStrictCI,
			Colour: colours[labels[i][0]],
		})
	}
	return bars
}

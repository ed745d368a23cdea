package judgeeval

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// String lays the report out as tables.
func (r Report) String() string {
	rows := [][]string{{"EXAMPLE", "JUDGED", "F1", "F1 PASS-ALL", "F1 BY-CATEGORY", "FALSE PASSES", "SCORE", "TRUE SCORE", "FLAGS"}}
	for _, res := range r.Results {
		given := fmt.Sprintf("%.3f-%.3f", res.ScoreBounds[0], res.ScoreBounds[1])
		falsePasses := "-"
		if res.Score != nil {
			given = number(res.Score)
		}
		if m := res.Metrics.Overall; m != nil {
			falsePasses = fmt.Sprint(m.FalsePasses)
		}
		rows = append(rows, []string{
			plaintext.Line(res.Example, 80), coverage(res.Metrics), f1(res.Metrics.Overall), f1(res.Baselines.PassEverything.Overall),
			f1(res.Baselines.PassByCategory.Overall), falsePasses, given, number(res.ExpectedScore), fmt.Sprint(len(res.Flags)),
		})
	}
	tokens, usd := "an unknown number of tokens", "an unknown cost"
	if s := r.Spent; s.InputTokens != nil && s.OutputTokens != nil {
		tokens = fmt.Sprintf("%d input and %d output tokens", *s.InputTokens, *s.OutputTokens)
	}
	if r.Spent.USD != nil {
		usd = fmt.Sprintf("$%.2f", *r.Spent.USD)
	}
	return table(rows) + "\n" + comparisonTable([]string{"JUDGE", "PASS-ALL", "BY-CATEGORY"},
		r.Aggregate, r.Baselines.PassEverything, r.Baselines.PassByCategory) +
		fmt.Sprintf("\nModel calls: %d, with %s, at %s.\n", r.Spent.ModelCalls, tokens, usd)
}

// String lays the baselines out as a table.
func (b Baselines) String() string {
	return comparisonTable([]string{"PASS-ALL", "BY-CATEGORY"}, b.PassEverything, b.PassByCategory)
}

func comparisonTable(names []string, judges ...Scores) string {
	rows := [][]string{append([]string{"MEASURE"}, names...)}
	add := func(label string, cell func(Scores) string) {
		row := []string{label}
		for _, s := range judges {
			row = append(row, cell(s))
		}
		rows = append(rows, row)
	}
	add("leaves judged", coverage)
	add("accuracy", func(s Scores) string { return metric(s.Overall, func(m Metrics) float64 { return m.Accuracy }) })
	add("precision", func(s Scores) string { return metric(s.Overall, func(m Metrics) float64 { return m.Precision }) })
	add("recall", func(s Scores) string { return metric(s.Overall, func(m Metrics) float64 { return m.Recall }) })
	add("F1", func(s Scores) string { return f1(s.Overall) })
	for _, category := range slices.Sorted(maps.Keys(judges[0].Stratified)) {
		add("F1, "+category, func(s Scores) string { return f1(s.Stratified[category]) })
	}
	add("F1, by weight", func(s Scores) string { return f1(s.Weighted) })
	add("F1, unjudged as wrong", func(s Scores) string { return f1(s.Strict) })
	add("examples with a score", func(s Scores) string { return fmt.Sprint(s.Roots) })
	add("score error", func(s Scores) string { return number(s.RootError) })
	add("score bias", func(s Scores) string { return number(s.RootBias) })
	return table(rows)
}

func table(rows [][]string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	return b.String()
}

func coverage(s Scores) string { return fmt.Sprintf("%d/%d", s.Judged, s.Leaves) }

func f1(m *Metrics) string { return metric(m, func(m Metrics) float64 { return m.F1 }) }

func metric(m *Metrics, pick func(Metrics) float64) string {
	if m == nil {
		return "-"
	}
	return number(new(pick(*m)))
}

func number(x *float64) string {
	if x == nil {
		return "-"
	}
	return fmt.Sprintf("%.3f", *x)
}

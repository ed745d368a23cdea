//go:build integration && full

package peers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A measure gives one figure for one tool. Less is better.
type measure struct {
	name, unit string
	// sandboxed measures are taken of reprise on Docker too.
	sandboxed bool
	take      func(*arena, testing.TB, tool) float64
}

var measures = []measure{
	{"help", "ms", false, func(a *arena, tb testing.TB, t tool) float64 {
		return a.startUp(tb, t.list(tb, 0)[0], "--help")
	}},
	{"list-100-tasks", "ms", false, func(a *arena, tb testing.TB, t tool) float64 {
		return a.startUp(tb, t.list(tb, 100)...)
	}},
	{"turn", "ms", true, func(a *arena, tb testing.TB, t tool) float64 {
		model := &solver{idle: 50}
		a.solve(tb, t, model, 1, 1, nil)
		return 1000 * model.perTurn(tb).Seconds()
	}},
	{"memory-32-at-once", "MB", true, func(a *arena, tb testing.TB, t tool) (peak float64) {
		a.solve(tb, t, &solver{together: 32, linger: time.Second}, 32, 32, func(pid int, ended <-chan struct{}) {
			peak = float64(peakBytes(pid, ended)) / 1e6
		})
		return peak
	}},
	{"100-trials", "s", true, func(a *arena, tb testing.TB, t tool) float64 {
		return a.solve(tb, t, &solver{}, 100, 8, nil).Seconds()
	}},
}

// startUp is the median of five runs, in milliseconds.
func (a *arena) startUp(tb testing.TB, args ...string) float64 {
	var times []float64
	for range 5 {
		began := time.Now()
		a.output(tb, args...)
		times = append(times, 1000*time.Since(began).Seconds())
	}
	return median(times)
}

// BenchmarkPeers takes each measure of each tool in turn, once a round, so that all meet the same machine.
// A ratio is to the better peer of the same round.
func BenchmarkPeers(b *testing.B) {
	a := newArena(b)
	for _, t := range []tool{a.inspect, a.harbor, a.docker, a.native} { // fills each one's caches
		a.solve(b, t, &solver{}, 1, 1, nil)
	}
	table := "| Measure | Tool | Median (least to most) | Ratio to the better peer |\n|---|---|---|---|\n"
	for _, m := range measures {
		b.Run(m.name, func(b *testing.B) {
			ours, peers := []tool{a.native}, []tool{a.harbor, a.inspect}
			if m.sandboxed {
				ours = append(ours, a.docker)
			}
			figures, ratios := map[string][]float64{}, map[string][]float64{}
			for round := 0; b.Loop(); round++ {
				for _, t := range slices.Concat(ours, peers) {
					figures[t.name] = append(figures[t.name], m.take(a, b, t))
				}
				for _, t := range ours {
					ratios[t.name] = append(ratios[t.name],
						figures[t.name][round]/min(figures[a.harbor.name][round], figures[a.inspect.name][round]))
				}
			}
			for _, t := range slices.Concat(ours, peers) {
				b.ReportMetric(median(figures[t.name]), m.unit+"/"+strings.ReplaceAll(t.name, " ", "-"))
				table += fmt.Sprintf("| %s, %s | %s | %s | %s |\n",
					m.name, m.unit, t.name, spread("%.1f", figures[t.name]), spread("%.3f", ratios[t.name]))
			}
		})
	}
	fmt.Print(table)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(verb string, values []float64) string {
	if len(values) == 0 {
		return ""
	}
	return fmt.Sprintf(verb+" ("+verb+" to "+verb+")", median(values), slices.Min(values), slices.Max(values))
}

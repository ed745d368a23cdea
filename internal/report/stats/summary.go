// Package stats has the summaries and intervals that scores are reported with.
package stats

import (
	"math"
	"slices"
)

// Sum adds in order, so that every processor gives the same last bit.
func Sum(xs []float64) (sum float64) {
	for _, x := range xs {
		sum += x
	}
	return sum
}

// Mean is the arithmetic mean of at least one finite number. It is always finite.
func Mean(xs []float64) float64 {
	if m := Sum(xs) / float64(len(xs)); !math.IsInf(m, 0) && !math.IsNaN(m) {
		return m
	}
	var m float64
	for _, x := range xs {
		m += x / float64(len(xs))
	}
	return max(min(m, math.MaxFloat64), -math.MaxFloat64)
}

// Median of at least one number; the mean of the middle two for an even count.
func Median(xs []float64) float64 {
	sorted := slices.Sorted(slices.Values(xs))
	return Mean(sorted[(len(xs)-1)/2 : len(xs)/2+1])
}

// StdDev is the sample standard deviation, which needs at least two numbers.
func StdDev(xs []float64) float64 { return math.Sqrt(squares(xs) / float64(len(xs)-1)) }

// PopulationStdDev is the standard deviation of at least one number, as NumPy gives it.
func PopulationStdDev(xs []float64) float64 { return math.Sqrt(squares(xs) / float64(len(xs))) }

// squares sums the squared distances from the mean, less what the mean's own rounding adds.
func squares(xs []float64) float64 {
	var sum, drift float64
	mean := Mean(xs)
	for _, x := range xs {
		sum += float64((x - mean) * (x - mean)) // the conversion forbids a fused multiply-add
		drift += x - mean
	}
	return max(sum-drift*drift/float64(len(xs)), 0)
}

// Round rounds a score to 1e-9, so that the order of a sum never decides a verdict.
func Round(score float64) float64 { return math.Round(score*1e9) / 1e9 }

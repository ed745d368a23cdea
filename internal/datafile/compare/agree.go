package compare

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// How far rounding error may move a float, relative to its size.
const (
	// doubleError is the square root of a double's precision, as in R's all.equal.
	doubleError = 1.5e-8
	singleError = 1e-5
)

// fullDigits is the fewest significant digits with which a number is taken for a float that nobody rounded.
const fullDigits = 10

func isFull(v value) bool { return v.Digits >= fullDigits && v.Place != 0 }

// isPadded reports whether a number ends in a zero that only a fixed format prints: 0.50, but not 50 or 5.0.
func isPadded(v value) bool {
	mantissa := v.Text
	if at := strings.IndexAny(mantissa, "eEdD"); at >= 0 {
		mantissa = mantissa[:at]
	}
	_, decimals, _ := strings.Cut(mantissa, ".")
	return len(decimals) > 1 && strings.HasSuffix(decimals, "0")
}

// agrees reports whether the reference's value i and a regenerated one, of the document from, are the same result.
func (d *Document) agrees(c claim.Claim, i int, got value, from *Document) bool {
	want := d.values[i]
	gap := math.Abs(got.Value - want.Value)
	switch {
	case want.Value == got.Value || math.IsNaN(want.Value) && math.IsNaN(got.Value):
		return !d.isTable || got.bound == 0 || got.bound == want.bound
	case !isFinite(gap):
		return false
	case d.isTable && want.bound != 0:
		return got.bound != '<'+'>'-want.bound && (got.Value < want.Value) == (want.bound == '<')
	case d.isTable && got.bound != 0:
		return false
	case (c.RelTol != nil || c.AbsTol != nil) && gap <= c.Tolerance(want.Value)*(1+1e-9):
		return true
	case d.isRoundingError(i, got):
		return true
	case want.Place > got.Place:
		return d.mayBeRounded(want, got, 1) && isWithinLastDigit(want, gap)
	}
	// A newer library may print fewer digits. Nothing may meet a paper's table so.
	const fewestDigits = 3
	return want.Place < got.Place && !d.isTable && from.mayBeRounded(got, want, fewestDigits) && isWithinLastDigit(got, gap)
}

func isWithinLastDigit(v value, gap float64) bool {
	return gap <= v.Unit()/2*(1+1e-9)+1e-15*math.Abs(v.Value)
}

// mayBeRounded reports whether a value of the document may be a rounded form of one with more digits.
// It is not if it is short only because zeros were left off its end: 0.5 in a column with 0.734 means 0.500.
func (d *Document) mayBeRounded(short, long value, fewestDigits int16) bool {
	g := d.groups[short.group]
	switch {
	case short.Digits < fewestDigits && fewestDigits > 1:
		return false
	case isPadded(short) || g.isPadded && short.Place != 0:
		return true
	case g.hasFull && !isFull(short):
		return false
	case d.isTable:
		return true
	}
	// One program wrote both files, and 3, 3.0, 0.5 and 1e-05 are what it prints for exactly those numbers.
	isRound := short.Place == 0 || short.Place == -1 && (short.Digits <= 1 || strings.HasSuffix(short.Text, ".0")) ||
		short.Digits <= 1 && strings.ContainsAny(short.Text, "eE")
	return !isRound && (g.finest > long.Place || g.finest == short.Place)
}

// isRoundingError reports whether two numbers differ by no more than the order of floating-point operations can make them.
func (d *Document) isRoundingError(i int, got value) bool {
	want := d.values[i]
	gap, size := math.Abs(got.Value-want.Value), max(math.Abs(got.Value), math.Abs(want.Value))
	isSingle := want.isSingle || got.isSingle || isStoredSingle(want) && isStoredSingle(got)
	switch {
	case want.Place == 0 && got.Place == 0:
		return false
	case isSingle && gap <= singleError*size, (isFull(want) || isFull(got)) && gap <= doubleError*size:
		return true
	case isPrintedSingle(want) && isPrintedSingle(got) && max(want.Digits, got.Digits) >= 8 && gap <= singleError/10*size:
		return true
	}

	// What should be 0 comes out as the rounding error of larger numbers. A tiny p-value, or a charge in coulombs, does not.
	g := d.groups[want.group]
	floor := 1e-12
	if isSingle {
		floor = 1e-6
	}
	const fewestInSeries, largestScale = 8, 1e3
	isAmongLarger := g.isSeries && g.count >= fewestInSeries && gap <= floor*min(g.largest, largestScale)
	// The difference of two numbers near 1 is small, and has lost its last digits.
	if isFull(want) && isFull(got) && size >= floor && gap <= min(floor, singleError*size) {
		return true
	}
	if !isAmongLarger && size > 10*floor {
		return false
	}
	row, column := d.parts[want.part].names(want)
	words := labelWords(row + " " + column)
	has := func(among map[string]bool) bool {
		return slices.ContainsFunc(words, func(word string) bool { return among[word] })
	}
	if has(probabilityWords) {
		return false
	}
	return isAmongLarger || has(errorWords) || size >= 1e-18 && (want.Value*got.Value <= 0 || isFewBits(want.Value) && isFewBits(got.Value))
}

var (
	probabilityWords = set("p pr pval pvalue pvalues prob padj q qvalue fdr")
	errorWords       = set("error errors err residual residuals resid diff difference deviation mse rmse mae rms l2 linf drift check " +
		"mismatch violation discrepancy imbalance")
)

// isStoredSingle reports whether a number with all the digits of a double is exactly a float of 32 bits.
func isStoredSingle(v value) bool { return v.Digits >= 15 && float64(float32(v.Value)) == v.Value }

// isPrintedSingle reports whether a number is the shortest spelling of a float of 32 bits.
func isPrintedSingle(v value) bool {
	shortest, _ := strconv.ParseFloat(datafile.Shortest(v.Value, 32).Text, 64)
	return v.Digits >= 6 && shortest == v.Value
}

// isFewBits reports whether x is a small multiple of a power of two, as the difference of two close floats is.
func isFewBits(x float64) bool {
	fraction, _ := math.Frexp(x)
	scaled := fraction * 1024
	return math.Abs(scaled-math.Round(scaled)) < 1e-5
}

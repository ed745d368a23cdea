package vary

import (
	"math"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A cell is one number of a file.
type cell struct {
	was, now float64
	// whole is set if it is written as an integer, which it then stays.
	whole bool
	// decimals is how many digits follow its point, or -1 if it has an exponent or is binary.
	decimals int
	// digits is how many significant digits it has before its exponent, if it has one.
	digits int
}

var numeral = plaintext.Pattern(`^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$`)

var withoutPoint = strings.NewReplacer(".", "", ",", "")

// parseCell returns nil for text that is not a number, or is a code with leading zeros.
func parseCell(text string) *cell {
	if text == "" || text[len(text)-1] > '9' || !numeral().MatchString(text) {
		return nil
	}
	x, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	c := &cell{was: x, now: x, whole: !strings.ContainsAny(text, ".,eE")}
	if err != nil || c.whole && (len(text) > 15 || len(text) > 1 && text[0] == '0') {
		return nil
	}
	if point := strings.IndexAny(text, ".,"); point >= 0 {
		c.decimals = len(text) - point - 1
	}
	if exponent := strings.IndexAny(text, "eE"); exponent >= 0 {
		c.decimals = -1
		c.digits = max(len(strings.TrimLeft(withoutPoint.Replace(text[:exponent]), "+-0")), 1)
	}
	return c
}

// set gives the cell a value, rounded as it will be written. A float keeps its decimals, and at least four digits.
func (c *cell) set(x float64) {
	switch {
	case math.IsInf(x, 0) || math.IsNaN(x):
	case c.whole:
		c.now = math.Round(x)
	case c.digits > 0:
		c.now, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', max(c.digits, 4)-1, 64), 64)
	case c.decimals < 0 || x == 0:
		c.now = x
	default:
		decimals := max(c.decimals, 3-int(math.Floor(math.Log10(math.Abs(x)))))
		c.now, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', decimals, 64), 64)
	}
}

// final returns the value to write.
func (c *cell) final(jitter bool) float64 {
	if jitter && !c.whole && c.now != c.was {
		return c.now * (1 - 1e-9)
	}
	return c.now
}

// spell writes the cell in the manner of its old text.
func (c *cell) spell(old string, jitter bool) string {
	x := c.final(jitter)
	switch {
	case x == c.was:
		return old
	case c.whole:
		return strconv.FormatInt(int64(x), 10)
	}
	mantissa, exponent := strconv.FormatFloat(x, 'f', -1, 64), ""
	decimals := c.decimals
	if c.digits > 0 {
		mantissa, exponent, _ = strings.Cut(strconv.FormatFloat(x, 'e', -1, 64), "e")
		exponent = string(old[strings.IndexAny(old, "eE")]) + exponent
		decimals = c.digits - 1
	}
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	mantissa += strings.Repeat("0", max(decimals-(len(mantissa)-strings.Index(mantissa, ".")-1), 0))
	if strings.Contains(old, ",") {
		mantissa = strings.Replace(mantissa, ".", ",", 1)
	}
	return mantissa + exponent
}

// keepShares makes each run of neighbouring fractions that added up to 1 do so again.
func keepShares(cells []*cell) {
	for first := 0; first < len(cells); {
		sum := 0.0
		end := first
		for end < len(cells) && sum < 1-1e-9 && cells[end].was >= 0 && cells[end].was < 1 {
			sum += cells[end].was
			end++
		}
		switch {
		case math.Abs(sum-1) <= 1e-9:
			normalise(cells[first:end])
			first = end
		case sum < 1 || end-first > 64: // No later start does better, or it is a long list of something else.
			first = max(end, first+1)
		default:
			first++
		}
	}
}

// normalise scales cells to a sum of 1. The largest takes up what rounding leaves.
func normalise(cells []*cell) {
	sum := 0.0
	largest := cells[0]
	changed := false
	for _, c := range cells {
		sum += c.now
		changed = changed || c.now != c.was
		if c.now > largest.now {
			largest = c
		}
	}
	if !changed {
		return
	}
	rest := 1.0
	for _, c := range cells {
		if c != largest {
			c.set(c.now / sum)
			rest -= c.now
		}
	}
	largest.now = math.Round(rest*1e14) / 1e14
}

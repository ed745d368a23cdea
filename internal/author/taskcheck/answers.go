package taskcheck

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/stage/probe"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// An answer is the target of a hidden claim, which the agent must not be able to find.
type answer struct {
	claim claim.Claim
	// values has no signs, since a text's numbers are read without theirs.
	values []float64
	// named matches what a line that gives the result would call it.
	named *regexp.Regexp
}

func hiddenAnswers(t *task.Task) (answers []answer) {
	for _, c := range t.Claims {
		if !c.Hidden {
			continue
		}
		a, names := answer{claim: c}, []string{c.ID}
		for _, v := range []*float64{c.Value, c.Min, c.Max} {
			if v != nil {
				a.values = append(a.values, math.Abs(*v))
			}
		}
		for _, p := range c.Reference {
			if y := math.Abs(p[1]); y != 0 && y != 1 {
				a.values = append(a.values, y)
			}
		}
		if e, err := codegrade.Compile(c.Measure, codegrade.Number); err == nil && len(e.Names) > 0 {
			names = append(names, e.Names[len(e.Names)-1])
		}
		for i, name := range names {
			names[i] = regexp.QuoteMeta(strings.ToValidUTF8(name, ""))
		}
		a.named = regexp.MustCompile(`(?i)(^|[^a-z0-9])(` + strings.Join(names, "|") + `)($|[^a-z0-9])`)
		if len(a.values) > 0 {
			answers = append(answers, a)
		}
	}
	return answers
}

// A scanned is a text with its numbers, sorted by value.
type scanned struct {
	text    string
	numbers []probe.Number
}

func scan(text string) scanned {
	numbers := slices.Collect(probe.Numbers([]byte(text)))
	slices.SortStableFunc(numbers, func(a, b probe.Number) int { return cmp.Compare(a.Value, b.Value) })
	return scanned{text, numbers}
}

// digits counts the significant digits of a number as written.
func digits(literal string) int {
	mantissa, _, _ := strings.Cut(strings.ToLower(literal), "e")
	return max(len(strings.Trim(strings.NewReplacer(".", "", "_", "", "-", "").Replace(mantissa), "0")), 1)
}

// roundsTo reports whether x, rounded or cut to n significant digits, is y.
func roundsTo(x, y float64, n int) bool {
	if x == 0 || y == 0 {
		return x == y
	}
	place := math.Pow(10, math.Floor(math.Log10(y))-float64(n-1))
	return x-y >= -0.5000001*place && x-y < 0.9999999*place
}

// A match is a number in a text that stands for a value.
type match struct {
	probe.Number
	// digits is how many they share.
	digits int
	// near is set if the number would meet the claim.
	near bool
}

// matches finds a value in a text: whole, rounded or with more digits, and also as a percentage or a share.
func (a answer) matches(s scanned, value float64) (found []match) {
	tolerance, own := a.claim.Tolerance(value), digits(claim.Format(value))
	reach := max(tolerance, 0.01*value)
	for _, unit := range []float64{1, 0.01, 100} {
		i, _ := slices.BinarySearchFunc(s.numbers, (value-reach)/unit, func(n probe.Number, low float64) int {
			return cmp.Compare(n.Value, low)
		})
		for ; i < len(s.numbers) && s.numbers[i].Value*unit <= value+reach; i++ {
			n := s.numbers[i]
			x, written := n.Value*unit, digits(s.text[n.Start:n.End])
			m := match{Number: n, digits: min(written, own), near: math.Abs(x-value) <= tolerance+1e-12*value}
			rescaled := unit != 1 && m.digits < 3 && (unit == 100 || !strings.HasPrefix(strings.TrimLeft(s.text[n.End:], " "), "%"))
			if !rescaled && (written <= own && roundsTo(value, x, written) || written > own && roundsTo(x, value, own)) {
				found = append(found, m)
			}
		}
	}
	return found
}

// A textKind is the kind of text that is searched. The shorter and the nearer to the claim, the less a number is there by chance.
type textKind int

const (
	inAnyFile textKind = iota
	inBrief
	inOwnStatement
)

// find looks for the answer in a text, and returns no severity if it is not there.
func (a answer) find(s scanned, in textKind) (severity Severity, literal string, offset int) {
	if a.claim.Kind == claim.Curve {
		return a.findCurve(s)
	}
	for _, value := range a.values {
		for _, m := range a.matches(s, value) {
			written := s.text[m.Start:m.End]
			switch {
			case !a.isSignificant(s, m, in):
			case m.near:
				return Error, written, m.Start
			case m.digits >= 3:
				severity, literal, offset = Warning, written, m.Start
			}
		}
	}
	return severity, literal, offset
}

// isSignificant reports whether a match is unlikely to be a coincidence.
func (a answer) isSignificant(s scanned, m match, in textKind) bool {
	before := s.text[max(m.Start-120, 0):m.Start]
	after := s.text[m.End:min(m.End+120, len(s.text))]
	after, _, _ = strings.Cut(after, "\n")
	const aTable = 1000
	switch {
	case labels().MatchString(before):
		return false
	case in == inOwnStatement, math.Pow10(m.digits) >= 200*float64(len(s.numbers)):
		return true
	case m.Value == 0 || m.Value == 1: // where sums and products start
		return false
	case in == inBrief && (m.digits > 1 || m.Value != math.Trunc(m.Value)):
		return true
	}
	return len(s.numbers) < aTable && a.named.MatchString(before[strings.LastIndexByte(before, '\n')+1:]+" "+after)
}

// findCurve looks for a curve, which counts as found if half of its points are there with all their digits.
func (a answer) findCurve(s scanned) (severity Severity, literal string, offset int) {
	var hits []match
	for _, value := range a.values {
		found := a.matches(s, value)
		i := slices.IndexFunc(found, func(m match) bool {
			return m.near && m.digits >= min(digits(claim.Format(value)), 4) && math.Pow10(m.digits) >= 2*float64(len(s.numbers))
		})
		if i >= 0 {
			hits = append(hits, found[i])
		}
	}
	if len(hits) < 2 || 2*len(hits) < len(a.values) {
		return "", "", 0
	}
	return Error, fmt.Sprintf("%d points of the curve", len(hits)), hits[0].Start
}

// labels matches the text before a number that only refers to a figure, table, section or equation.
var labels = plaintext.Pattern(`(?i)(figure|fig\.|table|section|equation|eq\.)\s*$`)

// A leak is a hidden answer that was found in a text.
type leak struct {
	severity Severity
	line     int
	what     string
}

// findLeaks searches a text for every hidden answer.
func (r *inspection) findLeaks(text string, in textKind) (found []leak) {
	if len(r.answers) == 0 {
		return nil
	}
	s := scan(text)
	for _, a := range r.answers {
		severity, literal, offset := a.find(s, in)
		what := "gives %s, the answer to the hidden claim %s"
		if severity == Warning {
			what = "gives %s, the first digits of the answer to the hidden claim %s"
		}
		if severity != "" {
			found = append(found, leak{severity, 1 + strings.Count(text[:offset], "\n"), fmt.Sprintf(what, literal, a.claim.ID)})
		}
	}
	return found
}

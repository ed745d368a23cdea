package reclaim

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// uncheckable is upstream's kind for a target that states no bar.
const uncheckable claim.Kind = "none"

const (
	// numberPattern has two groups: the digits with any exponent, and a power of ten written out.
	numberPattern = `([+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?)(?:\s*[x×*]\s*10\^\{?([+-]?\d+)\}?)?`
	// Words such as "k" and "M" are left out, since they may or may not scale the number.
	unitPattern = `\s*(%|[x×]|[kKMG]i?B|dB|ms|s|[cm]?m)?`
	notePattern = `\s*(?:\((.*)\))?$`
)

var (
	normalizeSigns = strings.NewReplacer("\u2212", "-", "\u2013", "-", "\u00a0", " ", "+/-", "±", "+-", "±", "≥", ">=", "≤", "<=")

	pointText = plaintext.Pattern(`^(~|≈|approx\.?)?\s*` + numberPattern + unitPattern + `(?:\s*±\s*(\d+(?:\.\d+)?)` + unitPattern +
		`)?(?: ([A-Za-z]{2,}))?` + notePattern)
	thresholdText = plaintext.Pattern(`^(>=|<=|>|<)\s*` + numberPattern + unitPattern + `([ ,][^\d<>(]*)?` + notePattern)
	rangeText     = plaintext.Pattern(`^(\d+(?:\.\d+)?)(%?)\s*(?:-|to)\s*(\d+(?:\.\d+)?)(%?)$`)

	anyNumber     = plaintext.Pattern(numberPattern)
	decimalNumber = plaintext.Pattern(`\b\d+\.\d+\b`)
	placeInPaper  = plaintext.Pattern(`(?i)\b(tables?|fig(ure)?s?\.?|sec(tion)?\.?|eq(uation)?\.?|appendix) *[\d.-]+`)
	percentMetric = plaintext.Pattern(`(?i)%\)|^%|\bin percent\b`)
	scalingWord   = plaintext.Pattern(`(?i)^ *(k|m|b|thousand|million|billion|times)\b|\bor\b`)
	// relative matches words that turn a number into a gap from some other number.
	relative = plaintext.Pattern(`(?i)^ *(lower|higher|faster|slower|better|worse|more|less|fewer|above|below|over)\b`)
)

// typedClaim reads the row's target as a claim that code can decide. Where that would
// take a guess, the claim has its kind alone, and a warning says why.
func (r row) typedClaim() (claim.Claim, []string) {
	value := strings.TrimSpace(normalizeSigns.Replace(string(r.Target.Value)))
	kind := cmp.Or(claim.Kind(strings.ToLower(strings.TrimSpace(r.Target.Kind))), uncheckable)
	c := claim.Claim{Kind: kind}
	if percentMetric().MatchString(r.Target.Metric) {
		c.Unit = claim.Percent
	}
	var warnings []string
	var obstacle string
	switch kind {
	case claim.PointEstimate:
		warnings, obstacle = r.typePoint(&c, value)
	case claim.Threshold:
		warnings, obstacle = typeThreshold(&c, value)
	case claim.Range:
		obstacle = typeRange(&c, value)
	case claim.Direction:
		obstacle = "the row has no field for the baseline, or for which way is better"
	case claim.Magnitude:
		obstacle = "the row has no field for the baseline, or for how the gap is taken"
	default:
		obstacle = "the row states no kind of bar that code can check"
	}
	if problems := c.Problems(); obstacle == "" && len(problems) > 0 {
		obstacle = problems[0]
	}
	if obstacle != "" {
		return claim.Claim{Kind: kind}, []string{
			"the target is not typed, so the auditor judges the match: " + obstacle + "; --overrides can pin it",
		}
	}
	return c, warnings
}

// typePoint fills in c from a point estimate. If it cannot, obstacle says why.
func (r row) typePoint(c *claim.Claim, value string) (warnings []string, obstacle string) {
	const notOneNumber = "it is not one number"
	m := pointText().FindStringSubmatch(value)
	if m == nil {
		if first := anyNumber().FindStringSubmatch(value); first != nil && readNumber(first[1], first[2]) == 0 {
			return nil, notOneNumber + ", and the default tolerance of 5% would be meaningless at 0"
		}
		return nil, notOneNumber
	}
	approximate := m[1] != ""
	x := readNumber(m[2], m[3])
	unit := m[4]
	margin := m[5]
	marginUnit := m[6]
	word := m[7]
	note := m[8]
	switch {
	case word != "" && !strings.Contains(" "+strings.ToLower(r.Target.Metric)+" ", " "+strings.ToLower(word)+" "):
		return nil, fmt.Sprintf("the word %q may change what the number means", word)
	case !restates(note, x):
		return nil, "its note holds another number"
	case margin != "" && (unit != "" && marginUnit != "" && unit != marginUnit || m[3] != "" || strings.ContainsAny(m[2], "eE")):
		return nil, "its margin may be in another unit"
	case margin != "" && marginUnit == "%" && unit == "" && c.Unit == "":
		return nil, "its margin may be relative or absolute"
	case x == 0 && margin == "":
		return nil, "the default tolerance of 5% is meaningless at 0"
	}
	c.Value = &x
	if unit == "%" {
		c.Unit = claim.Percent
	}
	if approximate {
		warnings = append(warnings, "the row gives the value only approximately")
	}
	if margin == "" {
		return append(warnings, r.toleranceWarnings(*c, m[2], m[3], unit)...), ""
	}
	c.AbsTol = new(readNumber(margin, ""))
	if *c.AbsTol > math.Abs(x)/4 {
		warnings = append(warnings, fmt.Sprintf("the paper's margin is the tolerance, and it is very wide: %s", c.Target()))
	}
	return warnings, ""
}

// restates reports whether a note's only numbers are places in the paper and x again.
func restates(note string, x float64) bool {
	for _, m := range anyNumber().FindAllStringSubmatch(placeInPaper().ReplaceAllString(note, ""), -1) {
		if readNumber(m[1], m[2]) != x {
			return false
		}
	}
	return true
}

// toleranceWarnings says where a tolerance of 5% cannot tell a reproduction from a miss.
func (r row) toleranceWarnings(c claim.Claim, digits, power, unit string) (warnings []string) {
	x, tolerance := *c.Value, c.Tolerance(*c.Value)
	warn := func(format string, args ...any) {
		warnings = append(warnings, "the default tolerance of 5% may be meaningless here: "+fmt.Sprintf(format, args...))
	}
	ceiling := 1.0
	if c.Unit == claim.Percent {
		ceiling = 100
	}
	switch ratio := unit == "x" || unit == "×"; {
	case ratio && math.Abs(x-1) <= tolerance:
		warn("it admits a ratio of 1, which is no gain at all")
	case !ratio && x <= ceiling && x+tolerance > ceiling:
		warn("so near %g, it admits %s", ceiling, claim.Format(x-tolerance))
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(digits), "e")
	_, decimals, _ := strings.Cut(mantissa, ".")
	if rounding := 0.5 * math.Pow10(-len(decimals)); rounding > claim.DefaultRelTol*math.Abs(readNumber(mantissa, "")) {
		warn("it is narrower than the rounding of %s", digits)
	}
	for _, other := range decimalNumber().FindAllString(placeInPaper().ReplaceAllString(r.Claim+" "+r.ClaimEvidence, ""), -1) {
		if y := readNumber(other, power); y != x && math.Abs(y-x) <= tolerance {
			warn("it also admits %s, which the row quotes from the paper and may be a baseline", other)
			break
		}
	}
	return warnings
}

// typeThreshold fills in c from a threshold. If it cannot, obstacle says why.
func typeThreshold(c *claim.Claim, value string) (warnings []string, obstacle string) {
	m := thresholdText().FindStringSubmatch(value)
	switch {
	case m == nil && !strings.ContainsAny(value, "<>"):
		return nil, "it states no operator"
	case m == nil || scalingWord().MatchString(m[5]) || relative().MatchString(m[5]) || strings.ContainsAny(m[6], "<>"):
		return nil, "it is not one comparison with one number"
	}
	c.Op = m[1]
	c.Value = new(readNumber(m[2], m[3]))
	if m[4] == "%" {
		c.Unit = claim.Percent
	}
	if words := strings.Trim(m[5], " ,"); strings.Contains(m[5], ",") || strings.Contains(strings.ToLower(m[5]), " and ") {
		warnings = append(warnings, fmt.Sprintf("code checks only %s; the auditor judges the rest: %q", c.Target(), words))
	}
	return warnings, ""
}

// typeRange fills in c from a range. If it cannot, obstacle says why.
func typeRange(c *claim.Claim, value string) (obstacle string) {
	m := rangeText().FindStringSubmatch(value)
	if m == nil {
		return "it is not one exact interval"
	}
	c.Min, c.Max = new(readNumber(m[1], "")), new(readNumber(m[3], ""))
	if m[2]+m[4] != "" {
		c.Unit = claim.Percent
	}
	return ""
}

// readNumber reads numberPattern's groups, in decimal, so that 0.904×10^-2 is exactly 0.00904. It gives NaN for no number.
func readNumber(digits, power string) float64 {
	if power != "" {
		digits += "e" + power
	}
	x, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return math.NaN()
	}
	return x
}

// isTyped reports whether code can decide the claim.
func isTyped(c claim.Claim) bool { return len(c.Problems()) == 0 }

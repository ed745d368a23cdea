package paper

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// A quotation's length, in bytes. A shorter one would be found anywhere.
const (
	shortestQuote = 15
	longestQuote  = 1500
	longestWord   = 80
)

var (
	typography = strings.NewReplacer("ﬀ", "ff", "ﬁ", "fi", "ﬂ", "fl", "ﬃ", "ffi",
		"ﬄ", "ffl", "\u2212", "-", "\u2013", "-", "\u2010", "-", "\u2011", "-",
		"\u00ad", "", "‘", "'", "’", "'", "“", `"`, "”", `"`, `\%`, "%")

	markup = strings.NewReplacer("{,}", ",", `\,`, "", "$", "", `\pm`, "±", `\approx`, "≈", `\sim`, "≈", `\leq`,
		"≤", `\geq`, "≥", `\bf`, " ", `\times`, "×", `\cdot`, "×", "+/-", "±", "+-", "±", "--", "–", "~", " ")
	place = regexp.MustCompile(
		`(?i)\b(tables?|fig(ure)?s?\.?|sec(tion)?\.?|eq(uation)?\.?|appendix) *\(?[\d.]+|\\(ref|cite\w*|label)\{[^}]*\}`)
	// number has the groups: what stands before it, its sign, its digits, and a power of ten in either spelling.
	number = regexp.MustCompile(
		`([\pL%)]?)(-?)((?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\.\d+)(?:[eE]([+-]?\d+)| ?[x×] ?10\^?[{(]?([+-]?\d+))?`)
)

// normalize drops the differences that copying from a paper brings.
func normalize(text string) string {
	return strings.Join(strings.Fields(typography.Replace(norm.NFC.String(text))), " ")
}

// Mentions reports whether an address stands in the paper, which may have broken or escaped it.
func (p *Paper) Mentions(address string) bool {
	squeeze := strings.NewReplacer(" ", "", `\`, "", "https://", "", "http://", "", "www.", "")
	return strings.Contains(strings.ToLower(squeeze.Replace(p.plain)), strings.ToLower(squeeze.Replace(strings.TrimRight(address, "/"))))
}

// Support finds a quotation in the paper, and the bar's numbers in the quotation. It returns the passage in whole words,
// so that no digit or sign can be cut off a number. Its error is for the model that quoted.
func (p *Paper) Support(quote string, bar claim.Bar) (passage string, err error) {
	if err := p.checkBar(bar); err != nil {
		return "", err
	}
	quote = normalize(quote)
	if len(quote) < shortestQuote || len(quote) > longestQuote {
		return "", fmt.Errorf("the quotation must have %d to %d characters: one sentence, or one row of a table",
			shortestQuote, longestQuote)
	}
	text, origin := unhyphenated(p.plain)
	wanted, _ := unhyphenated(quote)
	err = fmt.Errorf("the paper does not contain %q; copy one unbroken passage exactly, with its markup", plaintext.Line(quote, 80))
	for from, tries := 0, 0; tries < 100; tries++ {
		at := strings.Index(text[from:], wanted)
		if at < 0 {
			break
		}
		first, last := origin[from+at], origin[from+at+len(wanted)-1]
		from += at + len(wanted)
		rest, _, _ := strings.Cut(p.plain[last:min(last+longestWord, len(p.plain))], " ")
		before := p.plain[max(first-longestWord, 0):first]
		passage = strings.ToValidUTF8(before[strings.LastIndex(before, " ")+1:]+p.plain[first:last]+rest, "")
		err = checkStated(passage, bar)
		if err == nil {
			return passage, nil
		}
	}
	return "", err
}

// checkBar returns an error if a target is not valid, or if the paper's baseline would meet it.
func (p *Paper) checkBar(bar claim.Bar) error {
	c := bar.Claim()
	if c.Kind == claim.Curve {
		return errors.New("a curve cannot be quoted; claim one of its points")
	}
	if problems := c.Problems(); len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	if c.BaselineValue == nil {
		return nil
	}
	if !slices.Contains(numbers(p.plain), *c.BaselineValue) {
		return fmt.Errorf("the paper does not state the baseline_value %s", claim.Format(*c.BaselineValue))
	}
	if low, high := c.Bounds(); low < *c.BaselineValue && *c.BaselineValue < high {
		return fmt.Errorf("%s is met by the baseline, %s; narrow it", c.Target(), claim.Format(*c.BaselineValue))
	}
	return nil
}

// unhyphenated drops the hyphens within words, which may only be where a line ended. It also says where each byte came from.
func unhyphenated(text string) (string, []int) {
	kept, origin := make([]byte, 0, len(text)), make([]int, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '-' {
			rest := strings.TrimPrefix(text[i+1:], " ")
			before, _ := utf8.DecodeLastRuneInString(text[:i])
			if after, _ := utf8.DecodeRuneInString(rest); unicode.IsLetter(before) && unicode.IsLetter(after) {
				i = len(text) - len(rest)
			}
		}
		kept = append(kept, text[i])
		origin = append(origin, i)
	}
	return string(kept), origin
}

// checkStated returns an error unless the passage contains each of the target's numbers.
func checkStated(passage string, bar claim.Bar) error {
	stated := numbers(passage)
	for _, x := range []*float64{bar.Value, bar.Min, bar.Max} {
		if x != nil && !slices.Contains(stated, *x) {
			return fmt.Errorf("the passage %q does not state %s; give the number as the paper prints it, and quote where it does",
				plaintext.Line(passage, 200), claim.Format(*x))
		}
	}
	return nil
}

// numbers returns the numbers in a passage, except those that label a table or figure, or end a name.
func numbers(passage string) (found []float64) {
	text, end := place.ReplaceAllString(markup.Replace(passage), " "), -1
	for _, at := range number.FindAllStringSubmatchIndex(text, -1) {
		group := func(i int) string { return text[max(at[2*i], 0):max(at[2*i+1], 0)] }
		before, digits := group(1), strings.ReplaceAll(group(3), ",", "")
		if before == "" && at[0] != end {
			digits = group(2) + digits // after a number, a dash makes a range
		}
		if power := group(4) + group(5); power != "" {
			digits += "e" + power
		}
		if x, err := strconv.ParseFloat(digits, 64); err == nil && !strings.ContainsFunc(before, unicode.IsLetter) {
			found = append(found, x)
		}
		end = at[1]
	}
	return found
}

// BarParams declare a claim.Bar and its quotation as a tool's arguments.
func BarParams(baseline string) []toolloop.Param {
	return []toolloop.Param{
		{
			Name:        "quote",
			Type:        "string",
			Required:    true,
			Description: "One unbroken passage that states the result, copied exactly, with its markup.",
		},
		{
			Name:     "kind",
			Type:     "string",
			Required: true,
			Description: "point_estimate (needs value), threshold (op, value), range (min, max), " +
				"direction (baseline, op) or magnitude (baseline, gap, value). Give no key that the kind does not use.",
		},
		{Name: "value", Type: "number", Description: "As printed in the quotation: 91.3 for 91.3%."},
		{Name: "op", Type: "string", Description: "How the measure must compare: >, <, or for a threshold also >=, <=."},
		{Name: "min", Type: "number", Description: "As printed in the quotation."},
		{Name: "max", Type: "number", Description: "As printed in the quotation."},
		{Name: "baseline", Type: "string", Description: baseline},
		{
			Name:        "baseline_value",
			Type:        "number",
			Description: "For the first three kinds: the nearest rival's number, if the paper prints one.",
		},
		{Name: "gap", Type: "string", Description: "difference or ratio."},
		{Name: "abs_tol", Type: "number", Description: "The paper's own margin, if it states one."},
		{Name: "rel_tol", Type: "number", Description: "Default 0.05. Narrow it until the paper's baseline would fail."},
		{Name: "unit", Type: "string", Description: "percent, if the value is a percentage."},
	}
}

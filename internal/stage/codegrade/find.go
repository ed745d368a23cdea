package codegrade

import (
	"fmt"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const maxMatches = 1_000_000

// find is CEL's find(text, pattern), which gives the first match.
func find(args ...ref.Val) ref.Val {
	found, err := matches(args[0], args[1], 1)
	if err != nil {
		return types.WrapErr(err)
	}
	if len(found) == 0 {
		return types.NewErr("nothing matches %s", describe(args[1]))
	}
	return found[0]
}

// findAll is CEL's findAll(text, pattern), which gives every match.
func findAll(args ...ref.Val) ref.Val {
	found, err := matches(args[0], args[1], maxMatches+1)
	if err != nil {
		return types.WrapErr(err)
	}
	if len(found) > maxMatches {
		return types.NewErr("%s matches more than %d times", describe(args[1]), maxMatches)
	}
	return types.NewRefValList(types.DefaultTypeAdapter, found)
}

// matches returns each match's first group, or the whole match if the pattern has none.
func matches(in, pattern ref.Val, limit int) ([]ref.Val, error) {
	re, err := regexp.Compile(string(pattern.(types.String)))
	if err != nil {
		return nil, err
	}
	text := string(in.(types.String))
	group := 2 * min(1, re.NumSubexp())
	if !strings.Contains(re.String(), "\u2212") && !strings.Contains(re.String(), "2212") {
		text = strings.ReplaceAll(text, "\u2212", "-")
	}
	var found []ref.Val
	for _, at := range re.FindAllStringSubmatchIndex(text, limit) {
		switch start, end := at[group], at[group+1]; {
		case start < 0:
			found = append(found, types.String(""))
		case end == at[1]: // the pattern does not say what follows
			found = append(found, wholeNumber(re, text[at[0]:start], text[start:end], text[end:]))
		default:
			found = append(found, types.String(text[start:end]))
		}
	}
	if len(found) == 0 {
		return nil, checkUnmatched(re, text)
	}
	return found, nil
}

var (
	mantissa    = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)$`)
	exponent    = regexp.MustCompile(`^([eE][+-]?|[dD][+-])\d{1,3}\b`)
	afterAComma = regexp.MustCompile(`^((?:,\d{3})+(?:\.\d+)?|,\d+)(?:[^\d.,=:\pL]|[.,](?:\D|$)|$)`)
	// numberContinues matches what can only be more of the same number: groups of thousands, or a power of ten.
	numberContinues = regexp.MustCompile(
		`^(?:(?:['’\x{A0}\x{202F}\x{2009}]\d{3})+(?:\.\d+)?\b| ?[×x*·] ?10(?:(?:\^|\*\*)[{(]?[+-]?\d+[})]?|⁻?[⁰¹²³⁴-⁹]+))`)
)

// wholeNumber keeps a pattern such as "loss: ([0-9.]+)" from taking the 1 of 1e-05, or the 0 of 0,91.
func wholeNumber(re *regexp.Regexp, label, taken, rest string) ref.Val {
	rest = rest[:min(len(rest), 32)]
	if rest == "" || rest[0] == '\n' || !mantissa.MatchString(taken) {
		return types.String(taken)
	}
	if err := checkNumberEnds(taken, rest); err != nil {
		return types.WrapErr(err)
	}
	left := numberContinues.FindString(rest)
	if m := afterAComma.FindStringSubmatch(rest); m != nil && label != "" && !strings.Contains(taken, ".") {
		// A pattern for whole numbers, or one with no label, may well be meant for a list.
		if withPoint := re.FindStringSubmatch(label + taken + "." + rest[1:]); withPoint != nil && len(withPoint[1]) > len(taken)+1 {
			left = m[1]
		}
	}
	if left != "" {
		const format = "the pattern takes only %s of %s; print a plain number, with a decimal point and no thousands separator"
		return types.WrapErr(fmt.Errorf(format, taken, taken+left))
	}
	return types.String(taken + exponent.FindString(rest))
}

package codegrade

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A byte of evidence that is not UTF-8 is read as plaintext.Undecodable, which is harmless unless a result depends on what it was.
// The checks in this file turn those cases into errors, where an expression would otherwise give a wrong number.

var nonASCII = regexp.MustCompile(`[^\x00-\x7F]`)

// maskNonASCII returns text as it would be read had it been written in a one-byte encoding such as Windows-1252.
func maskNonASCII(text string) string {
	return nonASCII.ReplaceAllString(norm.NFC.String(text), plaintext.Undecodable)
}

// checkUnequal returns an error if two texts may differ only because one of them has undecodable bytes.
func checkUnequal(a, b string) error {
	if !strings.Contains(a, plaintext.Undecodable) && !strings.Contains(b, plaintext.Undecodable) || maskNonASCII(a) != maskNonASCII(b) {
		return nil
	}
	return fmt.Errorf("%q may be %q, but %s", plaintext.Line(a, 60), plaintext.Line(b, 60), plaintext.NotUTF8)
}

// checkUnmatched returns an error if a pattern may have found nothing only because the text has undecodable bytes.
func checkUnmatched(re *regexp.Regexp, text string) error {
	if !nonASCII.MatchString(re.String()) || !strings.Contains(text, plaintext.Undecodable) {
		return nil
	}
	masked, err := regexp.Compile(maskNonASCII(re.String()))
	if err != nil || !masked.MatchString(text) {
		return nil
	}
	return fmt.Errorf("the pattern may match %q, but %s", plaintext.Line(masked.FindString(text), 60), plaintext.NotUTF8)
}

// damagedContinuation matches what would be groups of thousands, or a power of ten, if its undecodable bytes were known.
var damagedContinuation = regexp.MustCompile(
	`^(?:(?:\x{FFFD}\d{3})+(?:\.\d+)?\b| ?[\x{FFFD}x*] ?10\x{FFFD}+| ?\x{FFFD} ?10(?:\^|\*\*)[{(]?[+-]?\d+[})]?)`)

// checkNumberEnds returns an error if the text after a number may be more of that number.
func checkNumberEnds(number, rest string) error {
	if more := damagedContinuation.FindString(rest); more != "" {
		return fmt.Errorf("%s may be one number, but %s", number+more, plaintext.NotUTF8)
	}
	return nil
}

// Package plaintext decodes and shortens untrusted text, and escapes it for terminals, shells and TOML.
package plaintext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Valid replaces NUL and invalid UTF-8, which model servers reject.
func Valid(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Printable spells out control and text-direction characters, keeping newlines and tabs.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '\n' || r == '\t':
			b.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&b, `\x%02x`, r)
		case unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line makes s one printable line of at most limit characters.
func Line(s string, limit int) string {
	s = Printable(strings.Join(strings.Fields(s), " "))
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// ShellQuote makes s one word of a POSIX shell command.
func ShellQuote(s string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@"
	if s != "" && strings.Trim(s, harmless) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Suggest ends an error about a mistyped word: it names the nearest of the
// known words if one is close, and lists them all otherwise.
func Suggest(word string, known []string) string {
	best, bestDistance := "", utf8.RuneCountInString(word)/3+2
	word = strings.ToLower(word)
	for _, k := range known {
		d := levenshtein.ComputeDistance(word, strings.ToLower(k))
		if len(word) > 2 && strings.HasPrefix(k, word) {
			d = min(d, 1)
		}
		if d < bestDistance && d < len(k) { // or > would be offered for ≥
			best, bestDistance = k, d
		}
	}
	const mostListed = 20
	switch {
	case strings.Contains(best, Undecodable):
		return fmt.Sprintf("did you mean %q? %s", best, NotUTF8)
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there are none"
	case len(known) > mostListed:
		return "choose from " + strings.Join(known[:mostListed], ", ") + ", …"
	}
	return "choose from " + strings.Join(known, ", ")
}

// Count writes "1 trial" or "2 trials".
func Count[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case noun == "leaf":
		noun = "leaves"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

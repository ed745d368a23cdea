package filetools

import (
	"bytes"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

const (
	// lineSlack is how far from the named lines a quotation may be found.
	lineSlack = 10
	// A quotation needs this many characters that are not spaces, half of them letters or digits.
	shortestQuote = 6
	longestQuote  = 4000
)

var lineNumbers = regexp.MustCompile(`(?m)^[ \t]*\d+ ?(\|…?|:[ \t]|\t)`)

// Cite checks that a quotation stands in the named file at about the named lines.
// It forgives differences in white space and copied line numbers, and returns the
// citation with the file's whole name and the lines where the text really is.
func (f Files) Cite(ctx context.Context, c rubric.Citation) (rubric.Citation, error) {
	file, err := f.Find(c.File)
	if err != nil {
		return c, err
	}
	if len(c.Quote) > longestQuote {
		return c, unusable("the quotation is over %d bytes long; quote only the deciding lines", longestQuote)
	}
	if c.FirstLine < 1 {
		return c, unusable("the citation names no line; lines count from 1")
	}
	c.File = file.FullName()
	c.LastLine = min(max(c.LastLine, c.FirstLine), math.MaxInt32)
	quotes := slices.Compact([]string{strings.TrimSpace(c.Quote), strings.TrimSpace(lineNumbers.ReplaceAllString(c.Quote, ""))})
	quotes = slices.DeleteFunc(quotes, func(quote string) bool { return isTrivialQuote(quote, file) })
	if len(quotes) == 0 {
		return c, unusable("the quotation %q is too slight to show anything; quote a whole line", c.Quote)
	}
	for _, slack := range []int{lineSlack, math.MaxInt32} {
		for _, c.Quote = range quotes {
			found, ok, err := file.locate(ctx, c, slack)
			switch {
			case err != nil:
				return c, err
			case ok && slack == lineSlack:
				return found, nil
			case ok:
				return c, unusable("the quotation is not at line %d of %s, but at line %d", c.FirstLine, oneLine(c.File), found.FirstLine)
			}
		}
	}
	return c, unusable("%s does not contain %q; copy one unbroken passage exactly", oneLine(c.File), plaintext.Line(c.Quote, 80))
}

// isTrivialQuote reports whether a quotation is too short to count as evidence.
func isTrivialQuote(quote string, file File) bool {
	var marks, letters, digits int
	for _, r := range quote {
		switch {
		case unicode.IsLetter(r):
			letters++
		case unicode.IsDigit(r):
			digits++
		case !unicode.IsSpace(r):
			marks++
		}
	}
	if digits > 0 && int64(len(quote)+len("\r\n")) >= file.Size {
		return false // a file that holds just one number
	}
	return marks+letters+digits < shortestQuote || letters+digits < shortestQuote/2
}

// locate finds the occurrence of the quotation that is nearest to the named lines.
func (f File) locate(ctx context.Context, c rubric.Citation, slack int) (best rubric.Citation, ok bool, err error) {
	var want, window collapsedText
	want.add([]byte(c.Quote), 0)
	quote := bytes.TrimSpace(want.text)
	nearest, span := slack+1, strings.Count(c.Quote, "\n")
	err = f.Scan(ctx, func(p Piece) bool {
		if p.Line < c.FirstLine-slack-span {
			return true
		}
		window.keepLast(len(quote) - 1)
		if p.Column == 0 {
			window.add([]byte{' '}, p.Line)
		}
		window.add(p.Text, p.Line)
		if at := bytes.Index(window.text, quote); at >= 0 {
			first, last := window.lines[at], window.lines[at+len(quote)-1]
			if distance := max(c.FirstLine-first, first-c.LastLine, 0); distance < nearest {
				best = rubric.Citation{File: c.File, FirstLine: first, LastLine: last, Quote: c.Quote}
				ok = true
				nearest = distance
			}
		}
		// A quotation can have no more lines than bytes, unless most are blank.
		return nearest > 0 && p.Line-c.LastLine <= nearest+len(quote)
	})
	return best, ok, err
}

// collapsedText is text in which each run of white space is one space, with the line that each byte came from.
type collapsedText struct {
	text  []byte
	lines []int
}

func (s *collapsedText) add(text []byte, line int) {
	for _, r := range string(text) {
		switch {
		case r == 0:
			r = utf8.RuneError // as the model was shown it
		case unicode.IsSpace(r):
			r = ' '
			if bytes.HasSuffix(s.text, []byte{' '}) {
				continue
			}
		}
		s.text = utf8.AppendRune(s.text, r)
		for len(s.lines) < len(s.text) {
			s.lines = append(s.lines, line)
		}
	}
}

func (s *collapsedText) keepLast(n int) {
	if cut := len(s.text) - n; cut > 0 {
		s.text = append(s.text[:0], s.text[cut:]...)
		s.lines = append(s.lines[:0], s.lines[cut:]...)
	}
}

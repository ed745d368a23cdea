package vary

import (
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// looseWord matches a run of letters, digits and points, or a version with its number.
var looseWord = plaintext.Pattern(`(?i)version\W*[\d.]+|[\d.]+e[+-]\d+|[\w.]+`)

// looseNumbers changes the numbers with a decimal point in XML or in a Newick tree.
// Whole numbers may be ids or counts, and stay.
func (c *changer) looseNumbers(text string) string {
	return looseWord().ReplaceAllStringFunc(text, func(word string) string {
		one := parseCell(word)
		if one == nil || one.whole || strings.HasSuffix(word, ".") {
			return word
		}
		c.parameter(one)
		return one.spell(word, c.Jitter)
	})
}

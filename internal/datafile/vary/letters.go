package vary

import (
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// sequenceWord matches a word that is data and no label: a gene or a protein, with an alignment's gaps, or a run of digits or coin flips.
var sequenceWord = plaintext.Pattern(`^([A-Z*-]{20,}|[acgtun-]{20,}|[0-9]{20,})$`)

// drawOne draws two of n places, and returns the one whose score the file favours.
func (c *changer) drawOne(n int, score func(place int) int) int {
	a, b := c.IntN(n), c.IntN(n)
	if score(a) > score(b) == c.favoursHigh {
		return a
	}
	return b
}

// noteNeighbours records which letters follow which in a text.
func (c *changer) noteNeighbours(text string) {
	for i := 1; i < len(text); i++ {
		c.neighbours[text[i-1]][text[i]] = true
	}
}

// sequence mutates some letters of a sequence to others that it has, and returns any other word as it is.
// It keeps the ends, and puts no two letters side by side that the file does not have so: a walk must stay a walk.
func (c *changer) sequence(word string) string {
	if !sequenceWord().MatchString(word) || c.Share > 0 {
		return word
	}
	letters := []byte(word)
	for i := 1; i < len(word)-1; i++ {
		letter := word[c.drawOne(len(word), func(i int) int { return int(word[i]) })]
		isGap := strings.ContainsAny(string([]byte{letter, word[i]}), "*-")
		fits := c.neighbours[letters[i-1]][letter] && c.neighbours[letter][letters[i+1]]
		if !isGap && (fits || c.Everything) && c.Float64() < c.Size {
			letters[i] = letter
		}
	}
	return string(letters)
}

var (
	word      = plaintext.Pattern(`\pL+`)
	proseWord = plaintext.Pattern(`^\pP*\pL+(['’-]\pL+)*\pP*$`)
)

// fewestProseWords is the length at which a text of words is taken for prose.
const fewestProseWords = 100

var tableFile = plaintext.Pattern(`(?i)\.[ct]sv$`)

// isProse reports whether a text is running words: several to a line, and not always as many, as a table would have.
func isProse(name, text string) bool {
	if tableFile().MatchString(name) || separatorOf(text) == '\t' {
		return false
	}
	var all, plain, lines int
	widths := map[int]int{}
	for one := range strings.Lines(text) {
		fields := strings.Fields(one)
		if len(fields) == 0 {
			continue
		}
		lines++
		widths[len(fields)]++
		for _, field := range fields {
			all++
			if proseWord().MatchString(field) {
				plain++
			}
		}
	}
	return all >= fewestProseWords && 10*plain >= 9*all && all >= 4*lines && (lines == 1 || len(widths) > 2)
}

// prose replaces some words by others of the same text, favouring long or short ones. The first word of a line may be its label, and stays.
func (c *changer) prose(text string) string {
	places := word().FindAllStringIndex(text, -1)
	length := func(i int) int { return places[i][1] - places[i][0] }
	var out strings.Builder
	used := 0
	for i, place := range places {
		start, end := place[0], place[1]
		startsLine := i == 0 || strings.Contains(text[places[i-1][1]:start], "\n")
		if !startsLine && c.Float64() < c.Size {
			out.WriteString(text[used:start])
			other := places[c.drawOne(len(places), length)]
			out.WriteString(text[other[0]:other[1]])
			used = end
		}
	}
	out.WriteString(text[used:])
	return out.String()
}

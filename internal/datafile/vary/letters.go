package vary

import (
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// sequenceWord matches a word that is data and no label: a gene or a protein, with an alignment's gaps, or a run of digits or coin flips.
var sequenceWord = plaintext.Pattern(`^([A-Z*-]{20,}|[acgtun-]{20,}|[0-9]{20,})$`)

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
	codes := make([]float64, len(word))
	for i := range len(word) {
		codes[i] = float64(word[i])
	}
	letters := []byte(word)
	drawn := c.drawRows(codes, c.fileLean)
	for i := 1; i < len(word)-1; i++ {
		letter := word[drawn[i]]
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

// isProse reports whether a text is running words, with some to a line and not always as many, as a table would have.
func isProse(text string) bool {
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
	lengths := make([]float64, len(places))
	for i, place := range places {
		lengths[i] = float64(place[1] - place[0])
	}
	var out strings.Builder
	used := 0
	for i, from := range c.drawRows(lengths, c.fileLean) {
		start, end := places[i][0], places[i][1]
		startsLine := i == 0 || strings.Contains(text[places[i-1][1]:start], "\n")
		if !startsLine && c.Float64() < c.Size {
			out.WriteString(text[used:start])
			out.WriteString(text[places[from][0]:places[from][1]])
			used = end
		}
	}
	out.WriteString(text[used:])
	return out.String()
}

package figure

import (
	"image"
	"slices"
)

// This file tells whether two labels in different fonts have the same letters. It does not read them: it compares their shapes.

const (
	// leastTextHeight is the height in pixels below which digits cannot be told apart across fonts.
	leastTextHeight = 12
	// leastLetterHeight is that for one letter of a label, such as an exponent.
	leastLetterHeight = 7
	// textHeight is the height to which each label is scaled.
	textHeight = 48
)

// A text is the ink of one label, scaled to textHeight.
type text struct {
	mask
	// isLegible is set if the label, and each of its letters, was tall enough.
	isLegible bool
	// letters are in their order. The dot of an i, and an accent, belong to the letter.
	letters []image.Rectangle
}

// sameText reports whether two labels have the same letters, read across the page or else up it.
func sameText(a, b layout, labelA, labelB image.Rectangle) bool {
	acrossA, upA := a.text(labelA, false), a.text(labelA, true)
	acrossB, upB := b.text(labelB, false), b.text(labelB, true)
	// Read in the wrong direction, a whole word would pass for one letter.
	across, up := max(len(acrossA.letters), len(acrossB.letters)), max(len(upA.letters), len(upB.letters))
	return across >= up && sameLetters(acrossA, acrossB) || up >= across && sameLetters(upA, upB)
}

// text scales a label, and finds its letters. It has none if it is far too short for that direction.
func (l layout) text(label image.Rectangle, upward bool) (t text) {
	length, height := label.Dx(), label.Dy()
	if upward {
		length, height = height, length
	}
	if height > 4*length {
		return t
	}
	darkest := 0
	for x, y := range pixelsOf(label) {
		darkest = max(darkest, l.darkness(colourAt(l.pixels, x, y)))
	}
	step := float64(height) / textHeight
	t.mask = newMask(image.Rect(0, 0, int(float64(length)/step)+1, textHeight), func(column, row int) bool {
		along, down := (float64(column)+0.5)*step-0.5, (float64(row)+0.5)*step-0.5
		x, y := float64(label.Min.X)+along, float64(label.Min.Y)+down
		if upward {
			x, y = float64(label.Min.X)+down, float64(label.Max.Y-1)-along
		}
		return 5*l.darkness(sample(l.pixels, x, y)) > 2*darkest
	})
	pieces := t.pieces()
	slices.SortFunc(pieces, func(p, q piece) int { return p.Min.X - q.Min.X })
	for _, p := range pieces {
		if last := len(t.letters) - 1; last >= 0 && t.letters[last].Max.X > p.Min.X {
			t.letters[last] = t.letters[last].Union(p.Rectangle)
		} else {
			t.letters = append(t.letters, p.Rectangle)
		}
	}
	isTooSmall := func(letter image.Rectangle) bool {
		return letter.Dy() > letter.Dx() && float64(letter.Dy())*step < leastLetterHeight && !isPunctuation(newMask(letter, t.has))
	}
	t.isLegible = height >= leastTextHeight && !slices.ContainsFunc(t.letters, isTooSmall)
	return t
}

// isPunctuation reports whether a letter is a dot, a comma or a dash, which has no shape but its size.
func isPunctuation(letter mask) bool {
	return letter.Dy() < textHeight/5 || size(letter.Rectangle) < textHeight/3 && crossings(letter) < 2
}

// darkness returns how far a colour's brightness is from the paper's.
func (l layout) darkness(c colour) int {
	return distance(int(l.paper[0])+int(l.paper[1])+int(l.paper[2]), int(c[0])+int(c[1])+int(c[2]))
}

func sameLetters(a, b text) bool {
	if !a.isLegible || !b.isLegible || len(a.letters) == 0 {
		return false
	}
	const space = textHeight / 4
	for previous := -textHeight; len(a.letters) > 0 && len(b.letters) > 0; {
		inWord := a.letters[0].Min.X-previous < space || len(a.letters) > 1 && gap(a.letters[0], a.letters[1]) < space
		// Letters that touch in one font may stand apart in the other.
		if !sameLetter(a.first(), b.first(), inWord) && !a.splitLike(b) && !b.splitLike(a) {
			return false
		}
		previous = a.letters[0].Max.X
		a.letters, b.letters = a.letters[1:], b.letters[1:]
	}
	return len(a.letters) == len(b.letters)
}

func (t text) first() mask { return newMask(t.letters[0], t.has) }

// splitLike cuts a text's first letter in two at a thin place, if that makes it the same as the other's first.
func (t *text) splitLike(other text) bool {
	whole, wanted := t.letters[0], other.first()
	inkAt := func(x int) int { return newMask(image.Rect(x, 0, x+1, textHeight), t.has).count() }
	var cuts []int
	for x := whole.Min.X + wanted.Dx()*2/3; x <= min(whole.Min.X+wanted.Dx()*3/2, whole.Max.X-textHeight/8); x++ {
		if inkAt(x) <= textHeight/4 {
			cuts = append(cuts, x)
		}
	}
	slices.SortStableFunc(cuts, func(x, y int) int { return inkAt(x) - inkAt(y) })
	for _, x := range cuts {
		left := t.bounds(image.Rect(whole.Min.X, 0, x, textHeight))
		right := t.bounds(image.Rect(x+1, 0, whole.Max.X, textHeight))
		if !left.Empty() && !right.Empty() && sameLetter(newMask(left, t.has), wanted, true) {
			t.letters = slices.Concat([]image.Rectangle{left, right}, t.letters[1:])
			return true
		}
	}
	return false
}

// sameLetter reports whether two letters have the same size and place in the line, and the same holes, pockets and strokes.
func sameLetter(a, b mask, inWord bool) bool {
	switch {
	case distance(a.Min.Y, b.Min.Y) > textHeight/6, distance(a.Max.Y, b.Max.Y) > textHeight/6:
		return false
	case isOne(a) && isOne(b):
		return true
	case distance(a.Dx(), b.Dx()) > max(a.Dx(), b.Dx())/4+textHeight/12:
		return false
	case isPunctuation(a) && isPunctuation(b):
		return distance(a.Dy(), b.Dy()) <= textHeight/12
	}
	sameHole := func(p, q float64) bool { return max(p-q, q-p) <= 0.12 }
	if !slices.EqualFunc(holes(a), holes(b), sameHole) {
		return false
	}
	if 4*a.Dx() > 5*a.Dy() { // It may be several letters that touch, whose pockets say too little.
		const strict = 3
		width := min(32*a.Dx()/a.Dy(), 10*textHeight)
		return liesNear(fitted(a, width), fitted(b, width), strict)
	}
	a, b = fitted(a, 24), fitted(b, 24)
	pocketsA, pocketsB := pockets(a), pockets(b)
	// Fonts differ most in how far the ends of a 5 or a c curl, and it is the pockets that tell such letters apart.
	// The same goes for the middle of an M, but an H and an N are then too alike for a letter that stands alone.
	telling := 4
	if inWord {
		telling = 8
	}
	slack := 5
	if min(slices.Max(pocketsA[:telling]), slices.Max(pocketsB[:telling])) > 0.06 && crossings(a) == crossings(b) {
		slack = 8
	}
	samePocket := func(p, q float64) bool { return max(p, q) < 0.04+3*min(p, q) }
	return slices.EqualFunc(pocketsA, pocketsB, samePocket) && liesNear(a, b, slack)
}

func liesNear(a, b mask, slack int) bool {
	return a.beyond(b, slack).count() == 0 && b.beyond(a, slack).count() == 0
}

// isOne reports whether a letter is a 1: an upright stroke with a flag to its left. Its flag and its foot differ too much for more.
func isOne(letter mask) bool {
	tenths := func(from, to int) image.Rectangle {
		top, height := letter.Min.Y, letter.Dy()
		return letter.bounds(image.Rect(letter.Min.X, top+height*from/10, letter.Max.X, top+height*to/10))
	}
	head, stem := tenths(0, 5), tenths(5, 8)
	middle := (stem.Min.X + stem.Max.X) / 2
	stroke := image.Rect(middle, letter.Min.Y+letter.Dy()/10, middle+1, letter.Max.Y-2)
	return !stem.Empty() && crossings(letter) < 3 && 4*stem.Dx() < letter.Dy() && newMask(stroke, letter.has).count() == stroke.Dy() &&
		head.Max.X <= stem.Max.X+1 && 8*(stem.Min.X-head.Min.X) > letter.Dy()
}

// crossings counts the strokes that a line down the middle of a letter meets.
func crossings(letter mask) int {
	middle := (letter.Min.X + letter.Max.X) / 2
	return len(newMask(image.Rect(middle, letter.Min.Y, middle+1, letter.Max.Y), letter.has).pieces())
}

// holes returns where each hole of a letter begins and ends, as shares of its height.
func holes(letter mask) (heights []float64) {
	paper := newMask(letter.Inset(-1), func(x, y int) bool { return !letter.has(x, y) })
	for _, hole := range paper.pieces()[1:] { // The first is the paper around it.
		for _, y := range []int{hole.Min.Y, hole.Max.Y} {
			heights = append(heights, float64(y-letter.Min.Y)/float64(letter.Dy()))
		}
	}
	return heights
}

// fitted stretches a letter to a width, and to the height of 32.
func fitted(letter mask, width int) mask {
	const height = 32
	return newMask(image.Rect(0, 0, width, height), func(x, y int) bool {
		return letter.has(letter.Min.X+(2*x+1)*letter.Dx()/(2*width), letter.Min.Y+(2*y+1)*letter.Dy()/(2*height))
	})
}

// pockets measures the paper that a fitted letter encloses on three sides. There is a share of its area for each side that may be
// open (left, right, top, bottom) and each half (upper, lower). A 5 opens to the right above and to the left below, a 2 the other way
// round, and a 3 to the left in both.
func pockets(letter mask) []float64 {
	shares := make([]float64, 8)
	for x, y := range pixelsOf(letter.Rectangle) {
		var open []int
		for side, step := range []image.Point{{-1, 0}, {1, 0}, {0, -1}, {0, 1}} {
			at := image.Pt(x, y)
			for at.In(letter.Rectangle) && !letter.has(at.X, at.Y) {
				at = at.Add(step)
			}
			if !at.In(letter.Rectangle) {
				open = append(open, side)
			}
		}
		if len(open) == 1 {
			shares[2*open[0]+2*y/letter.Dy()] += 1 / float64(len(letter.set))
		}
	}
	return shares
}

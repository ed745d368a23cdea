package figure

import (
	"image"
	"math"
)

// clearInk is the contrast with the background from which a mark is plain to see.
const clearInk = 60

// strays are the pixels of two plots that lie far from all ink of the other. Another colour, marker or line style makes none.
type strays struct {
	// marks counts those that are no writing, in the plot that has fewer. So what only one plot adds, such as a grid, counts for nothing.
	marks int
	// hasWriting is set if some are letters, as when a legend has moved.
	hasWriting bool
}

// areMany reports whether at least a marker has moved.
func (s strays) areMany() bool { return s.marks >= 6 }

// findStrays lays two plots over each other. It finds none if their commonest colour is no pale background.
// Only clear ink can stray, and any that has more than the contrast palest accounts for it.
func findStrays(a, b layout, m mapping, palest int) (s strays) {
	background := commonestColour(a.pixels, a.plot)
	if contrast(background, a.paper) > palePanel || contrast(background, commonestColour(b.pixels, b.plot)) > faint {
		return s
	}
	inkA := func(least int) mask { return inkOf(a.pixels, a.plot, background, least) }
	inkB := func(least int) mask {
		return newMask(a.plot, func(x, y int) bool {
			return contrast(sample(b.pixels, m.x.of(float64(x)), m.y.of(float64(y))), background) > least
		})
	}
	far := max(size(a.plot)/100, 4)
	s.marks = math.MaxInt
	for _, ink := range [][2]mask{{inkA(clearInk), inkB(palest)}, {inkB(clearInk), inkA(palest)}} {
		stray := ink[0].beyond(ink[1], far)
		marks := stray.count()
		for _, words := range writing(ink[0]) {
			inWords := newMask(words, stray.has).count()
			marks -= inWords
			s.hasWriting = s.hasWriting || inWords > 0
		}
		s.marks = min(s.marks, marks)
	}
	return s
}

// writing returns the boxes in which some ink may be text: small pieces, close together in a line, that are not all alike.
func writing(ink mask) (boxes []image.Rectangle) {
	var small []image.Rectangle
	for _, p := range ink.pieces() {
		if thickness(p.Rectangle) < size(ink.Rectangle)/20 && size(p.Rectangle) < size(ink.Rectangle)/5 {
			small = append(small, p.Rectangle)
		}
	}
	if len(small) > maxLetters {
		return []image.Rectangle{ink.Rectangle}
	}
	for _, l := range joinLines(small) {
		if l.isMixed {
			boxes = append(boxes, l.box)
		}
	}
	return boxes
}

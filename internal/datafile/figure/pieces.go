package figure

import (
	"image"
	"iter"
	"math"
	"slices"
)

// A piece is a connected patch of ink, such as a letter, a dot, or a frame with all that touches it.
type piece struct {
	image.Rectangle
	// inked counts its pixels.
	inked int
}

// pixelsOf yields the x and y of each pixel in a box, row by row.
func pixelsOf(box image.Rectangle) iter.Seq2[int, int] {
	return func(yield func(x, y int) bool) {
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := box.Min.X; x < box.Max.X; x++ {
				if !yield(x, y) {
					return
				}
			}
		}
	}
}

func distance(a, b int) int { return max(a-b, b-a) }

// size returns the longer side of a box.
func size(box image.Rectangle) int { return max(box.Dx(), box.Dy()) }

// thickness returns the shorter side of a box.
func thickness(box image.Rectangle) int { return min(box.Dx(), box.Dy()) }

// gap returns how many pixels lie between two boxes.
func gap(a, b image.Rectangle) int {
	return max(a.Min.X-b.Max.X, b.Min.X-a.Max.X, a.Min.Y-b.Max.Y, b.Min.Y-a.Max.Y, 0)
}

// A colour is red, green and blue.
type colour [3]uint8

func colourAt(p *image.RGBA, x, y int) colour { return colour(p.Pix[p.PixOffset(x, y):]) }

// contrast returns the largest difference between two colours in any channel.
func contrast(a, b colour) int {
	apart := func(x, y uint8) uint8 { return max(x, y) - min(x, y) }
	return int(max(apart(a[0], b[0]), apart(a[1], b[1]), apart(a[2], b[2])))
}

// A mask is a set of the pixels in a box.
type mask struct {
	image.Rectangle
	set []bool
}

func newMask(box image.Rectangle, holds func(x, y int) bool) mask {
	m := mask{box, make([]bool, 0, box.Dx()*box.Dy())}
	for x, y := range pixelsOf(box) {
		m.set = append(m.set, holds(x, y))
	}
	return m
}

// inkOf returns the pixels of a box that stand out from a background by more than some contrast.
func inkOf(p *image.RGBA, box image.Rectangle, background colour, least int) mask {
	return newMask(box, func(x, y int) bool { return contrast(colourAt(p, x, y), background) > least })
}

func (m mask) index(x, y int) int { return (y-m.Min.Y)*m.Dx() + x - m.Min.X }

func (m mask) has(x, y int) bool {
	return x >= m.Min.X && x < m.Max.X && y >= m.Min.Y && y < m.Max.Y && m.set[m.index(x, y)]
}

func (m mask) count() (n int) {
	for _, isSet := range m.set {
		if isSet {
			n++
		}
	}
	return n
}

// beyond returns the pixels of the set that are further than some distance from all of another, which has the same box.
func (m mask) beyond(other mask, reach int) mask {
	// away is the distance to the other set, in thirds of a pixel. One sweep carries it down and to the right, and one back.
	away := make([]int32, len(m.set))
	for at, isSet := range other.set {
		if !isSet {
			away[at] = math.MaxInt16
		}
	}
	for range 2 {
		for x, y := range pixelsOf(m.Rectangle) {
			for _, step := range [...]struct{ x, y, thirds int }{{-1, 0, 3}, {0, -1, 3}, {-1, -1, 4}, {1, -1, 4}} {
				if from := image.Pt(x+step.x, y+step.y); from.In(m.Rectangle) {
					away[m.index(x, y)] = min(away[m.index(x, y)], away[m.index(from.X, from.Y)]+int32(step.thirds))
				}
			}
		}
		slices.Reverse(away)
	}
	return newMask(m.Rectangle, func(x, y int) bool { return m.has(x, y) && int(away[m.index(x, y)]) > 3*reach })
}

// bounds returns the smallest box around the set's pixels that lie within a box.
func (m mask) bounds(within image.Rectangle) (box image.Rectangle) {
	for x, y := range pixelsOf(within) {
		if m.has(x, y) {
			box = box.Union(image.Rect(x, y, x+1, y+1))
		}
	}
	return box
}

// pieces splits the set into its connected parts. Pixels that meet at a corner are connected.
func (m mask) pieces() (found []piece) {
	left := mask{m.Rectangle, slices.Clone(m.set)}
	for at, isSet := range left.set {
		if isSet {
			found = append(found, left.takePiece(image.Pt(at%m.Dx(), at/m.Dx()).Add(m.Min)))
		}
	}
	return found
}

// takePiece removes from the set the piece that has a pixel, one run of a row at a time.
func (m mask) takePiece(start image.Point) (p piece) {
	for next := []image.Point{start}; len(next) > 0; {
		at := next[len(next)-1]
		next = next[:len(next)-1]
		if !m.has(at.X, at.Y) {
			continue
		}
		run := image.Rect(at.X, at.Y, at.X+1, at.Y+1)
		for m.has(run.Min.X-1, at.Y) {
			run.Min.X--
		}
		for m.has(run.Max.X, at.Y) {
			run.Max.X++
		}
		clear(m.set[m.index(run.Min.X, at.Y):m.index(run.Max.X, at.Y)])
		p = piece{p.Union(run), p.inked + run.Dx()}
		for _, y := range []int{at.Y - 1, at.Y + 1} {
			for x := run.Min.X - 1; x <= run.Max.X; x++ {
				if m.has(x, y) && (x < run.Min.X || !m.has(x-1, y)) {
					next = append(next, image.Pt(x, y))
				}
			}
		}
	}
	return p
}

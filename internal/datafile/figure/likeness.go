package figure

import (
	"image"
	"math"

	"gonum.org/v1/gonum/stat"
)

// lostItsData reports whether the regenerated figure is an empty plot, and the committed one is not: in the middle of a page of the
// same shape, one has nothing but a background and the lines of a grid. No other font or size explains that.
func lostItsData(committed, regenerated *Figure) bool {
	a, b := committed.pixels, regenerated.pixels
	if regenerated.unseen != "" {
		return false
	}
	shape := func(p *image.RGBA) float64 { return float64(p.Rect.Dx()) / float64(p.Rect.Dy()) }
	const leastMarks = 0.005
	return math.Abs(shape(a)/shape(b)-1) < 0.1 && marksInMiddle(b) == 0 && marksInMiddle(a) >= leastMarks
}

// marksInMiddle returns the share of a picture's middle that is neither its commonest colour nor a thin line from edge to edge.
func marksInMiddle(p *image.RGBA) float64 {
	size := p.Rect.Size()
	middle := image.Rect(size.X/4, size.Y/4, size.X*3/4, size.Y*3/4)
	if middle.Empty() {
		return 0
	}
	background := commonestColour(p, middle)
	isInk := func(x, y int) bool { return !sameColour(p.Pix[p.PixOffset(x, y):], background[:]) }
	inRow, inColumn := make([]int, size.Y), make([]int, size.X)
	for y := middle.Min.Y; y < middle.Max.Y; y++ {
		for x := middle.Min.X; x < middle.Max.X; x++ {
			if isInk(x, y) {
				inRow[y]++
				inColumn[x]++
			}
		}
	}
	var ink, onLines int
	for y := middle.Min.Y; y < middle.Max.Y; y++ {
		for x := middle.Min.X; x < middle.Max.X; x++ {
			if !isInk(x, y) {
				continue
			}
			ink++
			if pixel := p.Pix[p.PixOffset(x, y):]; isGrey(pixel) && (inRow[y] == middle.Dx() || inColumn[x] == middle.Dy()) {
				onLines++
			}
		}
	}
	area := float64(middle.Dx() * middle.Dy())
	const gridShare = 0.15 // More than this is bars.
	if float64(onLines)/area <= gridShare {
		ink -= onLines
	}
	return float64(ink) / area
}

// isGrey tells a grid's line from a flat curve. Some styles tint their greys.
func isGrey(pixel []uint8) bool {
	const tint = 16
	return max(pixel[0], pixel[1], pixel[2])-min(pixel[0], pixel[1], pixel[2]) <= tint
}

func commonestColour(p *image.RGBA, within image.Rectangle) (commonest colour) {
	const samples = 64 // along each side
	counts := map[colour]int{}
	for y := within.Min.Y; y < within.Max.Y; y += within.Dy()/samples + 1 {
		for x := within.Min.X; x < within.Max.X; x += within.Dx()/samples + 1 {
			c := colourAt(p, x, y)
			counts[c]++
			if counts[c] > counts[commonest] {
				commonest = c
			}
		}
	}
	return commonest
}

// sketchSide is the number of rows and of columns of a Sketch.
const sketchSide = 20

// A Sketch is where a picture has its ink, whatever its size and margins. It tells which of several figures another is most like,
// and never that two are the same.
type Sketch []float64

// Sketch returns the figure's sketch, which is nil for SVG.
func (f *Figure) Sketch() Sketch {
	p := f.pixels
	if p == nil {
		return nil
	}
	inked := image.Rectangle{Min: p.Rect.Max}
	for y := range p.Rect.Dy() {
		for x := range p.Rect.Dx() {
			if !sameColour(p.Pix[p.PixOffset(x, y):], p.Pix) {
				inked.Min = image.Pt(min(inked.Min.X, x), min(inked.Min.Y, y))
				inked.Max = image.Pt(max(inked.Max.X, x+1), max(inked.Max.Y, y+1))
			}
		}
	}
	sketch := make(Sketch, 3*sketchSide*sketchSide)
	for y := inked.Min.Y; y < inked.Max.Y; y++ {
		for x := inked.Min.X; x < inked.Max.X; x++ {
			square := (y-inked.Min.Y)*sketchSide/inked.Dy()*sketchSide + (x-inked.Min.X)*sketchSide/inked.Dx()
			for channel, value := range p.Pix[p.PixOffset(x, y):][:3] {
				sketch[3*square+channel] += float64(255 - value)
			}
		}
	}
	return sketch
}

// Likeness returns the correlation of two sketches, which is 1 for one picture at two sizes. It is 0 if either is nil or even.
func (s Sketch) Likeness(other Sketch) float64 {
	if s == nil || other == nil {
		return 0
	}
	if r := stat.Correlation(s, other, nil); !math.IsNaN(r) {
		return r
	}
	return 0
}

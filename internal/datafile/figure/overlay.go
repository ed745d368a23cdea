package figure

import (
	"image"
	"math"
	"slices"
)

// between returns the two of count pixels that a position lies between, and how far it is from the first to the second.
func between(position float64, count int) (first, second int, share float64) {
	position = min(max(position, 0), float64(count-1))
	first = int(position)
	return first, min(first+1, count-1), position - float64(first)
}

// sample returns a picture's colour at a place between its pixels.
func sample(p *image.RGBA, x, y float64) (c colour) {
	left, right, across := between(x, p.Rect.Dx())
	top, bottom, down := between(y, p.Rect.Dy())
	upper, lower := p.Pix[top*p.Stride:], p.Pix[bottom*p.Stride:]
	for channel := range c {
		above := (1-across)*float64(upper[4*left+channel]) + across*float64(upper[4*right+channel])
		below := (1-across)*float64(lower[4*left+channel]) + across*float64(lower[4*right+channel])
		c[channel] = uint8((1-down)*above + down*below + 0.5)
	}
	return c
}

// blur returns a picture under a Gaussian blur, which hides how its edges were smoothed.
func blur(p *image.RGBA, sigma float64) *image.RGBA {
	reach := int(math.Ceil(2.5 * sigma))
	weights, total := make([]int, 2*reach+1), 0
	for i := range weights {
		weights[i] = int(1000 * math.Exp(-float64((i-reach)*(i-reach))/(2*sigma*sigma)))
		total += weights[i]
	}
	for range 2 { // Each pass blurs along the rows, and writes them as columns.
		width, height := p.Rect.Dx(), p.Rect.Dy()
		turned := image.NewRGBA(image.Rect(0, 0, height, width))
		for y := range height {
			row := p.Pix[y*p.Stride:]
			for x := range width {
				red, green, blue := total/2, total/2, total/2
				for i, weight := range weights {
					from := row[4*min(max(x+i-reach, 0), width-1):]
					red, green, blue = red+weight*int(from[0]), green+weight*int(from[1]), blue+weight*int(from[2])
				}
				to := turned.Pix[turned.PixOffset(y, x):]
				to[0], to[1], to[2] = uint8(red/total), uint8(green/total), uint8(blue/total)
			}
		}
		p = turned
	}
	return p
}

// patchReach is how many pixels a patch has on each side of its middle.
const patchReach = 2

// An overlay holds two blurred pictures against each other. b has at least the resolution of a.
type overlay struct {
	a, b *image.RGBA
	mapping
	// slack lists the shifts, in a's pixels, by which a patch may be out of place.
	slack [][2]float64
	// noise is how far off any colour may be.
	noise int
}

// mismatch returns a place in a box of a where b shows something else.
//
// Around each pixel that differs, a whole patch must match under one small shift. So a marker or a letter may move by a pixel,
// but it may not change its shape, as a 3 does that becomes an 8.
func (o overlay) mismatch(box image.Rectangle) (at image.Point, found bool) {
	last := [2]float64{}
	for x, y := range pixelsOf(box) {
		off := o.difference(x, y, [2]float64{})
		if off <= o.noise {
			continue
		}
		patch := image.Rect(x, y, x+1, y+1).Inset(-patchReach).Intersect(box)
		allowed := o.allowance(patch)
		fits := func(shift [2]float64) bool {
			return o.difference(x, y, shift) <= allowed && o.fits(patch, shift, allowed)
		}
		if off <= allowed || fits(last) { // Neighbours tend to move together.
			continue
		}
		i := slices.IndexFunc(o.slack, fits)
		if i < 0 {
			return image.Pt(x, y), true
		}
		last = o.slack[i]
	}
	return at, false
}

func (o overlay) difference(x, y int, shift [2]float64) int {
	here := sample(o.a, float64(x), float64(y))
	return contrast(here, sample(o.b, o.x.of(float64(x)+shift[0]), o.y.of(float64(y)+shift[1])))
}

func (o overlay) fits(patch image.Rectangle, shift [2]float64, allowed int) bool {
	for x, y := range pixelsOf(patch) {
		if o.difference(x, y, shift) > allowed {
			return false
		}
	}
	return true
}

// allowance returns how far off a colour may be in a patch: hardly at all where the patch is even, and more at a strong edge.
func (o overlay) allowance(patch image.Rectangle) int {
	darkest, lightest := colour{255, 255, 255}, colour{}
	for x, y := range pixelsOf(patch) {
		for channel, value := range sample(o.a, float64(x), float64(y)) {
			darkest[channel], lightest[channel] = min(darkest[channel], value), max(lightest[channel], value)
		}
	}
	spread := contrast(darkest, lightest)
	return o.noise + min(spread, 3*o.noise) + spread/9
}

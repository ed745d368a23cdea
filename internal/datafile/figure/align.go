package figure

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// A stretch maps the positions along one side of a picture to those in another.
type stretch struct{ scale, offset float64 }

func (s stretch) of(position float64) float64 { return s.scale*position + s.offset }

// A mapping says where each place of one picture is in another.
type mapping struct{ x, y stretch }

var identity = mapping{stretch{scale: 1}, stretch{scale: 1}}

// align returns the mapping that lays one plot over another.
func align(a, b layout) mapping {
	acrossA, downA := edges(a.pixels, a.plot)
	acrossB, downB := edges(b.pixels, b.plot)
	return mapping{
		fit(acrossA, acrossB, [2]int{a.plot.Min.X, a.plot.Max.X}, [2]int{b.plot.Min.X, b.plot.Max.X}),
		fit(downA, downB, [2]int{a.plot.Min.Y, a.plot.Max.Y}, [2]int{b.plot.Min.Y, b.plot.Max.Y}),
	}
}

// edges returns how much the colour changes within a box, at each column and at each row of the picture.
func edges(p *image.RGBA, box image.Rectangle) (across, down []float64) {
	across, down = make([]float64, p.Rect.Dx()), make([]float64, p.Rect.Dy())
	box = box.Inset(-3).Intersect(p.Rect.Inset(1))
	for x, y := range pixelsOf(box) {
		across[x] += float64(contrast(colourAt(p, x-1, y), colourAt(p, x+1, y)))
		down[y] += float64(contrast(colourAt(p, x, y-1), colourAt(p, x, y+1)))
	}
	return across, down
}

// fit returns the stretch under which two plots' edges agree best, among those that take the ends of one near to those of the other.
func fit(a, b []float64, endsA, endsB [2]int) (best stretch) {
	const reach = 2
	least := math.Inf(1)
	for _, moved := range shifts(reach) {
		from, to := float64(endsB[0])+moved[0], float64(endsB[1])+moved[1]
		s := stretch{scale: (to - from) / float64(endsA[1]-endsA[0])}
		s.offset = from - 0.5 - s.scale*(float64(endsA[0])-0.5) // A pixel's position is that of its centre.
		misfit := 0.0
		for i, edge := range a {
			at, next, share := between(s.of(float64(i)), len(b))
			misfit += math.Abs(edge - (b[at] + share*(b[next]-b[at])))
		}
		if misfit < least {
			best, least = s, misfit
		}
	}
	return best
}

// shifts lists the pairs of quarters of a pixel that are at most reach, the smallest first.
func shifts(reach float64) (pairs [][2]float64) {
	const step = 0.25
	most := int(reach / step)
	for i := -most; i <= most; i++ {
		for k := -most; k <= most; k++ {
			pairs = append(pairs, [2]float64{float64(i) * step, float64(k) * step})
		}
	}
	slices.SortStableFunc(pairs, func(p, q [2]float64) int { return cmp.Compare(p[0]*p[0]+p[1]*p[1], q[0]*q[0]+q[1]*q[1]) })
	return pairs
}

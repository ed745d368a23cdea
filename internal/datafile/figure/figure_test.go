package figure

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"testing"
)

// plot returns a PNG with a dot at each x.
func plot(width int, ink color.NRGBA, xs ...int) string {
	picture := image.NewNRGBA(image.Rect(0, 0, width, 20))
	for _, x := range xs {
		picture.Set(x, 10, ink)
	}
	return string(encode(picture))
}

func pdf(created, content string) string {
	return fmt.Sprintf(`%%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 100 50] /Contents 4 0 R>> endobj
4 0 obj <</Length %d>> stream
%s
endstream endobj
5 0 obj <</CreationDate (D:%s)>> endobj
trailer <</Root 1 0 R /Info 5 0 R>>`, len(content), content, created)
}

func svg(date, id, y, label string) string {
	return fmt.Sprintf(`<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"><metadata>%s</metadata>
<path d="M 0 0 L 5 %s" clip-path="url(#%s)"/><text>%s</text><defs><clipPath id="%[3]s"><rect width="9"/></clipPath></defs></svg>`,
		date, y, id, label)
}

var black = color.NRGBA{A: 255}

func read(t *testing.T, content string) *Figure {
	t.Helper()
	f, err := Read(t.Context(), []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestCompare(t *testing.T) {
	dots, line, drawn := plot(30, black, 3, 9), pdf("2021", "0 0 m 50 20 l S"), svg("2021", "p1a", "7.123456", "0.5")
	for _, c := range []struct {
		committed, regenerated string
		answer                 Answer
		how                    string
	}{
		{dots, dots, Same, "byte for byte"},
		{dots, plot(30, color.NRGBA{R: 1, A: 255}, 3, 9), Same, "the same pixels"},
		{dots, plot(30, black, 3, 9, 20), Unclear, "1 of 600 pixels"},
		{dots, plot(31, black, 3, 9), Unclear, "31 by 20"},
		{dots, drawn, Unclear, "only one"},
		{line, pdf("2026", "0 0 m 50 20 l S"), Same, "the same pixels"},
		{line, pdf("2021", "0 0 m 50 21 l S"), Unclear, "pixels"},
		{drawn, svg("2026", "p9f", "7.123457", "0.5"), Same, "draws the same"},
		{drawn, svg("2021", "p1a", "7.2", "0.5"), Unclear, "1 of 5 coordinates"},
		{drawn, svg("2021", "p1a", "7.123456", "0.6"), Unclear, "its text"},
	} {
		if same, how := Compare(read(t, c.committed), read(t, c.regenerated)); same != c.answer || !strings.Contains(how, c.how) {
			t.Errorf("%.20q: got %v, %s; want %s", c.regenerated, same, how, c.how)
		}
	}
}

// chart returns a PNG with a frame, a grid, and a blue curve if there is one. Its sides are 100 times scale.
func chart(scale int, curve func(x int) int) string {
	picture := whitePage(100*scale, 100*scale)
	for x := range 100 * scale {
		for y := range 100 * scale {
			switch across, down := x/scale, y/scale; {
			case curve != nil && (curve(across)-down)*(curve(across)-down) < 4:
				picture.Set(x, y, color.RGBA{B: 255, A: 255})
			case across%20 == 10, down%20 == 10:
				picture.Set(x, y, color.Gray{Y: 220})
			}
		}
	}
	return string(encode(picture))
}

func TestAnEmptyPlotHasLostItsData(t *testing.T) {
	rising, falling := read(t, chart(1, func(x int) int { return 100 - x })), read(t, chart(1, func(x int) int { return x }))
	flat, empty := read(t, chart(1, func(int) int { return 40 })), read(t, chart(2, nil))
	if !lostItsData(rising, empty) || lostItsData(rising, falling) || lostItsData(rising, flat) || lostItsData(empty, empty) {
		t.Error("only the empty plot has lost its data")
	}
}

func TestASketchIsLikeItsPictureAtAnotherSize(t *testing.T) {
	sketch := func(scale, sign int) Sketch {
		return read(t, chart(scale, func(x int) int { return 50 + sign*(x-50) })).Sketch()
	}
	if same, other := sketch(1, 1).Likeness(sketch(3, 1)), sketch(1, 1).Likeness(sketch(1, -1)); same < 0.95 || other > 0.5 {
		t.Errorf("it is %g like itself, and %g like another", same, other)
	}
}

func TestWhatIsNoFigure(t *testing.T) {
	for content, want := range map[string]string{
		"":                      "empty",
		plot(30, black):         "blank",
		plot(30, black, 3)[:60]: "damaged",
		pdf("2021", ""):         "blank",
		"%PDF-1.4\n":            "damaged",
		`<svg><rect width="9" height="9"/><defs><circle r="1"/></defs></svg>`: "blank",
		`<svg><circle r="1"/>`:               "damaged",
		"<html></html>":                      "not a PNG",
		"GIF89a\xff\xff\xff\xff\x00\x00\x00": "million pixels",
	} {
		if _, err := Read(t.Context(), []byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", content, err, want)
		}
	}
	read(t, plot(30, color.NRGBA{R: 255, G: 255, B: 255, A: 255}, 3)) // white ink on no background
}

func TestDifferenceAndOutlineShowWhatChanged(t *testing.T) {
	a, b := read(t, plot(30, black, 3, 9)), read(t, plot(30, black, 3, 20))
	data, _ := Difference(a, b)
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var red []int
	for x := range 30 {
		if r, g, _, _ := picture.At(x, 10).RGBA(); r > g {
			red = append(red, x)
		}
	}
	if !slices.Equal(red, []int{9, 20}) || slices.Equal(a.Outline(), b.Outline()) {
		t.Errorf("the pixels %v are red, and the outlines are %v and %v", red, a.Outline(), b.Outline())
	}
}

func FuzzSVG(f *testing.F) {
	f.Add(svg("2021", "a", "1", "b"))
	f.Fuzz(func(t *testing.T, content string) {
		if d, err := readSVG([]byte(content)); err == nil {
			if same, how := d.compare(d); same != Same {
				t.Fatal(how)
			}
		}
	})
}

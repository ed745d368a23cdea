// Package figure reads figures, and tells whether two are the same picture.
package figure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/draw"
	_ "image/gif" // registers the format
	_ "image/jpeg"
	"image/png"
	"path"
	"slices"
	"strings"
)

// MaxPixels bounds a picture, and the pages of a PDF together.
const MaxPixels = 100_000_000

// A Figure is a picture that shows something. It has pixels, or for SVG a drawing.
type Figure struct {
	// pixels are opaque: what was transparent is white.
	pixels  *image.RGBA
	drawing *drawing
	// unseen says what of the file the pixels do not show.
	unseen string
	// digits are those of a PDF's text, in order. Its pixels may be too coarse to show them.
	digits string
	source []byte
}

// IsNamed reports whether a file's name is that of a figure.
func IsNamed(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf"}, strings.ToLower(path.Ext(name)))
}

var errBlank = errors.New("it is blank, and so is no figure")

// Read decodes a PNG, JPEG, GIF, SVG or PDF file, told apart by content. An empty or blank one is an error.
func Read(ctx context.Context, data []byte) (f *Figure, err error) {
	f = &Figure{source: data}
	const headerBytes = 1024
	switch start := bytes.TrimLeft(data, "\xef\xbb\xbf \t\r\n"); {
	case len(start) == 0:
		return nil, errors.New("it is empty, and so is no figure")
	case start[0] == '<':
		f.drawing, err = readSVG(start)
		return f, err
	case bytes.Contains(data[:min(len(data), headerBytes)], []byte("%PDF-")):
		err = withPDF(ctx, data, f.readPages)
	default:
		f.pixels, err = decode(data)
		if bytes.HasPrefix(data, []byte("GIF8")) {
			f.unseen = "any frames after the first"
		}
	}
	if err == nil && isBlank(f.pixels) && f.unseen == "" {
		err = errBlank
	}
	return f, err
}

func decode(data []byte) (*image.RGBA, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, errors.New("it is not a PNG, JPEG, GIF, SVG or PDF file")
	}
	if config.Width*config.Height > MaxPixels {
		return nil, fmt.Errorf("it has more than %d million pixels; save it at a lower resolution", MaxPixels/1_000_000)
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if pixels, ok := picture.(*image.RGBA); ok && pixels.Opaque() {
		return pixels, nil
	}
	pixels := whitePage(picture.Bounds().Dx(), picture.Bounds().Dy())
	draw.Draw(pixels, pixels.Rect, picture, picture.Bounds().Min, draw.Over)
	if isBlank(pixels) { // White ink on no background is meant for a dark page.
		draw.Draw(pixels, pixels.Rect, image.Black, image.Point{}, draw.Src)
		draw.Draw(pixels, pixels.Rect, picture, picture.Bounds().Min, draw.Over)
	}
	return pixels, nil
}

func whitePage(width, height int) *image.RGBA {
	page := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	return page
}

func isBlank(pixels *image.RGBA) bool {
	for at := 0; at < len(pixels.Pix); at += 4 {
		if !sameColour(pixels.Pix[at:], pixels.Pix) {
			return false
		}
	}
	return true
}

// Preview returns the figure in a form that a browser shows: SVG as it is, and anything else as PNG.
// SVG may hold scripts, so it must be shown through an img element.
func (f *Figure) Preview() (data []byte, mediaType string) {
	switch {
	case f.drawing != nil:
		return f.source, "image/svg+xml"
	case bytes.HasPrefix(f.source, []byte("\x89PNG")):
		return f.source, "image/png"
	}
	return encode(f.pixels), "image/png"
}

func encode(pixels image.Image) []byte {
	var out bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, pixels) // It fails only on an empty picture.
	return out.Bytes()
}

// outlineSide is the number of rows and of columns in which a picture's ink is measured.
const outlineSide = 12

// Outline returns a few numbers that change when the picture does: the ink in each square of a grid, or some of a drawing's numbers.
func (f *Figure) Outline() []float64 {
	if f.drawing != nil {
		return f.drawing.outline(outlineSide * outlineSide)
	}
	ink := make([]float64, outlineSide*outlineSide)
	size := f.pixels.Rect.Size()
	for y := range size.Y {
		row := f.pixels.Pix[y*f.pixels.Stride:]
		for x := range size.X {
			const white = 3 * 255
			ink[y*outlineSide/size.Y*outlineSide+x*outlineSide/size.X] += float64(white - int(row[4*x]) - int(row[4*x+1]) - int(row[4*x+2]))
		}
	}
	return ink
}

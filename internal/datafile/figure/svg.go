package figure

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A drawing is what an SVG file draws, without its metadata, its comments and the names that its writer made up.
type drawing struct {
	// structure is a hash of its elements, attributes and text, with the coordinates taken out.
	structure   [sha256.Size]byte
	coordinates []float64
	// marks counts the shapes, texts and images.
	marks int
}

// coordinateError is how far apart, in the drawing's units, two coordinates may be printed and still be the same.
const coordinateError = 1e-4

var (
	undrawn    = []string{"metadata", "title", "desc", "namedview"}
	templates  = []string{"defs", "clipPath", "mask", "pattern", "symbol", "marker"}
	marks      = []string{"path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "text", "image", "use", "foreignObject"}
	geometry   = strings.Fields("d points transform x y x1 x2 y1 y2 cx cy r rx ry width height viewBox")
	coordinate = plaintext.Pattern(`[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)
	nameInUse  = plaintext.Pattern(`url\(["']?#[^)]*\)`)
	// A background is a path around four corners, or a rect.
	rectangle = plaintext.Pattern(`^\s*M(?:[\s,]*[-\d.]+){2}(?:\s*L(?:[\s,]*[-\d.]+){2}){3,4}\s*[zZ](?:\s*M[-\d.\s]*)?\s*$`)
)

// An svgReader builds a drawing.
type svgReader struct {
	drawing
	text bytes.Buffer
	// open holds the names of the elements around the current one.
	open []string
	// ids gives each id the number of the element that has it.
	ids map[string]int
	// backgrounds counts the marks that are rectangles.
	backgrounds int
}

func readSVG(data []byte) (*drawing, error) {
	r := &svgReader{ids: map[string]int{}}
	// An id may be used before the element that has it.
	for _, visit := range []func(xml.Token){r.noteID, r.add} {
		if err := r.walk(data, visit); err != nil {
			return nil, err
		}
	}
	// Matplotlib and R paint the background of an empty figure.
	if r.marks == 0 || r.marks == 1 && r.backgrounds == 1 {
		return nil, errBlank
	}
	r.structure = sha256.Sum256(r.text.Bytes())
	return &r.drawing, nil
}

// walk visits the tokens of what is drawn.
func (r *svgReader) walk(data []byte, visit func(xml.Token)) error {
	const deepest = 500
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.Strict = false // Illustrator uses entities of its own.
	decoder.CharsetReader = charset.NewReaderLabel
	for {
		token, err := decoder.Token()
		start, isStart := token.(xml.StartElement)
		if isStart && slices.Contains(undrawn, start.Name.Local) {
			token, isStart, err = nil, false, decoder.Skip()
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is damaged: %s", plaintext.Line(err.Error(), 100))
		case isStart && len(r.open) == 0 && start.Name.Local != "svg":
			return errors.New("it is not a PNG, JPEG, GIF, SVG or PDF file")
		case len(r.open) > deepest:
			return fmt.Errorf("its elements are nested more than %d deep", deepest)
		}
		visit(token)
		if isStart {
			r.open = append(r.open, start.Name.Local)
		} else if _, isEnd := token.(xml.EndElement); isEnd {
			r.open = r.open[:len(r.open)-1]
		}
	}
}

func (r *svgReader) noteID(token xml.Token) {
	start, _ := token.(xml.StartElement)
	if id := attribute(start, "id"); id != "" && r.ids[id] == 0 {
		r.ids[id] = len(r.ids) + 1
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (r *svgReader) add(token xml.Token) {
	switch token := token.(type) {
	case xml.CharData:
		r.text.WriteString(strings.Join(strings.Fields(string(token)), " "))
	case xml.EndElement:
		r.text.WriteString("\x00/")
	case xml.StartElement:
		name := token.Name.Local
		isInTemplate := slices.ContainsFunc(r.open, func(outer string) bool { return slices.Contains(templates, outer) })
		if slices.Contains(marks, name) && !isInTemplate {
			r.marks++
			if name == "rect" || name == "path" && rectangle().MatchString(attribute(token, "d")) {
				r.backgrounds++
			}
		}
		r.text.WriteString("\x00" + name)
		slices.SortStableFunc(token.Attr, func(a, b xml.Attr) int { return strings.Compare(a.Name.Local, b.Name.Local) })
		for _, a := range token.Attr {
			if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Local != "version" {
				r.text.WriteString("\x00" + a.Name.Local + "=" + r.spell(a.Name.Local, a.Value))
			}
		}
	}
}

// spell returns an attribute's value in a form that is the same for the same picture.
func (r *svgReader) spell(name, value string) string {
	number := func(id string) string { return "#" + strconv.Itoa(r.ids[id]) }
	switch {
	case name == "id":
		return number(value)
	case name == "href" && strings.HasPrefix(value, "#"):
		return number(value[1:])
	case name == "href":
		return spellImage(value)
	case slices.Contains(geometry, name):
		value = coordinate().ReplaceAllStringFunc(value, func(text string) string {
			x, _ := strconv.ParseFloat(text, 64)
			r.coordinates = append(r.coordinates, max(min(x, math.MaxFloat32), -math.MaxFloat32))
			return "0"
		})
		return strings.Join(strings.FieldsFunc(value, func(r rune) bool { return r <= ' ' || r == ',' }), "")
	case strings.Contains(value, "url("):
		value = nameInUse().ReplaceAllStringFunc(value, func(use string) string {
			_, id, _ := strings.Cut(strings.TrimRight(use, `"')`), "#")
			return number(id)
		})
	}
	return strings.TrimSuffix(strings.NewReplacer(": ", ":", "; ", ";").Replace(strings.TrimSpace(value)), ";")
}

// spellImage names an embedded picture by its pixels, which another version of zlib leaves as they are.
func spellImage(address string) string {
	_, encoded, _ := strings.Cut(address, ";base64,")
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		return address
	}
	pixels, err := decode(data)
	if err != nil {
		return address
	}
	return fmt.Sprintf("%v %x", pixels.Rect, sha256.Sum256(pixels.Pix))
}

func (d *drawing) compare(other *drawing) (answer Answer, why string) {
	if d.structure != other.structure || len(d.coordinates) != len(other.coordinates) {
		if d.marks != other.marks {
			return Unclear, fmt.Sprintf("it draws %s, and the committed figure %d", plaintext.Count(other.marks, "mark"), d.marks)
		}
		return Unclear, "its text, styles or paths are not those of the committed figure"
	}
	moved := 0
	for i, x := range d.coordinates {
		// A small number may be a scale, or the drawing may be in small units.
		if math.Abs(x-other.coordinates[i]) > coordinateError*min(max(math.Abs(x), 0.02), 1) {
			moved++
		}
	}
	if moved > 0 {
		return Unclear, fmt.Sprintf("it differs from the committed figure in %d of %s",
			moved, plaintext.Count(len(d.coordinates), "coordinate"))
	}
	return Same, "it draws the same as the committed figure"
}

// outline returns the sums of the sizes of the coordinates, in at most count runs.
func (d *drawing) outline(count int) []float64 {
	sums := make([]float64, min(count, len(d.coordinates)))
	for i, x := range d.coordinates {
		sums[i*len(sums)/len(d.coordinates)] += math.Abs(x)
	}
	return sums
}

package datafile

import (
	"encoding/base64"
	"errors"
	"strings"
)

// A Cell is one cell of a Jupyter notebook.
type Cell struct {
	// Type is code, markdown or raw.
	Type   string
	Source string
	// Output joins what the cell printed to standard output and the plain text of what it displayed.
	Output string
	// Error is the exception that the cell raised, if any.
	Error string
	// Pictures are the images that it displayed.
	Pictures []Picture
}

// A Picture is an image in a notebook.
type Picture struct {
	// Extension is .png, .jpg or .svg.
	Extension string
	Content   []byte
}

// pictureIn returns an output's image, in the first of the three formats that it has.
func pictureIn(shown any) (p Picture, ok bool) {
	decoded := func(text any) []byte {
		content, _ := base64.StdEncoding.DecodeString(multilineString(text)) // Its reader will find that it is damaged.
		return content
	}
	if png := field(shown, "image/png", "png"); png != nil {
		return Picture{".png", decoded(png)}, true
	}
	if jpeg := field(shown, "image/jpeg", "jpeg"); jpeg != nil {
		return Picture{".jpg", decoded(jpeg)}, true
	}
	svg := field(shown, "image/svg+xml", "svg")
	return Picture{".svg", []byte(multilineString(svg))}, svg != nil
}

// Notebook parses nbformat 4, and 3.
func Notebook(data []byte) ([]Cell, error) {
	document, err := JSON(data)
	if err != nil {
		return nil, err
	}
	list, ok := field(document, "cells").([]any)
	if sheets, _ := field(document, "worksheets").([]any); len(sheets) > 0 {
		list, ok = field(sheets[0], "cells").([]any)
	}
	if !ok {
		return nil, errors.New("it has no list of cells, so it is not a notebook of format 3 or 4")
	}
	cells := make([]Cell, len(list))
	for i, c := range list {
		var printed strings.Builder
		cells[i] = Cell{Type: multilineString(field(c, "cell_type")), Source: multilineString(field(c, "source", "input"))}
		outputs, _ := field(c, "outputs").([]any)
		for _, output := range outputs {
			switch multilineString(field(output, "output_type")) {
			case "stream":
				if multilineString(field(output, "name", "stream")) != "stderr" {
					printed.WriteString(multilineString(field(output, "text")))
				}
			case "execute_result", "display_data", "pyout":
				if printed.Len() > 0 && !strings.HasSuffix(printed.String(), "\n") {
					printed.WriteByte('\n') // or its digits would join those printed before it
				}
				shown := field(output, "data")
				if shown == nil {
					shown = output
				}
				printed.WriteString(multilineString(field(shown, "text/plain", "text")) + "\n")
				if picture, ok := pictureIn(shown); ok {
					cells[i].Pictures = append(cells[i].Pictures, picture)
				}
			case "error", "pyerr":
				cells[i].Error = multilineString(field(output, "ename")) + ": " + multilineString(field(output, "evalue"))
			}
		}
		cells[i].Output = strings.TrimSuffix(printed.String(), "\n")
	}
	return cells, nil
}

// field returns the value of the first of the keys that an object has.
func field(object any, keys ...string) any {
	m, _ := object.(map[string]any)
	for _, key := range keys {
		if v, ok := m[key]; ok {
			return v
		}
	}
	return nil
}

// multilineString reads nbformat's multi-line string, which is a string or a list of them.
func multilineString(v any) string {
	lines, ok := v.([]any)
	if !ok {
		lines = []any{v}
	}
	var b strings.Builder
	for _, line := range lines {
		s, _ := line.(string)
		b.WriteString(s)
	}
	return b.String()
}

package datafile

import (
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
}

// Notebook parses nbformat 4.
func Notebook(data []byte) ([]Cell, error) {
	document, err := JSON(data)
	if err != nil {
		return nil, err
	}
	list, ok := field(document, "cells").([]any)
	if !ok {
		return nil, errors.New("it has no list of cells, so it is not a notebook of format 4")
	}
	cells := make([]Cell, len(list))
	for i, c := range list {
		var printed strings.Builder
		cells[i] = Cell{Type: multilineString(field(c, "cell_type")), Source: multilineString(field(c, "source"))}
		outputs, _ := field(c, "outputs").([]any)
		for _, output := range outputs {
			switch multilineString(field(output, "output_type")) {
			case "stream":
				if multilineString(field(output, "name")) != "stderr" {
					printed.WriteString(multilineString(field(output, "text")))
				}
			case "execute_result", "display_data":
				if printed.Len() > 0 && !strings.HasSuffix(printed.String(), "\n") {
					printed.WriteByte('\n') // or its digits would join those printed before it
				}
				printed.WriteString(multilineString(field(field(output, "data"), "text/plain")) + "\n")
			case "error":
				cells[i].Error = multilineString(field(output, "ename")) + ": " + multilineString(field(output, "evalue"))
			}
		}
		cells[i].Output = strings.TrimSuffix(printed.String(), "\n")
	}
	return cells, nil
}

func field(object any, key string) any {
	m, _ := object.(map[string]any)
	return m[key]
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

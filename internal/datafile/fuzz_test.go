package datafile

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"codeberg.org/sbinet/npyio/npy"
)

// JSON agrees with encoding/json, but for what it says that it adds.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.5e3, "\" NaN", null, true], "cells": [{"outputs": [{"output_type": "stream", "text": "x"}]}]}`))
	f.Add([]byte("[NaN, -inf, {\"a\": 1, \"a\": 2},\r\n]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := JSON(data)
		_, _ = Notebook(data)
		_ = Unmarshal(data, new(struct{ A []int }))
		if !utf8.Valid(data) || bytes.Contains(data, []byte("\uFEFF")) ||
			bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > MaxDepth {
			return
		}
		var want any
		switch valid := json.Valid(data); {
		case valid && err != nil:
			t.Errorf("valid JSON was refused: %v", err)
		case hasInvalid(got):
		case !valid && err == nil:
			t.Errorf("invalid JSON gave %v", got)
		case valid && (json.Unmarshal(data, &want) != nil || !reflect.DeepEqual(got, want)):
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func hasInvalid(v any) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, hasInvalid)
	case map[string]any:
		for _, item := range v {
			if hasInvalid(item) {
				return true
			}
		}
	}
	_, invalid := v.(Invalid)
	return invalid
}

// What strconv reads as a plain decimal is that number, and nothing is read as one that is not finite.
func FuzzNumber(f *testing.F) {
	for _, text := range []string{"-1.5e-3", "1 234,5", "−0,5", "1.5D+03", "np.float32(2)", "1.234.567"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Number(text)
		if want, plainErr := strconv.ParseFloat(text, 64); plainErr == nil && strings.Trim(text, "0123456789.eE+-") == "" &&
			!strings.ContainsAny(text, "xX_") && (got != want || err != nil) {
			t.Errorf("got %v, %v", got, err)
		}
		if err == nil && (math.IsNaN(got) || math.IsInf(got, 0) ||
			got == 0 && strings.ContainsAny(text, "123456789") && !strings.ContainsAny(text, "eEdDn") && len(text) < 300) {
			t.Errorf("got %v", got)
		}
	})
}

// Any text gives an error or a rectangle that is no larger than the text allows.
func FuzzCSV(f *testing.F) {
	for _, text := range []string{"# t\nTitle, \"x\"\na;b;;\n1,5;2\n", "sep=|\n# x|y\n1|2", "# x y\n1 2\n", "\"a\"\"\n\",b\r\n,1"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := CSV(data)
		if err != nil {
			return
		}
		if len(table.Rows) > len(data) {
			t.Errorf("%d bytes gave %d rows", len(data), len(table.Rows))
		}
		for _, row := range table.Rows {
			if len(row) != len(table.Rows[0]) || table.Columns != nil && len(row) != len(table.Columns) {
				t.Errorf("a row has %d cells under %d columns", len(row), len(table.Columns))
			}
		}
	})
}

// A table of labels and numbers, saved in any of the usual ways, gives its numbers back or says why not.
func FuzzCSVRoundTrip(f *testing.F) {
	f.Add("ours", "a, b; c", 0.5, -1234.25, uint8(0))
	f.Add("# 1", "5\"", 1.234, 1e-9, uint8(29))
	f.Fuzz(func(t *testing.T, a, b string, x, y float64, style uint8) {
		if math.IsNaN(x+y) || math.IsInf(x+y, 0) {
			return
		}
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rune(",;\t|"[style&3]), style&4 != 0
		spell := func(x float64) string {
			return strings.Replace(strconv.FormatFloat(x, 'g', -1, 64), ".", string(".,"[style>>3&1]), 1)
		}
		if style&16 != 0 {
			text.WriteString("Results\n\n")
		}
		if err := w.WriteAll([][]string{{"name", "value"}, {a, spell(x)}, {b, spell(y)}}); err != nil {
			t.Fatal(err)
		}
		table, err := CSV(text.Bytes())
		if err != nil || !slices.Contains(table.Columns, "value") {
			if plain := !strings.ContainsFunc(a+b, func(r rune) bool { return r < 'a' || r > 'z' }); plain {
				t.Errorf("%q: got %v, %v", &text, table, err)
			}
			return
		}
		if len(table.Rows) != 2 || len(table.Columns) != 2 {
			t.Fatalf("%q: got %v", &text, table)
		}
		for i, want := range []float64{x, y} {
			if _, refused := table.Rows[i][1].(Invalid); !refused && table.Rows[i][1] != want {
				t.Errorf("%q: got %v", &text, table)
			}
		}
	})
}

// An array has as many values as its shape says and its file holds.
func FuzzNPY(f *testing.F) {
	f.Add(npyFile("{'descr': '|u1', 'fortran_order': True, 'shape': (1, 2), }", "ab"))
	f.Add(npyFile("{'descr': '>f2', 'fortran_order': False, 'shape': (2, 0, 3), }", ""))
	f.Fuzz(func(t *testing.T, data []byte) {
		array, err := NPY(data)
		if err != nil {
			return
		}
		count, extent := 1, 1
		for _, n := range array.Shape {
			count, extent = count*n, extent*max(n, 1)
		}
		if count != len(array.Values) || count > len(data) {
			t.Errorf("the shape %v has %d values, from %d bytes", array.Shape, len(array.Values), len(data))
		}
		if extent < 10_000 {
			array.Nested()
		}
	})
}

// What another library writes is read back.
func FuzzNPYRoundTrip(f *testing.F) {
	f.Add(0.1, float32(0.9), int16(-7), uint32(1<<31))
	f.Fuzz(func(t *testing.T, a float64, b float32, c int16, d uint32) {
		for _, values := range []any{[]float64{a}, []float32{b}, []int16{c}, []uint32{d}} {
			var file bytes.Buffer
			if err := npy.Write(&file, values); err != nil {
				t.Fatal(err)
			}
			want, _ := strconv.ParseFloat(strings.Trim(fmt.Sprint(values), "[]"), 64)
			if got, err := NPY(file.Bytes()); err != nil || got.Values[0] != want && !math.IsNaN(want) {
				t.Errorf("%v: got %v, %v", values, got, err)
			}
		}
	})
}

package datafile

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npy"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestNumber(t *testing.T) {
	for text, want := range map[string]float64{
		"25": 25, " 5 ": 5, "−0.5": -0.5, "+1e-3": 0.001, ".5": 0.5, "0,913": 0.913, "12,5": 12.5,
		"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234,5": 1234.5, "1,234,567": 1234567, "1.234": 1.234,
	} {
		if got, err := Number(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"1,234":    "ambiguous",
		"91.3%":    "percentage",
		"n/a":      "not a number",
		"5 apples": "not a number",
		"":         "not a number",
		"NaN":      "not finite",
		"-inf":     "not finite",
		"1e999":    "not finite",
		"0x10":     "not a number",
		"1_000":    "not a number",
		"1.2.3":    "not a number",
	} {
		if got, err := Number(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestNumbersRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := rapid.Float64().Draw(t, "x")
		text := strconv.FormatFloat(x, rapid.SampledFrom([]byte("efgE")).Draw(t, "format"), -1, 64)
		if got, err := Number(text); got != x || err != nil {
			t.Fatalf("%s: got %v, %v", text, got, err)
		}
		// With a decimal comma it is the same number or a refusal, never another number.
		if got, err := Number(strings.Replace(text, ".", ",", 1)); err == nil && got != x {
			t.Fatalf("%s with a comma: got %v", text, got)
		}
	})
}

func TestJSON(t *testing.T) {
	got, err := JSON([]byte("\xEF\xBB\xBF{\r\n\"a\": NaN, \"b\": [-Infinity, 2], \"c\": \"\\\" NaN\", \"d\": 1, \"d\": 1}"))
	if err != nil {
		t.Fatal(err)
	}
	notFinite := Invalid{"the value is not finite (NaN or infinite)"}
	want := map[string]any{
		"a": notFinite,
		"b": []any{notFinite, 2.0},
		"c": `" NaN`,
		"d": Invalid{`duplicate key "d" makes its value ambiguous`},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	for text, want := range map[string]string{
		"": "empty", "{\n\"a\": 1": "line 2: it ends too early", "{} {}": "one JSON document", "{'a': 1}": "not valid JSON",
		"[1NaN]": "not valid JSON", strings.Repeat("[", 1e6): "levels deep",
	} {
		if _, err := JSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	want := &Table{Columns: []string{"name", "value"}, Rows: [][]any{{"é", 0.5}, {"b", -1234.25}}}
	for name, text := range map[string]string{
		"clean":          "name,value\né,0.5\nb,-1234.25\n",
		"BOM and CRLF":   "\xEF\xBB\xBFname,value\r\né,0.5\r\nb,-1234.25",
		"semicolons":     "name;value\né;0,5\nb;-1234,25\n",
		"grouped":        "name;value\né;0,5\nb;−1.234,25\n",
		"quoted commas":  "name,value\né,\"0,5\"\nb,\"-1234,25\"\n",
		"tabs":           "name\tvalue\né\t0.5\nb\t-1,234.25\n",
		"spaces":         "name, value\né , 0.5\nb, -1234.25 \n",
		"title":          "Results\n\nname,value\né,0.5\nb,-1234.25\n",
		"padded title":   "Results;\n;\nname;value\né;0,5\n;\nb;-1234,25\n",
		"comments":       "# made by fit.py, run 2\nname,value\né,0.5\nb,-1234.25\n",
		"sep line":       "sep=|\nname|value\né|0.5\nb|-1234.25\n",
		"stray byte":     "R\xe9sultats\nname,value\né,0.5\nb,-1234.25\n",
		"empty columns":  "name,value,,\né,0.5,,\nb,-1234.25\n",
		"quoted title":   "Results for \"ours\"\nname,value\né,0.5\nb,-1234.25\n",
		"quoted comment": "# the \"best\" run\nname,value\né,0.5\nb,-1234.25\n",
		"comment header": "# name,value\né,0.5\nb,-1234.25\n",
		"quoted sep":     "\"sep=;\"\r\nname;value\né;0.5\nb;-1234.25\n",
		"two BOMs":       "\uFEFF\uFEFFname,value\né,0.5\nb,-1234.25\n",
		"trailing comma": "name,value\né,0.5,\nb,-1234.25,\n",
	} {
		if got, err := CSV([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestCSVOddShapes(t *testing.T) {
	for text, want := range map[string]string{
		"# x,y\n1,2\n":                  "&{[x y] [[1 2]] map[]}",
		"n,x\n\xe9,0.5\n":               "&{[n x] [[\uFFFD 0.5]] map[]}",
		"\x961,2\n3,4\n":                "&{[] [[line 1: \"\uFFFD1\" may be a number, but \uFFFD stands for a byte that is not UTF-8",
		"x\n1\xa0234\n":                 "line 2: \"1\uFFFD234\" may be a number",
		"1,2\n3,4\n":                    "&{[] [[1 2] [3 4]] map[]}",
		"acc\n0,5\n0,25\n":              "&{[acc] [[0.5] [0.25]] map[]}",
		",acc\n0,0.5\n":                 "&{[ acc] [[0 0.5]] map[]}",
		"a;b\n1,234;0,5\n":              "&{[a b] [[1.234 0.5]] map[]}",
		"a;b\n1,234;2\n":                "ambiguous",
		"a;b\n1.234;0,5\n":              "ambiguous",
		"v;b\n3.1;1,234\n":              "ambiguous",
		"v;a;n\n3.1;0,5;1.234\n":        "ambiguous",
		"layers,acc\n\"64,32\",1.234\n": " 1.234]] map[]}",
		"0,5;1,5\n2,5;3,5\n":            "&{[] [[0.5 1.5] [2.5 3.5]] map[]}",
		"Run 2, seed 1\na,b,c\n1,2,3\n": "&{[a b c] [[1 2 3]] map[]}",
		"# run, seed\nnoise,0.1\n1,2\n": "&{[noise 0.1] [[1 2]] map[]}",
		"disk,gb\n5\" floppy,1\n":       `&{[disk gb] [[5" floppy 1]] map[]}`,
		"all steps\n10 000\n":           "&{[all steps] [[10000]] map[]}",
		"a,b" + strings.Repeat(",", 3000) + "\n1," + strings.Repeat(",", 3000) + "x" +
			strings.Repeat("\n1,2", 3000): "more than 5000000 values",
		"a,b\n1,nan\n":               "line 2: \"nan\" is not finite",
		"name,value\nx,0,5\n":        "line 2 has 3 cells",
		"a,b,c\n1,2\n":               "line 2 has 2 cells",
		"a,b\n1,2\na,b\n3,4\n":       "repeats the header",
		"a,b\n\"unclosed,2\n3,4\n":   "not valid CSV",
		"note,v\nx;y;z,1\np;q;r,2\n": "&{[note v] [[x;y;z 1] [p;q;r 2]] map[]}",
	} {
		table, err := CSV([]byte(text))
		if got := fmt.Sprint(table, err); !strings.Contains(got, want) {
			t.Errorf("%.60q: got %.200s, want %s", text, got, want)
		}
	}
}

func npyFile(header, body string) []byte {
	return []byte("\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + body)
}

func TestNPY(t *testing.T) {
	for _, values := range []any{[]float64{0.9, -2}, []float32{0.9, -2}, []int8{7, -2}, []int64{7, -2}, []uint16{7, 65535}} {
		var file bytes.Buffer
		if err := npy.Write(&file, values); err != nil {
			t.Fatal(err)
		}
		if got, err := NPY(file.Bytes()); err != nil || fmt.Sprint(got.Nested()) != fmt.Sprint(values) {
			t.Errorf("%T: got %v, %v", values, got, err)
		}
	}
	for _, c := range []struct{ descr, order, shape, body, want string }{
		{"|u1", "True", "2, 3", "\x01\x04\x02\x05\x03\x06", "[[1 2 3] [4 5 6]]"},
		{">i2", "False", "", "\xff\xfe", "-2"},
		{"<f2", "False", "2,", "\x00\x3e\x00\x7c", "[1.5 an array element is not finite]"},
		{"<f2", "False", "3L,", "\x33\x3b\x00\x80\xff\x7b", "[0.9 -0 65500]"},
		{"|u1", "False", "4000000, 1, 1", "", "more than"},
		{"<f8", "False", "4,", "short", "promises 32 bytes"},
		{"<f8", "False", "99999, 99999, 0", "", "more than"},
		{"|O", "False", "1,", "pickle", "not an array of real numbers"},
	} {
		array, err := NPY(npyFile(fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", c.descr, c.order, c.shape), c.body))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(array.Nested())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

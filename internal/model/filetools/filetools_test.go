package filetools

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	encoding "encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shown freezes files into the root "sub", with a link to a canary outside it.
func shown(t testing.TB, content map[string]string) Files {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "canary")
	must(t, errors.Join(os.WriteFile(outside, []byte("CANARY"), 0o644), os.Symlink(outside, filepath.Join(dir, "link"))))
	for name, text := range content {
		file := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)))
	}
	store := evidence.NewStore(t.TempDir())
	snapshot, err := store.Freeze(t.Context(), dir, evidence.Borrowed, nil)
	must(t, err)
	return Files{Roots: []Root{{"sub", evidence.Tree{Store: store, Snapshot: snapshot}}}, PageBytes: 2000}
}

func call(t testing.TB, f Files, name, arguments string) toolloop.Result {
	t.Helper()
	for _, tool := range f.Tools() {
		if tool.Name == name {
			result, err := tool.Run(t.Context(), arguments)
			must(t, err)
			if len(result.Text) > f.PageBytes+400 || strings.Contains(result.Text, "CANARY") {
				t.Fatalf("%s %s gave %d bytes:\n%.500s", name, arguments, len(result.Text), result.Text)
			}
			return result
		}
	}
	t.Fatalf("there is no tool %s", name)
	return toolloop.Result{}
}

func npy(shape string, values ...float64) string {
	header := "{'descr': '<f8', 'fortran_order': False, 'shape': (" + shape + "), }\n"
	data, _ := encoding.Append(append([]byte("\x93NUMPY\x01\x00"+string(byte(len(header)))+"\x00"), header...),
		encoding.LittleEndian, values)
	return string(data)
}

func TestComplexArraysAndHDF5(t *testing.T) {
	zipped, err := os.Open("../../datafile/hdf5/testdata/default.h5.gz")
	must(t, err)
	defer zipped.Close()
	r, err := gzip.NewReader(zipped)
	must(t, err)
	h5, err := io.ReadAll(r)
	must(t, err)
	f := shown(t, map[string]string{"f.h5": string(h5), "z.npy": strings.Replace(npy("2,", 3, 4, 0, -1), "'<f8', ", "'<c16',", 1)})
	for arguments, want := range map[string]string{
		`{"path": "z.npy"}`:                                           "magnitudes: 2 values, 0 not finite, min 1, max 5",
		`{"path": "z.npy", "slice": "1"}`:                             "3|array[1] = 0-1j (magnitude 1, phase -1.5707963)",
		`{"path": "f.h5", "name": "chunks/packed", "slice": "2,4,6"}`: "chunks/packed[2,4,6] = 17+34j",
		`{"path": "f.h5", "name": "unreadable/external"}`:             "cannot read a soft or external link",
	} {
		if got := call(t, f, ArrayTool, arguments).Text; !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", arguments, got, want)
		}
	}
	// A value is on the line of the file's text form that the tool gives, so that it can be cited.
	found := call(t, f, ArrayTool, `{"path": "f.h5", "name": "types/c16", "slice": "0,0"}`).Text
	line := regexp.MustCompile(`(\d+)\|types/c16.*`).FindStringSubmatch(found)
	if line == nil || !strings.Contains(call(t, f, ReadTool, `{"path": "f.h5", "lines": 1, "start_line": `+line[1]+`}`).Text, line[0]) {
		t.Errorf("the file's text form lacks %q", found)
	}
}

func TestTools(t *testing.T) {
	var archive, plot bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, member := range [][2]string{
		{"pickled.npy", "not an array"},
		{"time.npy", npy("2,", 7, 8)},
		{"loss.npy", npy("2, 3", 1, 2, 3, 4, 5, 6)},
	} {
		out, err := w.Create(member[0])
		must(t, err)
		_, err = out.Write([]byte(member[1]))
		must(t, err)
	}
	must(t, errors.Join(w.Close(), png.Encode(&plot, image.NewGray(image.Rect(0, 0, 2, 2)))))
	f := shown(t, map[string]string{
		"a.py": "\uFEFFone\r\ntwo\r\nThree\r\n", "wide.txt": "\xff\xfeh\x00i\x00", "empty": "", "model.pt": strings.Repeat("\x00\x01z", 50),
		"long.log": strings.Repeat("progress\r", 5000) + "accuracy 0.93", "straddle.txt": strings.Repeat("x", pieceBytes-3) + "needle",
		"run.npz": archive.String(), "one.npy": npy("3,", 1, 2, 6), "plot.png": plot.String(), "fake.png": "text",
		"t.csv": "epoch;loss\n1;0,5\n2;n/a\n3;0,25\n", "r.json": `{"runs": [{"acc": 0.5}, {"acc": 1.0}]}`,
		"n.ipynb": `{"cells": [{"cell_type": "markdown", "source": ["a\n", "b"]}, {"cell_type": "code", "source": "fit()", "outputs": ` +
			`[{"output_type": "stream", "text": "0.5"}]}]}`,
	})
	for _, test := range [][3]string{
		{ReadTool, `{"path": "sub/a.py"}`, "\n1|one\n2|two\n3|Three\n"},
		{ReadTool, `{"path": "./a.py", "start_line": 2, "lines": 1}`, "a.py\n2|two\ndata"},
		{ReadTool, `{"path": "/home/sub/a.py", "start_line": -2}`, "a.py\n2|two\n3|Three\n"},
		{ReadTool, `{"path": "a.py", "start_line": 9}`, "has 3 lines"},
		{ReadTool, `{"path": "wide.txt"}`, "1|hi\n"},
		{ReadTool, `{"path": "empty", "start_line": -1}`, "is empty"},
		{ReadTool, `{"path": "long.log"}`, "start_line=1 and column="},
		{ReadTool, `{"path": "long.log", "start_line": -1}`, "progress accuracy 0.93\n"},
		{ReadTool, `{"path": "long.log", "column": 44900}`, "accuracy 0.93\n"},
		{ReadTool, `{"path": "model.pt"}`, "binary file"},
		{ReadTool, `{"path": "sub/link"}`, "never followed"},
		{ReadTool, `{"path": "sub/../../canary"}`, "outside"},
		{ReadTool, `{"path": "sub/A.py"}`, "letter case"},
		{ReadTool, `{"path": "run.npz", "start_line": 10, "lines": 1}`, "10|loss[1,1] = 5\n"},
		{ListTool, `{}`, "sub/link (a link, which cannot be read)"},
		{ListTool, `{"path": "su"}`, "no files there"},
		{SearchTool, `{"query": "three"}`, "sub/a.py:3|Three"},
		{SearchTool, `{"query": "needle"}`, "sub/straddle.txt:1|"},
		{SearchTool, `{"query": "ACC\\w+ 0\\.9", "regex": true}`, "accuracy 0.93"},
		{SearchTool, `{"query": "(", "regex": true}`, "Error: "},
		{SearchTool, `{"query": "canar"}`, "No match"},
		{NotebookTool, `{"path": "n.ipynb", "cell": 2}`, "n.ipynb\n4|# %% cell 2 (code)\n5|fit()\n6|# output: 0.5\n"},
		{NotebookTool, `{"path": "n.ipynb", "cell": 3}`, "has 2 cells"},
		{ImageTool, `{"path": "plot.png"}`, "image/png"},
		{ImageTool, `{"path": "fake.png"}`, "not a readable picture"},
		{ArrayTool, `{"path": "one.npy"}`, "1|array: shape [3], 3 values, 0 not finite, min 1, max 6, mean 3,"},
		{ArrayTool, `{"path": "run.npz"}`, "1|pickled: unreadable"},
		{ArrayTool, `{"path": "run.npz", "name": "loss", "slice": "-1, 1:"}`, "\n10|loss[1,1] = 5\n11|loss[1,2] = 6\n"},
		{ArrayTool, `{"path": "run.npz", "name": "loss", "slice": "[:, ::2]"}`, "4 values, 0 not finite, min 1, max 6, mean 3.5"},
		{ArrayTool, `{"path": "run.npz", "name": "loss", "slice": "2"}`, "outside its 2 values"},
		{ArrayTool, `{"path": "run.npz", "name": "loss", "slice": "::0"}`, "positive step"},
		{ArrayTool, `{"path": "run.npz", "name": "los"}`, `did you mean "loss"`},
		{ArrayTool, `{"path": "t.csv"}`, "loss: shape [3], 3 values, 1 not finite, min 0.25, max 0.5"},
		{ArrayTool, `{"path": "r.json", "name": "runs[].acc"}`, "mean 0.75"},
	} {
		if got := call(t, f, test[0], test[1]).Text; !strings.Contains(got, test[2]) {
			t.Errorf("%s %s lacks %q:\n%s", test[0], test[1], test[2], got)
		}
	}
	if images := call(t, f, ImageTool, `{"path": "plot.png"}`).Images; len(images) != 1 || !bytes.Equal(images[0].Data, plot.Bytes()) {
		t.Error("the picture was not attached")
	}
	_, err := f.Cite(t.Context(), rubric.Citation{File: "run.npz", FirstLine: 10, Quote: "loss[1,1] = 5"})
	must(t, err)
}

func TestPagesMissNothing(t *testing.T) {
	content := map[string]string{"long.txt": strings.Repeat("é", 3000) + "\n" + strings.Repeat("é\n", 700)}
	for i := range 300 {
		content[fmt.Sprintf("many/%d.py", i)] = "needle"
	}
	f := shown(t, content)
	next := regexp.MustCompile(`(offset|start_line|column)=(\d+)`)
	for _, test := range []struct {
		tool, arguments, each string
		want                  int
	}{
		{ListTool, `"path": "sub/many"`, ".py (", 300},
		{SearchTool, `"query": "needle"`, "|needle", 300},
		{ReadTool, `"path": "long.txt"`, "é", 3700},
	} {
		got := 0
		for more := ""; ; {
			text := call(t, f, test.tool, "{"+test.arguments+more+"}").Text
			got, more = got+strings.Count(text, test.each), ""
			for _, m := range next.FindAllStringSubmatch(text, -1) {
				more += fmt.Sprintf(", %q: %s", m[1], m[2])
			}
			if more == "" {
				break
			}
		}
		if got != test.want {
			t.Errorf("%s showed %d of %d", test.tool, got, test.want)
		}
	}
}

func TestCite(t *testing.T) {
	f := shown(t, map[string]string{
		"a.py":  "def fit(x):\r\n\treturn  x / 2\r\n" + strings.Repeat("pass\n", 40) + "loss = 0.25\nloss = 0.25\n3: 0.125\n",
		"n.txt": "0.5\n", "colon": ":",
	})
	for _, test := range []struct {
		file  string
		line  int
		quote string
		want  string
	}{
		{"sub/a.py", 1, "def fit(x):", "sub/a.py:1-1"},
		{"a.py", 1, "def fit(x):\n    return x / 2", "sub/a.py:1-2"},
		{"a.py", 1, "1|def fit(x):\n2|\treturn  x / 2", "sub/a.py:1-2"},
		{"a.py", 9, "return x / 2", "sub/a.py:2-2"},
		{"a.py", 44, "loss = 0.25", "sub/a.py:44-44"},
		{"a.py", 45, "3: 0.125", "sub/a.py:45-45"},
		{"n.txt", 1, "0.5", "sub/n.txt:1-1"},
		{"a.py", 1, "loss = 0.25", "but at line 43"},
		{"a.py", 2, "return x / 3", "does not contain"},
		{"a.py", 1, "def fit(x): ... x / 2", "does not contain"},
		{"a.py", 1, "DEF FIT(X):", "does not contain"},
		{"a.py", 0, "def fit(x):", "names no line"},
		{"a.py", 3, "pass", "too slight"},
		{"a.py", 3, "333333|pass", "does not contain"},
		{"a.py", 3, " \n", "too slight"},
		{"colon", 1, ":", "too slight"},
		{"b.py", 1, "def fit(x):", "no file b.py"},
		{"sub/link", 1, "CANARY", "never followed"},
	} {
		c, err := f.Cite(t.Context(), rubric.Citation{File: test.file, FirstLine: test.line, Quote: test.quote})
		got := fmt.Sprintf("%s:%d-%d", c.File, c.FirstLine, c.LastLine)
		if IsUnusable(err) {
			got = err.Error()
		} else {
			must(t, err)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v: %s", test, got)
		}
	}
	f.Roots = append(f.Roots, Root{"other", f.Roots[0].Tree})
	if _, err := f.Find("a.py"); !IsUnusable(err) {
		t.Errorf("a path in two roots gave %v", err)
	}
}

func TestWhatIsShownCanBeCited(t *testing.T) {
	store := evidence.NewStore(t.TempDir())
	word := rapid.SampledFrom([]string{"a", "é", "世界", " ", "\t", "\r", "7", "|", strings.Repeat("xy ", 200)})
	rapid.Check(t, func(r *rapid.T) {
		var lines []string
		for i := range rapid.IntRange(1, 30).Draw(r, "lines") {
			lines = append(lines, strings.Join(rapid.SliceOfN(word, 0, 5).Draw(r, "words"), "")+fmt.Sprintf("marker%d;", i))
		}
		sum, size, err := store.Put(t.Context(), strings.NewReader(strings.Join(lines, "\n")))
		must(t, err)
		f := Files{
			Roots: []Root{
				{
					"sub",
					evidence.Tree{Store: store, Snapshot: evidence.Snapshot{{Path: "f.log", Type: evidence.File, Size: size, SHA256: sum}}},
				},
			},
		}
		file, err := f.Find("f.log")
		must(t, err)
		text, whole, err := file.Excerpt(t.Context(), 1<<20)
		if err != nil || !whole || !utf8.ValidString(text) {
			r.Fatalf("%q, %t, %v", text, whole, err)
		}
		n := rapid.IntRange(1, len(lines)).Draw(r, "cited")
		c, err := f.Cite(t.Context(), rubric.Citation{File: "f.log", FirstLine: n, Quote: strings.Split(text, "\n")[n-1]})
		if err != nil || c.FirstLine != n || c.LastLine != n {
			r.Fatalf("line %d: %+v, %v", n, c, err)
		}
	})
}

func TestFenceCannotBeClosedFromInside(t *testing.T) {
	text := "results"
	for range 20 {
		fenced := Fence("name\ndata", text)
		lines := strings.Split(strings.TrimSuffix(fenced, "\n"), "\n")
		if end := lines[len(lines)-1]; strings.Count(fenced, end) != 1 || fenced != Fence("name\ndata", text) ||
			lines[1] != strings.Split(text, "\n")[0] {
			t.Fatalf("%s", fenced)
		}
		text = fenced
	}
}

func BenchmarkEndOfA50MBLog(b *testing.B) {
	f := shown(b, map[string]string{"run.log": strings.Repeat("epoch 12 step 3400 loss 0.12345 lr 0.00010 ok\n", 50<<20/46)})
	b.ReportAllocs()
	for b.Loop() {
		call(b, f, ReadTool, `{"path": "run.log", "start_line": -5}`)
	}
}

package hdf5

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/datafile"
)

// The files were written by testdata/write.py, with h5py 3.16.0.
var variants = []string{"default", "v108", "latest"}

func unzip(tb testing.TB, name string) []byte {
	tb.Helper()
	f, err := os.Open("testdata/" + name + ".gz")
	if err != nil {
		tb.Fatal(err)
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		tb.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestReadsWhatH5pyReads(t *testing.T) {
	var expected map[string]datafile.Array
	if err := json.Unmarshal(unzip(t, "expected.json"), &expected); err != nil {
		t.Fatal(err)
	}
	const unreadable = 7
	for _, variant := range variants {
		variables, err := Read(unzip(t, variant+".h5"))
		if err != nil || len(variables) != len(expected)+unreadable {
			t.Errorf("%s: got %d variables and %v, want %d", variant, len(variables), err, len(expected)+unreadable)
		}
		for _, v := range variables {
			want, readable := expected[v.Name]
			if !readable || variant == "latest" && strings.HasPrefix(v.Name, "chunks/") {
				if v.Problem == nil || errors.Is(v.Problem, errDamaged) || len(v.Values) > 0 {
					t.Errorf("%s: %s gave %v, %v; want the reason why it cannot be read", variant, v.Name, v.Values, v.Problem)
				}
				continue
			}
			same := slices.Equal(v.Shape, want.Shape) && slices.Equal(v.Values, want.Values) && slices.Equal(v.Imaginary, want.Imaginary)
			if v.Problem != nil || !same {
				t.Errorf("%s: %s is %v, %v; want %v", variant, v.Name, v.Array, v.Problem, want)
			}
		}
	}
}

// A file that has one run of bytes replaced, and may be cut short, gives arrays that match their shapes.
func FuzzRead(f *testing.F) {
	var files [][]byte
	for i, variant := range variants {
		files = append(files, unzip(f, variant+".h5"))
		f.Add(uint(i), uint(700), []byte{0xff, 0xff}, uint(0))
		f.Add(uint(i), uint(0), []byte{}, uint(9000))
	}
	f.Fuzz(func(t *testing.T, which, at uint, patch []byte, cut uint) {
		data := slices.Clone(files[which%uint(len(files))])
		copy(data[at%uint(len(data)):], patch)
		variables, _ := Read(data[:len(data)-int(cut%uint(len(data)))])
		for _, v := range variables {
			count := 1
			for _, n := range v.Shape {
				count *= n
			}
			if v.Problem == nil && len(v.Values) != count {
				t.Errorf("%s has the shape %v and %d values", v.Name, v.Shape, len(v.Values))
			}
		}
	})
}

package compare

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"os"
	"strings"
	"testing"
)

func gzipped(content string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return packed.String()
}

func TestOpaqueFilesAgreeByTheirBytes(t *testing.T) {
	const r3 = "X\n\x00\x00\x00\x02\x00\x03\x04\x01\x00\x02\x03\x00"
	const r4 = "X\n\x00\x00\x00\x03\x00\x04\x03\x01\x00\x03\x05\x00\x00\x00\x00\x05UTF-8"
	matlab := func(date string) string { return "MATLAB 5.0 MAT-file, Created on: " + date + strings.Repeat(" ", 80) }
	for want, pairs := range map[bool][]pair{
		true: {
			{"a.pkl", "\x80\x04K\x01.", "\x80\x04K\x01."},
			{"a.RDS", gzipped(r3 + "the objects"), r4 + "the objects"},
			{"a.RData", "RDX2\n" + r3 + "the objects", gzipped("RDX3\n" + r4 + "the objects")},
			{"a.mat", matlab("Mon") + "arrays", matlab("Tue") + "arrays"},
		},
		false: {
			{"a.pkl", "\x80\x04K\x01.", "\x80\x04K\x02."},
			{"a.rds", r4 + "the objects", r4 + "The objects"},
			{"a.mat", matlab("Mon") + "arrays", matlab("Mon") + "Arrays"},
			{"a.h5", "no HDF5 1.0", "no HDF5 1.00"},
		},
	} {
		for _, p := range pairs {
			if got := decide(t, fileClaim, p.name, p.committed, p.regenerated); got.Met != want || got.AwaitsSignOff {
				t.Errorf("%q: %+v", p, got)
			}
		}
	}
}

// testdata/fit.h5.gz is from h5py: the dataset "fit/slopes" is [0.125, 0.375], and "fit" has an attribute of text.
func TestTheNumbersOfHDF5(t *testing.T) {
	packed, err := os.ReadFile("testdata/fit.h5.gz")
	if err != nil {
		t.Fatal(err)
	}
	file, _ := decompress(packed)
	stored := func(x float64) []byte { return binary.LittleEndian.AppendUint64(nil, math.Float64bits(x)) }
	for x, want := range map[float64]string{0.375 + 1e-15: "all 2 numbers agree", 0.38: "fit/slopes[1] is 0.38"} {
		changed := bytes.Replace(file, stored(0.375), stored(x), 1)
		if got := decide(t, fileClaim, "a.h5", string(file), string(changed)); !strings.Contains(got.Reason, want) {
			t.Errorf("%g: %s", x, got.Reason)
		}
	}
}

func TestWhatAReportsCodePrinted(t *testing.T) {
	var word strings.Builder
	archive := zip.NewWriter(&word)
	body, _ := archive.Create("word/document.xml")
	_, _ = io.WriteString(body, "<w:p><w:t>Page 7</w:t></w:p><w:p><w:t>## t = 1.9153, ‘df’ = 55</w:t><w:br/><w:t>## [1] 0.06</w:t></w:p>")
	_ = archive.Close()
	for last, want := range map[string]bool{"0.06": true, "0.07": false} {
		page := "<p>Other text, 12</p><pre><code>## t =  1.9153, &#39;df&#39; = 55\n## [1] " + last + "</code></pre>"
		if got := decide(t, fileClaim, "a.docx a.html", word.String(), page); got.Met != want || got.Diff.Compared != 3 {
			t.Errorf("%s: %s", last, got.Reason)
		}
	}
}

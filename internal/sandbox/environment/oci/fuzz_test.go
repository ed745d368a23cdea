package oci

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A layer changes nothing beside its tree. Each line of the input is a member: its type's character, its name and a link's target.
func FuzzLayers(f *testing.F) {
	f.Add("5 a\n2 l ..\n0 l/kept\n1 h l/kept\n0 a/.wh..wh..opq\n0 .wh.l")
	f.Add("2 a b/../..\n2 b a\n0 a/x")
	f.Fuzz(func(t *testing.T, members string) {
		var layer bytes.Buffer
		w := tar.NewWriter(&layer)
		for line := range strings.Lines(members) {
			if words := append(strings.Fields(line), ""); len(words) > 2 {
				// One that tar cannot hold is left out.
				_ = w.WriteHeader(&tar.Header{Typeflag: words[0][0], Name: words[1], Linkname: words[2]})
			}
		}
		_ = w.Close()
		dir := t.TempDir()
		tree, err := OpenTree(filepath.Join(dir, "tree"))
		if err != nil || os.WriteFile(filepath.Join(dir, "kept"), []byte("kept"), 0o600) != nil {
			t.Fatal(err)
		}
		defer tree.Close()
		for range 2 { // the second time, it meets its own links
			_ = tree.Apply(bytes.NewReader(layer.Bytes()))
		}
		entries, _ := os.ReadDir(dir)
		if kept, _ := os.ReadFile(filepath.Join(dir, "kept")); len(entries) != 2 || string(kept) != "kept" {
			t.Errorf("beside the tree are %v, and %q", entries, kept)
		}
	})
}

package lfs

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A pointer's id names a file in the cache, so it is a hash and nothing else, and its line ends do not matter.
func FuzzPointers(f *testing.F) {
	f.Add("version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0a", 32) + "\nsize 12\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		for name, content := range map[string]string{"lf": text, "crlf": strings.ReplaceAll(text, "\n", "\r\n")} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		pointers, err := findPointers(dir)
		if err != nil {
			t.Fatal(err)
		}
		for o, names := range pointers {
			if sum, err := hex.DecodeString(o.OID); err != nil || len(sum) != 32 || o.Size < 0 ||
				len(names) != 2 && strings.HasPrefix(text, "version") {
				t.Errorf("got %+v in %q", o, names)
			}
		}
	})
}

package replay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/reprise-eval/reprise/internal/task"
)

func TestLayOver(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	files := fstest.MapFS{}
	for _, name := range []string{"own/a", "own/b", "own/images/1", "large/x", "large/y", "probe/a", "probe/new/c", "probe/train/x"} {
		files[name] = &fstest.MapFile{Data: []byte(name)}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	inputs := []task.Share{{Source: dir + "/own", Target: task.InputsDir}, {Source: dir + "/large", Target: task.InputsDir + "/train"}}
	shares, err := layOver(inputs, dir+"/probe", scratch)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"a":        "probe/a",
		"b":        "own/b",
		"images/1": "own/images/1",
		"new/c":    "probe/new/c",
		"train/x":  "probe/train/x",
		"train/y":  "large/y",
	} {
		var host string
		for _, s := range shares { // the last mount that holds a path shows it
			if rest, ok := strings.CutPrefix(task.InputsDir+"/"+name, s.Target+"/"); ok {
				host = filepath.Join(s.Source, rest)
			}
		}
		if got, err := os.ReadFile(host); string(got) != want || strings.HasPrefix(host, dir+"/probe") ||
			name == "images/1" && host != dir+"/"+want {
			t.Errorf("%s is %q, from %s: %v", name, got, host, err)
		}
	}
}

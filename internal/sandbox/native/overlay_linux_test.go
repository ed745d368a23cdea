package native

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/scratch"
)

func TestAnOverlayKeepsItsChangesApartAndAcrossARestart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `odd,na:me\`)
	t.Cleanup(func() { check(t, scratch.RemoveTree(dir)) }) // the kernel leaves a folder that nobody may read
	base := filepath.Join(dir, sandbox.OverlayBase)
	changes := filepath.Join(dir, sandbox.OverlayChanges)
	check(t, os.MkdirAll(filepath.Join(base, "folder"), 0o700))
	check(t, os.Mkdir(changes, 0o700))
	check(t, os.WriteFile(filepath.Join(base, "file"), []byte("old\n"), 0o600))
	spec := sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: "/work", Overlay: true}}, Workdir: "/work"}
	first := start(t, spec)
	first.Want("echo new >>file; rmdir folder; ls", "file")
	restarted, err := first.Restart(t.Context(), spec)
	check(t, err)
	defer func() { check(t, restarted.Close()) }()
	second := first
	second.Sandbox = restarted
	second.Want("echo $(ls; cat file)", "file old new")
	for folder, want := range map[string]string{base: "old\n", changes: "old\nnew\n"} {
		if got, err := os.ReadFile(filepath.Join(folder, "file")); string(got) != want {
			t.Errorf("%s has %q: %v", folder, got, err)
		}
	}
}

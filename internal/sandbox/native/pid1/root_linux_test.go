package pid1

import (
	"errors"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func names(t *testing.T, dir string) (found []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func TestLinksAreFollowedWithinTheRoot(t *testing.T) {
	outside := t.TempDir()
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("root/usr/lib", 0o755))
	for name, target := range map[string]string{"lib": "usr/lib", "usr/up": "../../..", "absolute": outside, "loop": "loop"} {
		must(t, os.Symlink(target, "root/"+name))
	}
	for name, want := range map[string]string{
		"/lib/new":      "root/usr/lib/new",
		"/usr/up/new":   "root/new",
		"/../../above":  "root/above",
		"/absolute/new": "root" + outside + "/new",
	} {
		if got, err := new(builder).place(name, true); err != nil || got != want || !isDir(want) {
			t.Errorf("%s is at %s (%v), want a folder at %s", name, got, err, want)
		}
	}
	if _, err := new(builder).place("/loop/new", true); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a link to itself: got %v", err)
	}
	if made, beside := names(t, outside), names(t, "."); len(made) > 0 || len(beside) != 1 {
		t.Errorf("outside the root are %q and %q", made, beside)
	}
}

func TestAnEntryReplacesALinkAndLeavesItsTargetAlone(t *testing.T) {
	target := t.TempDir() + "/hosts"
	must(t, os.WriteFile(target, []byte("the host's"), 0o644))
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("root/etc", 0o755))
	must(t, os.Symlink(target, "root/etc/hosts"))
	must(t, new(builder).make(Entry{Path: "/etc/hosts", Mode: unix.S_IFREG | 0o644, Content: "the sandbox's"}))
	for name, want := range map[string]string{target: "the host's", "root/etc/hosts": "the sandbox's"} {
		if got, err := os.ReadFile(name); string(got) != want {
			t.Errorf("%s holds %q (%v)", name, got, err)
		}
	}
}

func TestOnlyTheRootsChangesMoveToTheNextSandbox(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	for _, name := range []string{"root", "upper1", "upper2", "work1", "layer1"} {
		must(t, os.Mkdir(from+"/"+name, 0o500))
	}
	must(t, MoveLayers(from, to))
	if got := names(t, to); !slices.Equal(got, []string{"root", "upper1", "upper2"}) {
		t.Errorf("%q were moved", got)
	}
}

package format

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/suites"
)

// A Source is a place that tasks come from.
type Source struct {
	// Pinned finds the same tasks again from any folder. It holds no credentials.
	Pinned string
	// Path is where the tasks are on this machine.
	Path string
	Name string
}

// Locate resolves a path, a git URL with an optional @commit, or a bundled suite or task.
func Locate(ctx context.Context, arg string) (Source, error) {
	if IsGitURL(arg) {
		return clone(ctx, arg)
	}
	bundled, explicit := strings.CutPrefix(arg, "bundled:")
	if info, err := os.Stat(arg); err == nil && !explicit {
		abs, err := filepath.Abs(arg)
		if !info.IsDir() && filepath.Base(abs) == "task.toml" {
			abs = filepath.Dir(abs)
		}
		return Source{Pinned: abs, Path: abs, Name: filepath.Base(abs)}, err
	}
	suite, member, _ := strings.Cut(path.Clean(bundled), "/")
	if !slices.Contains(suites.Names, suite) {
		return Source{}, fmt.Errorf("%s is not a folder, a file, a git URL or a bundled suite; of the bundled suites, %s",
			arg, plaintext.Suggest(suite, suites.Names))
	}
	dir, err := unpackSuite(suite)
	if err != nil {
		return Source{}, err
	}
	if _, err := os.Stat(filepath.Join(dir, member)); err != nil {
		return Source{}, fmt.Errorf("%s has no task %q; see `reprise task list %[1]s`", suite, member)
	}
	return Source{Pinned: "bundled:" + path.Join(suite, member), Path: filepath.Join(dir, member), Name: suite}, nil
}

// unpackSuite puts a bundled suite on disk, where sandboxes can mount it.
func unpackSuite(suite string) (string, error) {
	files, err := suites.Open(suite)
	if err != nil {
		return "", err
	}
	h := sha256.New()
	err = fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		fmt.Fprintf(h, "%s\x00%x\n", name, sha256.Sum256(data))
		return err
	})
	if err != nil {
		return "", err
	}
	dir, err := cache.Entry("suites", fmt.Sprintf("%.8x", h.Sum(nil)), func(dir string) error {
		return os.CopyFS(filepath.Join(dir, suite), files)
	})
	return filepath.Join(dir, suite), err
}

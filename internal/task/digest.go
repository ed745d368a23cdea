package task

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// Digest hashes the settings, and the named files and folders of dir that exist.
// A link among the names is followed, since the task's author put it there to be
// used. So is a deeper one that leads to a file, which the host may read; its
// text counts too.
func Digest(dir string, names []string, settings ...string) (string, error) {
	h := sha256.New()
	for _, s := range settings {
		fmt.Fprintf(h, "setting\x00%s\n", s)
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		real, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		if err := hashTree(h, real, name); err != nil {
			return "", err
		}
	}
	return "sha256:" + hex.EncodeToString(h.Sum(nil)), nil
}

// Clutter reports whether a path is something that tools leave behind in a task's folders.
func Clutter(name string) bool {
	base := path.Base(name)
	return base == ".DS_Store" || base == "__pycache__"
}

// KeepFiles is the evidence.Keep for a task's own folders.
func KeepFiles(name string, _ bool) bool { return !Clutter(name) }

// KeepStarter is KeepFiles without git's history, which may hold what the task withholds.
func KeepStarter(name string, _ bool) bool { return !Clutter(name) && path.Base(name) != ".git" }

// hashTree writes a line for each file below root: its path under name, its hash, and its text if it is a link.
func hashTree(w io.Writer, root, name string) error {
	return filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && Clutter(file):
			return fs.SkipDir
		case d.IsDir() || Clutter(file):
			return nil
		}
		sum, err := hashIfRegular(file)
		if err != nil {
			return err
		}
		label := name + filepath.ToSlash(file[len(root):])
		target, _ := os.Readlink(file)
		_, err = fmt.Fprintf(w, "%s\x00%s%s\n", label, sum, target)
		return err
	})
}

// hashIfRegular returns the hash of the regular file that a path leads to, or "" if it leads to none.
func hashIfRegular(file string) (string, error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return "", nil
	}
	real, err := filepath.EvalSymlinks(file)
	if err != nil {
		return "", err
	}
	return evidence.HashFile(real)
}

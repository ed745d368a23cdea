package evidence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Update turns dir, which holds exactly the snapshot from, into the snapshot to. It touches only what differs.
func (s *Store) Update(ctx context.Context, from, to Snapshot, dir string) error {
	from, to = from.restored(), to.restored()
	if len(from) > 0 {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		for _, e := range slices.Backward(from.without(to)) {
			if err := root.Remove(e.Path); err != nil {
				return err
			}
		}
	}
	return s.Restore(ctx, to.without(from), dir)
}

// without returns the entries that other lacks, or has with any difference.
func (s Snapshot) without(other Snapshot) Snapshot {
	return s.Filter(func(e Entry) bool {
		o, _ := other.Find(e.Path)
		return o.Type != e.Type || o.SHA256 != e.SHA256 || o.Target != e.Target || o.Executable != e.Executable ||
			!o.Modified.Equal(e.Modified)
	})
}

// restored is what a folder holds once the snapshot is restored into it.
func (s Snapshot) restored() Snapshot {
	out := s.Filter(func(e Entry) bool { return e.Type == File || e.Type == Folder || e.Type == Link })
	implied := map[string]Entry{}
	for _, e := range out {
		for dir := path.Dir(e.Path); dir != "."; dir = path.Dir(dir) {
			if _, listed := out.Find(dir); listed {
				break
			}
			implied[dir] = Entry{Path: dir, Type: Folder}
		}
	}
	return slices.AppendSeq(out, maps.Values(implied)).sorted()
}

// FreezeOverlay freezes what a halted overlay shows, and reads only its changes: the upper
// layer of Linux's overlayfs with userxattr, over a folder into which base was restored.
func (s *Store) FreezeOverlay(ctx context.Context, base Snapshot, changes string, keep Keep) (Snapshot, error) {
	f := &freezer{store: s, origin: Halted, keep: keep, covered: map[string]bool{}}
	above, err := f.freeze(ctx, changes)
	if err != nil {
		return nil, err
	}
	// Folders come before their contents, so an entry's parent is always decided first.
	emptied := map[string]bool{}
	shown := base.restored().Filter(func(e Entry) bool {
		deeply, covered := f.covered[e.Path]
		dropped := emptied[path.Dir(e.Path)] || keep != nil && !keep(e.Path, e.Type == File)
		if e.Type == Folder && (dropped || deeply) {
			emptied[e.Path] = true
		}
		return !dropped && !covered
	})
	return shown.With(above), nil
}

// isWhiteout reports whether a file among an overlay's changes marks something as deleted.
func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}

// isOpaque reports whether a folder among an overlay's changes replaces the one below, instead of adding to it.
func isOpaque(folder *os.Root) (bool, error) {
	d, err := folder.Open(".")
	if err != nil {
		return false, err
	}
	defer d.Close()
	var value [8]byte
	n, err := unix.Fgetxattr(int(d.Fd()), "user.overlay.opaque", value[:])
	if errors.Is(err, unix.ENODATA) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("reading the overlay's marks on %s: %w", folder.Name(), err)
	}
	return string(value[:n]) == "y", nil
}

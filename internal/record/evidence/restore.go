package evidence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
)

// Restore writes a snapshot into dir, which it creates. Links are made last, so
// nothing is written through one; special files are not made at all.
func (s *Store) Restore(ctx context.Context, snapshot Snapshot, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, e := range snapshot {
		switch e.Type {
		case Folder:
			err = root.MkdirAll(e.Path, 0o755)
		case File:
			err = s.restoreFile(ctx, root, e)
		}
		if err != nil {
			return fmt.Errorf("restoring %s: %w", e.Path, err)
		}
	}
	for _, e := range snapshot.Of(Link) {
		if err := errors.Join(root.MkdirAll(path.Dir(e.Path), 0o755), root.Symlink(s.unmask(e.Target), e.Path)); err != nil {
			return fmt.Errorf("restoring %s: %w", e.Path, err)
		}
	}
	return nil
}

func (s *Store) restoreFile(ctx context.Context, root *os.Root, e Entry) error {
	content, err := s.Open(e.SHA256)
	if err != nil {
		return err
	}
	defer content.Close()
	f, err := create(root, e.Path, e.Executable)
	if err != nil {
		return err
	}
	_, err = copySparse(ctx, f, s.unmasked(content))
	return errors.Join(err, f.Close(), root.Chtimes(e.Path, e.Modified, e.Modified))
}

// create makes a new file, and the folders above it.
func create(root *os.Root, name string, executable bool) (*os.File, error) {
	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := root.OpenFile(name, flags, mode)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	return root.OpenFile(name, flags, mode)
}

// RemoveAll deletes a workspace, even one whose folders were made unwritable.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700)
	if root, err := os.OpenRoot(dir); err == nil {
		makeWritable(root)
	}
	return os.RemoveAll(dir)
}

// makeWritable makes every folder below root writable, and closes root.
func makeWritable(root *os.Root) {
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, e := range entries {
		if e.IsDir() && root.Chmod(e.Name(), 0o700) == nil {
			if sub, err := root.OpenRoot(e.Name()); err == nil {
				makeWritable(sub)
			}
		}
	}
}

// Clear deletes the paths that match from a workspace whose processes have ended, following no link.
func Clear(dir string, match func(name string) bool) error {
	_ = os.Chmod(dir, 0o755)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return clearBelow(root, ".", match)
}

func clearBelow(root *os.Root, prefix string, match func(string) bool) error {
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, e := range entries {
		name := path.Join(prefix, e.Name())
		if e.IsDir() {
			_ = root.Chmod(e.Name(), 0o755)
			sub, err := root.OpenRoot(e.Name())
			if err == nil {
				err = clearBelow(sub, name, match)
			}
			if err != nil {
				return err
			}
		}
		if match(name) {
			if err := root.RemoveAll(e.Name()); err != nil {
				return err
			}
		}
	}
	return err
}

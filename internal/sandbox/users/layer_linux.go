package users

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/sandbox/native/scratch"
)

// Layer returns a folder to lay over an unpacked image, whose files are all the caller's. It has a copy,
// with the right owner and mode, of each file that the image gives others. It is made once, in the cache.
//
// Its folders stay the caller's, so that it can be removed like any other entry. ListBeside the layer
// has the owners that are left to set when a sandbox starts, which are normally those of the folders.
func Layer(ctx context.Context, image string) (string, error) {
	ids, err := Own()
	if err != nil {
		return "", err
	}
	// The layer holds set-user-ID programs, which no other user of the host may reach.
	const layer = "private/layer"
	entry := filepath.Base(filepath.Dir(image))
	dir, err := cache.EntryContext(ctx, "images", cache.Key("owners", image, fmt.Sprint(ids)), func(dir string) error {
		if err := os.Mkdir(filepath.Join(dir, filepath.Dir(layer)), 0o700); err != nil {
			return err
		}
		if err := TakeOwnGroup(filepath.Join(dir, filepath.Dir(layer))); err != nil {
			return err
		}
		return errors.Join(makeLayer(ctx, image, filepath.Join(dir, layer), ids), cache.Describe(dir, "the file owners of "+entry))
	})
	return filepath.Join(dir, layer), err
}

func makeLayer(ctx context.Context, image, layer string, ids Map) error {
	owners, err := ReadList(ListBeside(image))
	if err != nil {
		return err
	}
	c := copier{from: image, to: layer, copies: map[uint64]string{}}
	if err := os.Mkdir(layer, 0o755); err != nil {
		return err
	}
	var files, later []Owner
	for _, owner := range owners {
		if err := ctx.Err(); err != nil {
			return err
		}
		owner = ids.fit(owner)
		info, err := os.Lstat(filepath.Join(image, owner.Path))
		if err != nil {
			return err
		}
		if info.IsDir() {
			later = append(later, owner)
			continue
		}
		files = append(files, owner)
		if err := c.copy(owner.Path, info); err != nil {
			return err
		}
	}
	// A network file system refuses the change. Each sandbox then makes it for itself, which is only slower.
	if (chore{Dir: layer, Owners: files}).run() != nil {
		later = append(later, files...)
		if err := errors.Join(scratch.RemoveTree(layer), os.Mkdir(layer, 0o755)); err != nil {
			return err
		}
	}
	return WriteList(ListBeside(layer), later)
}

// Has reports whether the map has a user and a group.
func (m Map) Has(uid, gid int) bool { return covers(m.UIDs, uid) && covers(m.GIDs, gid) }

// fit replaces the ids that the map lacks by nobody's.
func (m Map) fit(owner Owner) Owner {
	if !covers(m.UIDs, owner.UID) || owner.UID >= FirstSpareID-1 {
		owner.UID = nobody
	}
	if !covers(m.GIDs, owner.GID) || owner.GID >= FirstSpareID-1 {
		owner.GID = nobody
	}
	return owner
}

// A copier copies files and links from one tree to another, with their folders.
type copier struct {
	from, to string
	// copies has the copy of each inode, so that hard links stay so.
	copies map[uint64]string
}

func (c copier) copy(path string, info fs.FileInfo) error {
	if err := c.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	from := filepath.Join(c.from, path)
	to := filepath.Join(c.to, path)
	inode := info.Sys().(*syscall.Stat_t).Ino
	if earlier, ok := c.copies[inode]; ok {
		return os.Link(earlier, to)
	}
	c.copies[inode] = to
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// makeFolder makes a folder and its parents with the modes that they have in the other tree, since an overlay shows these.
func (c copier) makeFolder(path string) error {
	to := filepath.Join(c.to, path)
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	info, err := os.Lstat(filepath.Join(c.from, path))
	if err != nil {
		return err
	}
	if err := c.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(to, 0o700), os.Chmod(to, info.Mode()))
}

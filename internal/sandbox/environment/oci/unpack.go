package oci

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// Limits on one tree, far above the largest images in use.
const (
	maxEntries = 20_000_000
	maxBytes   = 2 << 40
	maxLinks   = 40
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// A Tree is a folder that archives are unpacked into. Links are followed as
// they would be with the folder as the root, and so never out of it. All files belong
// to the caller, who can read and write them; devices and set-ID bits are dropped.
// SaveOwners keeps the owners and modes for a sandbox that has several users.
type Tree struct {
	root           *os.Root
	entries, bytes int64
	// folders remembers where the folders' names lead, until something is removed.
	folders map[string]string
	// owners may also name what has been removed since.
	owners map[string]users.Owner
}

// OpenTree makes the folder. The caller closes the tree.
func OpenTree(dir string) (*Tree, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Tree{root: root, folders: map[string]string{}, owners: map[string]users.Owner{}}, err
}

// Close leaves the folder as it is.
func (t *Tree) Close() error { return t.root.Close() }

// Apply lays a tar archive over what is there, honouring its whiteouts.
func (t *Tree) Apply(layer io.Reader) error {
	own := map[string]bool{} // what this layer made, which its own whiteouts spare
	archive := tar.NewReader(layer)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, layer) // a digest is checked at the very end
			return err
		}
		if err != nil {
			return err
		}
		t.entries++
		t.bytes += min(header.Size, maxBytes+1)
		if t.entries > maxEntries || t.bytes > maxBytes {
			return fmt.Errorf("it holds more than %d files or %d TiB", maxEntries, maxBytes>>40)
		}
		if err := t.add(header, archive, own); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

// add applies one member of a layer. own holds the paths that this layer has made.
func (t *Tree) add(header *tar.Header, content io.Reader, own map[string]bool) error {
	name, err := t.locate(header.Name)
	if err != nil || name == "." {
		return err
	}
	dir, base := path.Dir(name), path.Base(name)
	if hidden, ok := strings.CutPrefix(base, whiteout); ok {
		if base == opaque {
			return t.clear(dir, own)
		}
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("it is a whiteout of nothing")
		}
		return t.erase(path.Join(dir, hidden), own)
	}
	for made := name; made != "." && !own[made]; made = path.Dir(made) {
		own[made] = true
	}
	mode := header.FileInfo().Mode()
	existing, err := t.root.Lstat(name)
	if err == nil && (!existing.IsDir() || !mode.IsDir()) {
		if err := t.remove(name); err != nil {
			return err
		}
	}
	t.noteOwner(name, header)
	switch header.Typeflag {
	case tar.TypeDir:
		return errors.Join(t.root.MkdirAll(name, 0o755), t.root.Chmod(name, mode&(fs.ModePerm|fs.ModeSticky)|0o700))
	case tar.TypeSymlink:
		return t.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		target, err := t.locate(header.Linkname)
		if err != nil {
			return err
		}
		t.shareOwner(name, target)
		return t.root.Link(target, name)
	case tar.TypeReg, tar.TypeGNUSparse:
		f, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		// Python checks its compiled files against their sources' times.
		return errors.Join(err, f.Chmod(mode.Perm()|0o600), f.Close(), t.root.Chtimes(name, header.ModTime, header.ModTime))
	}
	return nil
}

// locate returns where a member's name leads, making its folder. A link at its very end is not followed.
func (t *Tree) locate(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", errors.New("it leads out of the archive")
	}
	dir, err := t.folder(path.Dir(name), 0)
	return path.Join(dir, path.Base(name)), err
}

// folder resolves the links in a folder's name within the tree, and makes the folder. links counts those followed so far.
func (t *Tree) folder(name string, links int) (string, error) {
	if name == "." {
		return name, nil
	}
	if known, ok := t.folders[name]; ok {
		return known, nil
	}
	parent, err := t.folder(path.Dir(name), links)
	if err != nil {
		return "", err
	}
	real := path.Join(parent, path.Base(name))
	link, notLink := t.root.Readlink(real)
	switch {
	case errors.Is(notLink, fs.ErrNotExist):
		delete(t.owners, real)
		err = t.root.Mkdir(real, 0o755)
	case notLink != nil:
		err = t.root.MkdirAll(real, 0o755)
	case links >= maxLinks:
		err = errors.New("its links go round in a circle")
	default:
		if !path.IsAbs(link) {
			link = path.Join("/", parent, link)
		}
		real, err = t.folder(path.Clean("."+path.Clean(link)), links+1)
	}
	if err == nil {
		t.folders[name] = real
	}
	return real, err
}

func (t *Tree) remove(name string) error {
	clear(t.folders)
	return t.root.RemoveAll(name)
}

// erase removes what earlier layers put at name.
func (t *Tree) erase(name string, own map[string]bool) error {
	if !own[name] {
		return t.remove(name)
	}
	if info, err := t.root.Lstat(name); err != nil || !info.IsDir() {
		return nil
	}
	return t.clear(name, own)
}

// clear removes what earlier layers put in a folder.
func (t *Tree) clear(dir string, own map[string]bool) error {
	f, err := t.root.Open(dir)
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(0)
	err = errors.Join(err, f.Close())
	for _, name := range names {
		err = errors.Join(err, t.erase(path.Join(dir, name), own))
	}
	return err
}

package oci

import (
	"archive/tar"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// OpenRootTree is OpenTree for a sandbox's root, whose files must have a group that the sandbox knows.
func OpenRootTree(dir string) (*Tree, error) {
	tree, err := OpenTree(dir)
	if err != nil {
		return nil, err
	}
	if err := users.TakeOwnGroup(dir); err != nil {
		return nil, errors.Join(err, tree.Close())
	}
	return tree, nil
}

// noteOwner remembers a member's owner and mode, if the tree's own file does not show them.
func (t *Tree) noteOwner(name string, header *tar.Header) {
	const setID = 0o6000
	mode := uint32(header.Mode & 0o7777)
	var added uint32 // by unpacking
	switch header.Typeflag {
	case tar.TypeDir:
		added = 0o700
	case tar.TypeSymlink:
		mode = 0o777
	default:
		added = 0o600
	}
	if header.Uid == 0 && header.Gid == 0 && mode&setID == 0 && mode&added == added {
		delete(t.owners, name)
		return
	}
	t.owners[name] = users.Owner{UID: header.Uid, GID: header.Gid, Mode: mode}
}

// shareOwner gives a hard link the owner and mode of its target.
func (t *Tree) shareOwner(name, target string) {
	delete(t.owners, name)
	if owner, ok := t.owners[target]; ok {
		t.owners[name] = owner
	}
}

// SaveOwners lists, beside the tree, the owners and modes that its files have in the archives and not on disk.
func (t *Tree) SaveOwners() error {
	var owners []users.Owner
	root := t.root.Name()
	err := filepath.WalkDir(root, func(file string, _ fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, file)
		if owner, ok := t.owners[name]; ok {
			owner.Path = name
			owners = append(owners, owner)
		}
		return err
	})
	if err != nil {
		return err
	}
	return users.WriteList(users.ListBeside(root), owners)
}

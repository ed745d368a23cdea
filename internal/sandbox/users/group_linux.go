package users

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// TakeOwnGroup gives the caller's files in a tree the caller's primary group, and keeps its folders from passing another on.
//
// A folder that a lab shares passes its group to all that is made in it. A sandbox does not have that group, so its
// root could neither give such files away nor change them under an overlay. Root's sandboxes have every group.
func TakeOwnGroup(top string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	return filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) { // it belongs to a user of an earlier sandbox
			return nil
		}
		if err != nil {
			return err
		}
		info, err := os.Lstat(path)
		if err != nil || !hasForeignGroup(info) {
			return err
		}
		if err := os.Lchown(path, -1, os.Getegid()); err != nil || !info.IsDir() {
			return err
		}
		return os.Chmod(path, info.Mode()&^fs.ModeSetgid)
	})
}

// hasForeignGroup reports whether a file is the caller's, but of a group that no sandbox has.
func hasForeignGroup(info fs.FileInfo) bool {
	stat := info.Sys().(*syscall.Stat_t)
	if int(stat.Uid) != os.Geteuid() || int(stat.Gid) == os.Getegid() {
		return false
	}
	ids, _ := Own() // without subordinate ids there are no other groups
	gid := int64(stat.Gid)
	return !slices.ContainsFunc(ids.GIDs, func(r Range) bool { return r.Outside <= gid && gid < r.Outside+r.Count })
}

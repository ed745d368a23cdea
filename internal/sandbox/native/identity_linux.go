package native

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// An identity says who the sandbox's root is on the host.
type identity int

const (
	// asCaller makes it the user who runs reprise.
	asCaller identity = iota
	// asNobody is for when root runs reprise. It swaps the ids of root and nobody, so that commands
	// own nothing on the host. The spec's mounts are ID-mapped, which swaps them back there.
	asNobody
	// asSpareIDs is for when root runs reprise in an image, where commands have capabilities over all the ids that they can see.
	// So none of those is the host's. The image and the mounts are ID-mapped, and have the sandbox's ids on disk.
	asSpareIDs
)

const nobody = 65534

var errNoIDMapping = errors.New("ID-mapped mounts are not available")

// preferredIdentity is asNobody for the host's real root, and otherwise asCaller.
func preferredIdentity() identity {
	uids, _ := os.ReadFile("/proc/self/uid_map")
	if os.Geteuid() == 0 && slices.Equal(strings.Fields(string(uids)), []string{"0", "0", "4294967295"}) {
		return asNobody
	}
	return asCaller
}

// identityFor is the preferredIdentity for a kind of sandbox.
func identityFor(p profile) identity {
	who := preferredIdentity()
	if who == asNobody && p != hostFolders {
		return asSpareIDs
	}
	return who
}

// lateMap returns the ids that are given to the first process once it runs, or nil if apply gives them.
func (who identity) lateMap(p profile) (*users.Map, error) {
	switch {
	case who == asSpareIDs:
		return new(users.Spare(p == severalUsers)), nil
	case p == severalUsers:
		ids, err := users.Own()
		return &ids, err
	}
	return nil, nil
}

// makeFolder makes a folder that belongs to the sandbox's root.
func (who identity) makeFolder(name string) error {
	if err := os.Mkdir(name, 0o700); err != nil {
		return err
	}
	if who != asSpareIDs {
		return users.TakeOwnGroup(name)
	}
	if !who.reaches(filepath.Dir(name)) {
		return fmt.Errorf("the sandbox cannot reach %s, which lies in a closed folder of another user; set TMPDIR to another", name)
	}
	if os.Chown(name, users.FirstSpareID, users.FirstSpareID) != nil {
		return errNoIDMapping
	}
	return nil
}

// isHostRoot reports whether commands own the kernel's files. Being uid 0 in a
// user namespace of one's own is not that.
func (who identity) isHostRoot() bool {
	var stat unix.Stat_t
	return who == asCaller && os.Geteuid() == 0 && (unix.Stat("/proc/version", &stat) != nil || stat.Uid == 0)
}

// apply sets the id maps of the first process's user namespace.
func (who identity) apply(attr *syscall.SysProcAttr) {
	if who == asCaller {
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
		return
	}
	swap := []syscall.SysProcIDMap{
		{ContainerID: 0, HostID: nobody, Size: 1},
		{ContainerID: 1, HostID: 1, Size: nobody - 1},
		{ContainerID: nobody, HostID: 0, Size: 1},
		{ContainerID: nobody + 1, HostID: nobody + 1, Size: math.MaxInt32 - nobody},
	}
	attr.UidMappings = swap
	attr.GidMappings = swap
	attr.GidMappingsEnableSetgroups = true
	attr.Credential = &syscall.Credential{}
}

// prepare makes the detached mounts that the identity needs in the user namespace
// of process pid, and marks them in mounts. The caller closes them, also after an error.
func (who identity) prepare(mounts []pid1.Mount, pid int) (trees []int, err error) {
	if who == asCaller || len(mounts) == 0 {
		return nil, nil
	}
	namespace, err := unix.Open(fmt.Sprintf("/proc/%d/ns/user", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, errNoIDMapping
	}
	defer pid1.CloseAll(namespace)
	attr := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace), Propagation: unix.MS_PRIVATE}
	for i, m := range mounts {
		if info, err := os.Stat(m.Source); err == nil && m.Access == pid1.Device && info.Mode()&0o006 == 0o006 {
			continue
		}
		tree, err := unix.OpenTree(unix.AT_FDCWD, m.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return trees, errNoIDMapping
		}
		trees = append(trees, tree)
		if unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attr) != nil {
			return trees, errNoIDMapping
		}
		mounts[i].Prepared = true
	}
	return trees, nil
}

// reaches reports whether the first process can use a path before it has its ids. With spare ones, it is then
// the host's root without rights over other users' files, such as a program in a closed home folder.
func (who identity) reaches(path string) bool {
	if who != asSpareIDs {
		return true
	}
	for ; ; path = filepath.Dir(path) {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil || stat.Uid != 0 && stat.Mode&unix.S_IXOTH == 0 {
			return false
		}
		if path == "/" {
			return true
		}
	}
}

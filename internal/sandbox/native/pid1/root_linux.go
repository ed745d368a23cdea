package pid1

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The builder works in the scratch folder and by relative paths, so that no
// character in the host's paths ever reaches a list of mount options.
const (
	rootDir     = "root"
	emptyFile   = "empty"
	upperPrefix = "upper"
)

// MoveLayers moves the root's changes from a dead sandbox's scratch folder to a new one's.
func MoveLayers(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		if layer := path.Join(from, e.Name()); e.Name() == rootDir || strings.HasPrefix(e.Name(), upperPrefix) {
			err = errors.Join(err, os.Chmod(layer, 0o755), os.Rename(layer, path.Join(to, e.Name())))
		}
	}
	return err
}

// A builder assembles the sandbox's root.
type builder struct {
	control  *Conn
	overlays int
	attached int
	// config is what is being built.
	config Config
	// layers are to be laid over the image, the uppermost first.
	layers []int
	// writable holds the ReadWrite mounts, if Config.HandBack is set.
	writable []int
	// unsealed holds mounts that become read-only once nothing more is mounted inside them.
	unsealed []int
}

// buildRoot builds the root and moves this process into it. It returns the builder's writable mounts.
func buildRoot(config Config, control *Conn) ([]int, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, forbiddenError{fmt.Errorf("make the mounts private: %w", err)}
	}
	// The program and the scratch folder may be out of the reach of the sandbox's root, so they are opened first.
	program, err := openProgram()
	if err != nil {
		return nil, fmt.Errorf("find reprise's own program: %w", err)
	}
	defer CloseAll(program...)
	if err := os.Chdir(config.Scratch); err != nil {
		return nil, err
	}
	if config.BecomeRoot {
		if err := errors.Join(syscall.Setresgid(0, 0, 0), syscall.Setresuid(0, 0, 0)); err != nil {
			return nil, fmt.Errorf("become the sandbox's root: %w", err)
		}
	}
	b := &builder{control: control, config: config}
	if err := b.build(); err != nil {
		return nil, err
	}
	if config.BecomeRoot { // only now, since the way to a mount's source may be open to one of them alone
		if err := syscall.Setgroups(nil); err != nil {
			return nil, fmt.Errorf("leave the host's groups: %w", err)
		}
	}
	return b.writable, enterRoot(program)
}

// openProgram returns the lineage of this process's program.
func openProgram() ([]int, error) {
	name, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return openLineage(name)
}

// MountRoot mounts config.Root for another runtime, at RootIn(config.Scratch). Of config.Mounts it makes only the mount points.
// The caller is root of user and mount namespaces of its own.
func MountRoot(config Config) error {
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.Chdir(config.Scratch)); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	defer unix.Umask(unix.Umask(0))
	b := &builder{config: config}
	if err := b.buildBase(); err != nil {
		return err
	}
	for _, m := range config.Mounts {
		if _, err := b.place(m.Target, isDir(m.Source)); err != nil {
			return fmt.Errorf("show %s at %s: %w", m.Source, m.Target, err)
		}
	}
	return os.Chdir("/")
}

// RootIn returns where the root is built in a scratch folder.
func RootIn(scratch string) string { return path.Join(scratch, rootDir) }

// buildBase assembles the Config's Root in the working directory.
func (b *builder) buildBase() error {
	config := b.config
	if isDir(rootDir) { // an earlier sandbox's, in which commands may have changed them
		config.Root.Owners = nil
	}
	if err := errors.Join(os.MkdirAll(rootDir, 0o755), os.WriteFile(emptyFile, nil, 0o444)); err != nil {
		return err
	}
	if err := bind(rootDir, rootDir, unix.MS_NOSUID|unix.MS_NODEV); err != nil {
		return forbiddenError{fmt.Errorf("mount the root: %w", err)}
	}

	if err := b.mountAll(config.Root.Mounts); err != nil {
		return err
	}
	for _, owner := range config.Root.Owners {
		if err := owner.SetIn(rootDir); err != nil {
			return fmt.Errorf("give /%s its owner: %w", owner.Path, err)
		}
	}
	for _, entry := range config.Root.Entries {
		if err := b.make(entry); err != nil {
			return fmt.Errorf("make %s: %w", entry.Path, err)
		}
	}
	return nil
}

// build assembles the whole root in the working directory.
func (b *builder) build() error {
	config := b.config
	unix.Umask(0)
	defer unix.Umask(0o022)
	if err := b.buildBase(); err != nil {
		return err
	}
	if err := b.mountKernel(config); err != nil {
		return err
	}
	if err := b.mountAll(config.Mounts); err != nil {
		return err
	}
	if _, err := b.place(config.Workdir, true); err != nil {
		return fmt.Errorf("make the working directory %s: %w", config.Workdir, err)
	}
	for _, fd := range b.unsealed {
		if err := remount(fdPath(fd), unix.MS_RDONLY); err != nil {
			return fmt.Errorf("make a mount read-only: %w", err)
		}
		CloseAll(fd)
	}
	return nil
}

// enterRoot makes the finished root this process's own, and detaches the host's.
func enterRoot(program []int) error {
	// A command begins as a fork of this process, so it could name /proc/self/exe
	// as its interpreter and then read reprise, bundled solutions and all. The
	// file cannot be run once the mount that it was started from forbids it.
	if err := restrictHolder(program, unix.MS_NOEXEC); err != nil {
		return fmt.Errorf("put reprise's own program out of reach: %w", err)
	}
	if err := os.Chdir(rootDir); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return forbiddenError{fmt.Errorf("change the root: %w", err)}
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return os.Chdir("/")
}

func (b *builder) mountAll(mounts []Mount) error {
	for _, m := range mounts {
		if err := b.mount(m); err != nil {
			return fmt.Errorf("show %s at %s: %w", m.Source, m.Target, err)
		}
	}
	return nil
}

func (b *builder) mount(m Mount) error {
	var source int
	var err error
	if m.Prepared {
		source, err = b.control.receiveFile()
	} else {
		source, err = openPath(m.Source)
	}
	if err != nil {
		return err
	}
	if m.Access == Layer {
		b.layers = append(b.layers, source)
		return b.attach(source, m.Prepared)
	}
	defer CloseAll(source)
	target, err := b.place(m.Target, isDir(fdPath(source)))
	if err != nil {
		return err
	}

	flags := m.Access.flags()
	switch {
	case m.Target == "/":
		err = b.mountImage(source, m.Prepared)
	case m.Access == Overlay:
		err = b.mountChanges(source, m.Prepared, target)
	case m.Prepared:
		if err = unix.MoveMount(source, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH); err == nil {
			err = restrict(target, flags)
		}
	case m.Access == ThrowAway:
		if err = b.overlay(fdPath(source), target, m.Own); err != nil { // where overlays are refused, it is read-only
			err = bind(fdPath(source), target, flags)
		}
	default:
		err = bind(fdPath(source), target, flags)
	}
	if err == nil && m.Access == ReadWrite && b.config.HandBack {
		err = b.keepForHandBack(target)
	}
	for _, hidden := range m.Hide {
		if err == nil {
			err = b.cover(path.Join(target, hidden))
		}
	}
	return err
}

// keepForHandBack holds on to a writable mount, since commands can move the folders above it.
func (b *builder) keepForHandBack(target string) error {
	fd, err := openPath(target)
	if err != nil {
		return err
	}
	b.writable = append(b.writable, fd)
	if !isDir(target) {
		return nil
	}
	return tryOtherOwner(target)
}

// flags returns the restrictions on a bind mount with this access.
func (a Access) flags() uintptr {
	switch a {
	case ReadOnly, ThrowAway:
		return unix.MS_NOSUID | unix.MS_NODEV | unix.MS_RDONLY
	case ReadWrite:
		return unix.MS_NOSUID | unix.MS_NODEV
	case Device:
		return unix.MS_NOSUID | unix.MS_RDONLY // stops chmod, and not the use of the device
	}
	return unix.MS_NOSUID
}

// cover hides a file or folder under an empty one.
func (b *builder) cover(name string) error {
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission): // commands cannot reach it either
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return b.mountEmpty(name)
	}
	return bind(emptyFile, name, unix.MS_RDONLY)
}

// mountEmpty mounts an empty folder that commands will find read-only.
func (b *builder) mountEmpty(name string) error {
	if err := unix.Mount("tmpfs", name, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	fd, err := openPath(name)
	b.unsealed = append(b.unsealed, fd)
	return err
}

// make creates an entry. A link or file replaces whatever is at its path.
func (b *builder) make(entry Entry) error {
	dir, err := b.place(path.Dir(entry.Path), true)
	if err != nil {
		return err
	}
	name := path.Join(dir, path.Base(entry.Path))
	switch entry.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		if err := unix.Mkdir(name, entry.Mode&^unix.S_IFMT); !errors.Is(err, unix.EEXIST) {
			return err
		}
		return nil
	case unix.S_IFLNK:
		_ = os.RemoveAll(name) // if something is there and stays, making ours fails
		return os.Symlink(entry.Content, name)
	default:
		_ = os.RemoveAll(name)
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(entry.Mode).Perm())
		if err != nil {
			return err
		}
		_, err = f.WriteString(entry.Content)
		return errors.Join(err, f.Close())
	}
}

// place returns where a path of the sandbox is in the scratch folder, making a
// folder or file there if need be. Links are followed as commands would see
// them, and so never out of the root.
func (b *builder) place(name string, dir bool) (string, error) {
	const maxLinks = 40
	at := "/"
	links := 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		parent := at
		at = path.Join(at, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(rootDir + at)
		switch {
		case err == nil:
			links++
			if links > maxLinks {
				return "", unix.ELOOP
			}
			at = parent
			rest = slices.Concat(strings.Split(link, "/"), rest)
			if path.IsAbs(link) {
				at = "/"
			}
		case errors.Is(err, fs.ErrNotExist):
			err := create(rootDir+at, dir || len(rest) > 0)
			if errors.Is(err, unix.EROFS) || errors.Is(err, unix.EOVERFLOW) || errors.Is(err, fs.ErrPermission) {
				if err = b.makeRoom(rootDir + parent); err == nil {
					err = create(rootDir+at, dir || len(rest) > 0)
				}
			}
			if err != nil {
				return "", err
			}
		case !errors.Is(err, unix.EINVAL): // which means that it exists and is no link
			return "", err
		}
	}
	return path.Clean(rootDir + at), nil
}

// makeRoom replaces a read-only folder by one with the same entries, in which
// a mount point can be made without touching the host.
func (b *builder) makeRoom(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	original, err := openPath(dir)
	if err != nil {
		return err
	}
	defer CloseAll(original)
	if err := b.mountEmpty(dir); err != nil {
		return err
	}
	for _, entry := range entries {
		from := fdPath(original) + "/" + entry.Name()
		if err := mirror(from, path.Join(dir, entry.Name()), entry.IsDir()); err != nil {
			return err
		}
	}
	return nil
}

// mirror shows from at the new path to: a link as a copy, and anything else as a bind mount.
func mirror(from, to string, dir bool) error {
	if link, err := os.Readlink(from); err == nil {
		return os.Symlink(link, to)
	}
	if err := create(to, dir); err != nil {
		return err
	}
	return bind(from, to, 0)
}

func create(name string, dir bool) error {
	if dir {
		return unix.Mkdir(name, 0o755)
	}
	return unix.Mknod(name, unix.S_IFREG|0o644, 0)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

package pid1

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// mountImage makes the root an overlay on a folder.
func (b *builder) mountImage(source int, detached bool) error {
	if err := b.attach(source, detached); err != nil {
		return err
	}
	defer CloseAll(b.layers...)
	var lower string
	for _, layer := range b.layers {
		lower += fdPath(layer) + ":"
	}
	if err := b.overlay(lower+fdPath(source), rootDir, nil); err != nil {
		return fmt.Errorf("an image needs an overlay, which needs Linux 5.11 (5.19 for root) and TMPDIR on a local disk: %w", err)
	}
	if b.config.Confinement.SeveralUsers { // who need su and sudo
		return unix.Mount("", rootDir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NODEV, "")
	}
	return nil
}

// overlay shows lower, a list of folders, at target, and keeps writes in the scratch folder. own is as Mount.Own.
func (b *builder) overlay(lower, target string, own []string) error {
	b.overlays++
	upper := upperPrefix + strconv.Itoa(b.overlays)
	if isDir(upper) { // an earlier sandbox's, whose links must not be followed here
		own = nil
	}
	work, err := os.MkdirTemp(".", "work") // the kernel refuses a volatile mount's work folder a second time
	err = errors.Join(err, os.MkdirAll(upper, 0o755))
	for _, dir := range own {
		err = errors.Join(err, os.Mkdir(path.Join(upper, dir), 0o755))
	}
	if err != nil {
		return err
	}
	return mountOverlay(lower, upper, work, target)
}

// mountChanges mounts an Overlay.
func (b *builder) mountChanges(source int, detached bool, target string) error {
	if err := b.attach(source, detached); err != nil {
		return err
	}
	// A restarted sandbox takes over the changes, but the kernel refuses a volatile mount's work folder a second time.
	work, err := os.MkdirTemp(fdPath(source), "work")
	if err != nil {
		return err
	}
	return mountOverlay(fdPath(source)+"/base", fdPath(source)+"/changes", work, target)
}

// attach puts a detached mount in the scratch folder, since older kernels take only an attached one as a layer.
func (b *builder) attach(source int, detached bool) error {
	if !detached {
		return nil
	}
	b.attached++
	point := "layer" + strconv.Itoa(b.attached)
	return errors.Join(os.Mkdir(point, 0o700), unix.MoveMount(source, "", unix.AT_FDCWD, point, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func mountOverlay(lower, upper, work, target string) error {
	// Without volatile, unmounting would flush the whole disk.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile", lower, upper, work)
	return unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}

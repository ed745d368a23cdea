package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
)

// A mainContainer is one run of the container in which commands run.
type mainContainer struct {
	*guest.Container
	run int
	// What changed before created is the image's, and after started the commands'.
	// In between, the runtime added its own, such as links to a GPU's driver.
	created, started float64
}

// noteStart sets created and started from the times of files in the pod, and returns the image's working directory.
func (m *mainContainer) noteStart(ctx context.Context) (string, error) {
	said, err := m.Output(ctx, `set -e; : >/dev/.now; find "$1" /dev/.now -printf '%C@ '; rm /dev/.now; echo; readlink /proc/1/cwd`,
		signalsDir+readyFile)
	if err != nil {
		return "", err
	}
	times, dir, _ := strings.Cut(said, "\n")
	_, err = fmt.Sscan(times, &m.created, &m.started)
	return dir, err
}

// rootChanges carry a root from one pod to the next, since a pod's mounts and GPUs are fixed and no API commits one.
type rootChanges struct {
	// archive has what was made or changed.
	archive *os.File
	// kinds has the type of every path in the root. The archive holds the paths in changed, and the image those in original.
	kinds             map[string]byte
	changed, original []string
}

func (c *rootChanges) close() { _ = c.archive.Close() }

// listRoot lists the root without its mounts. mounted reports whether a path lies in one of those.
func (m *mainContainer) listRoot(ctx context.Context) (all listing, mounted func(string) bool, err error) {
	mountinfo, err := m.Output(ctx, `cat /proc/self/mountinfo`)
	if err != nil {
		return nil, nil, err
	}
	points := guest.MountPoints(mountinfo)
	mounted = func(name string) bool {
		for name = "/" + name; name != "/"; name = path.Dir(name) {
			if points[name] {
				return true
			}
		}
		return false
	}
	all, err = list(ctx, m.Container, "/", true)
	maps.DeleteFunc(all, func(name string, e entry) bool { return e.kind == tooDeep || e.kind == 's' || mounted(name) })
	return all, mounted, err
}

// saveChanges archives what commands changed in the root. The archive is an unlinked file in dir.
func (m *mainContainer) saveChanges(ctx context.Context, dir string) (*rootChanges, error) {
	all, _, err := m.listRoot(ctx)
	if err != nil {
		return nil, err
	}
	c := &rootChanges{kinds: map[string]byte{}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c.kinds[name] = all[name].kind
		if all[name].changed >= m.started {
			c.changed = append(c.changed, name)
		} else if all[name].changed < m.created {
			c.original = append(c.original, name)
		}
	}
	if c.archive, err = os.CreateTemp(dir, "root"); err != nil {
		return nil, err
	}
	const script = `tar --create --file - --format=posix --sparse --numeric-owner --directory / --no-recursion --null --files-from -`
	return c, errors.Join(os.Remove(c.archive.Name()), m.RunScript(ctx, names(c.changed), c.archive, script))
}

// applyChanges repeats saved changes in a new pod's root: it removes what was removed, and unpacks the archive.
func (m *mainContainer) applyChanges(ctx context.Context, c *rootChanges) error {
	fresh, mounted, err := m.listRoot(ctx)
	if err != nil {
		return err
	}
	for _, name := range c.original {
		if _, there := fresh[name]; !there && !mounted(name) {
			return fmt.Errorf("/%s is not in this node's copy of the image, or lies in a folder that was moved", plaintext.Line(name, 200))
		}
	}
	var removed []string
	for name, e := range fresh {
		if e.changed < m.created && c.kinds[name] != e.kind {
			removed = append(removed, name)
		}
	}
	if len(removed) > 0 {
		if err := m.RunScript(ctx, names(removed), nil, `xargs -0 rm -rf --`); err != nil {
			return err
		}
	}
	if _, err := c.archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	// What a mount now covers cannot be written, and would not be seen.
	var covered []string
	for _, name := range c.changed {
		if mounted(name) && !mounted(strings.TrimPrefix(path.Dir("/"+name), "/")) {
			covered = append(covered, "--exclude=./"+name)
		}
	}
	return m.RunScript(ctx, c.archive, nil,
		`tar --extract --file - --preserve-permissions --numeric-owner --directory / --anchored --no-wildcards "$@"`, covered...)
}

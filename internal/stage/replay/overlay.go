package replay

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/task"
)

const (
	// maxCopyBytes is the largest input that is copied when it cannot be linked. Larger ones are mounted.
	maxCopyBytes = 1 << 20
	// maxOverlayDepth stops a link that leads back to a folder above it.
	maxOverlayDepth = 64
)

// layOver returns shares that show the folder over on top of the inputs. They are
// put together in scratch, because a sandbox can read where its mounts come from,
// and a probe's name may give its answer away.
func layOver(inputs []task.Share, over, scratch string) ([]task.Share, error) {
	if over == "" {
		return inputs, nil
	}
	if !slices.ContainsFunc(inputs, func(s task.Share) bool { return s.Target == task.InputsDir }) {
		inputs = slices.Concat([]task.Share{{Target: task.InputsDir}}, inputs)
	}
	var m merger
	for i, share := range inputs {
		below, isInput := strings.CutPrefix(share.Target+"/", task.InputsDir+"/")
		top := filepath.Join(over, below)
		if _, err := os.Stat(top); !isInput || err != nil {
			m.shares = append(m.shares, share)
			continue
		}
		merged := filepath.Join(scratch, "inputs-"+strconv.Itoa(i))
		m.shares = append(m.shares, task.Share{Source: merged, Target: share.Target})
		if err := m.merge(share.Source, top, merged, share.Target, 0); err != nil {
			return nil, err
		}
	}
	return m.shares, nil
}

// A merger collects the mounts that complete the folders it makes.
type merger struct{ shares []task.Share }

// merge creates dst with the contents of top, and with whatever else base holds. base may be empty or missing.
// target is where dst appears in the sandbox.
func (m *merger) merge(base, top, dst, target string, depth int) error {
	info, err := os.Stat(top)
	switch {
	case err != nil:
		return err
	case depth > maxOverlayDepth:
		return fmt.Errorf("%s lies more than %d folders deep", top, maxOverlayDepth)
	case info.Mode().IsRegular():
		return linkOrCopy(top, dst, info)
	case !info.IsDir():
		return fmt.Errorf("%s is not a regular file or folder", top)
	}
	above, err := os.ReadDir(top)
	if err := errors.Join(err, os.Mkdir(dst, 0o755), os.Chmod(dst, 0o755)); err != nil {
		return err
	}
	var beneath []fs.DirEntry
	if info, err := os.Stat(base); err == nil && info.IsDir() {
		if beneath, err = os.ReadDir(base); err != nil {
			return err
		}
	}
	covered := map[string]bool{}
	for _, e := range above {
		name := e.Name()
		under := ""
		if task.Clutter(name) {
			continue
		}
		covered[name] = true
		if beneath != nil {
			under = filepath.Join(base, name)
		}
		if err := m.merge(under, filepath.Join(top, name), filepath.Join(dst, name), path.Join(target, name), depth+1); err != nil {
			return err
		}
	}
	for _, e := range beneath {
		if name := e.Name(); !covered[name] {
			if err := m.keep(filepath.Join(base, name), filepath.Join(dst, name), path.Join(target, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// keep shows one of the task's own inputs as it is.
func (m *merger) keep(src, dst, target string) error {
	info, err := os.Lstat(src)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		text, err := os.Readlink(src)
		return errors.Join(err, os.Symlink(text, dst))
	case info.IsDir():
		err = os.Mkdir(dst, 0o755)
	case !info.Mode().IsRegular():
		return nil
	case info.Size() <= maxCopyBytes:
		return linkOrCopy(src, dst, info)
	case os.Link(src, dst) == nil:
		return nil
	default:
		err = os.WriteFile(dst, nil, 0o644)
	}
	m.shares = append(m.shares, task.Share{Source: src, Target: target})
	return err
}

// linkOrCopy makes dst a hard link to src, or else a copy with the same mode and time.
func linkOrCopy(src, dst string, info fs.FileInfo) error {
	src, err := filepath.EvalSymlinks(src)
	if err != nil || os.Link(src, dst) == nil {
		return err
	}
	from, err := os.Open(src)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(dst, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(info.Mode().Perm()), to.Close(), os.Chtimes(dst, info.ModTime(), info.ModTime()))
}

package scratch

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/binds"
)

// Parent returns the folder in which to make scratch folders. It prefers one that is on disk and lets programs run.
func Parent() string {
	temp, err := binds.RealPath(os.TempDir())
	if err != nil {
		return os.TempDir()
	}
	for _, dir := range []string{temp, "/var/tmp"} {
		if !InMemory(dir) && !NoExec(dir) && unix.Access(dir, unix.W_OK) == nil {
			return dir
		}
	}
	return temp
}

// InMemory reports whether a path is on a tmpfs.
func InMemory(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.TMPFS_MAGIC
}

// NoExec reports whether a path is where no program may run.
func NoExec(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_NOEXEC != 0
}

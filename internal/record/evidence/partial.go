package evidence

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/disk"
)

// abandonedAfter is how long a partial file may go unwritten before it is removed, if its writer is not known to have ended.
const abandonedAfter = time.Hour

// machine identifies the host and PID namespace, within which a process id is unique.
var machine = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(host+namespace)))
})

// createPartial creates a file for a content that is being written. Its name holds the writer's machine and process id,
// so that Sweep can tell whether the writer is still running.
func (s *Store) createPartial() (*os.File, error) {
	s.swept.Do(s.Sweep)
	name := filepath.Join(s.dir, fmt.Sprintf("%s%s-%d-%s", disk.PartialPrefix, machine(), os.Getpid(), rand.Text()))
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK // which spares os four calls a file
	f, err := os.OpenFile(name, flags, unsyncedMode)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(name, flags, unsyncedMode)
}

// Sweep removes what killed processes left half written. A store does so itself before it first writes.
func (s *Store) Sweep() {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		writer, ok := strings.CutPrefix(e.Name(), disk.PartialPrefix)
		if !ok {
			continue
		}
		if info, err := e.Info(); err == nil && (hasEnded(writer) || time.Since(info.ModTime()) > abandonedAfter) {
			_ = os.Remove(filepath.Join(s.dir, e.Name()))
		}
	}
}

// hasEnded reports whether the writer in a partial file's name is a process of this machine that no longer exists.
func hasEnded(writer string) bool {
	parts := strings.Split(writer, "-")
	if len(parts) != 3 || parts[0] != machine() {
		return false
	}
	pid, err := strconv.Atoi(parts[1])
	return err == nil && pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

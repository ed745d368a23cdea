// Package cache keeps what is fetched or built once and shared between jobs.
// All of it can be deleted while no job is running.
package cache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Running is the folder of the cache that holds the files of running containers, and no entries.
const Running = "running"

// Dir returns the cache folder, creating it: $REPRISE_CACHE, else the user's
// cache folder, else a private one among the temporary files.
func Dir() (string, error) {
	if dir := os.Getenv("REPRISE_CACHE"); dir != "" {
		dir, err := filepath.Abs(dir)
		return dir, errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	if home, err := os.UserCacheDir(); err == nil {
		const writable = 2
		if dir := filepath.Join(home, "reprise"); os.MkdirAll(dir, 0o755) == nil && syscall.Access(dir, writable) == nil {
			return dir, nil
		}
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("reprise-cache-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("no folder for the cache: %w; set REPRISE_CACHE to one", err)
	}
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s belongs to someone else; set REPRISE_CACHE to a folder of your own", dir)
	}
	return dir, nil
}

// Key returns a name for the entry that depends on parts.
func Key(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// Package owner records which process owns each container or pod, so that those of a killed process can be found and removed.
package owner

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/fetch/cache"
)

const prefix = "reprise-"

// A Claim is a folder in the cache that is locked for as long as a sandbox lives. Only what carries
// the ID of an unlocked claim is swept, so the sandboxes of other jobs, users and machines are never touched.
type Claim struct {
	ID, Dir string
	lock    *disk.Lock
}

// claimsDir returns the folder for the claims of this user and machine in a place, and creates it.
func claimsDir(place string) (string, error) {
	root, err := cache.Dir()
	if err != nil {
		return "", err
	}
	machine, _ := os.Hostname()
	dir := filepath.Join(root, cache.Running, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, machine, os.Getuid(), place))))
	return dir, os.MkdirAll(dir, 0o700)
}

// Take makes a claim for a sandbox in some place, such as an engine's address.
func Take(place string) (*Claim, error) {
	parent, err := claimsDir(place)
	if err != nil {
		return nil, err
	}
	id := prefix + strings.ToLower(rand.Text()[:16])
	c := &Claim{ID: id, Dir: filepath.Join(parent, id)}
	unseen := filepath.Join(parent, "."+id) // no sweep may find it unlocked
	if err := os.Mkdir(unseen, 0o700); err != nil {
		return nil, err
	}
	if c.lock, err = lockFolder(unseen); err != nil {
		return nil, errors.Join(err, os.RemoveAll(unseen))
	}
	return c, os.Rename(unseen, c.Dir)
}

func lockFolder(dir string) (*disk.Lock, error) {
	return disk.TryLock(filepath.Join(dir, "lock"), disk.LockOptions{Flag: os.O_RDWR | os.O_CREATE, Perm: 0o600})
}

// Orphans takes over the claims that killed processes left in a place. The caller releases each.
func Orphans(place string) (claims []*Claim) {
	parent, _ := claimsDir(place) // Take will say what is wrong
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		c := &Claim{ID: entry.Name(), Dir: filepath.Join(parent, entry.Name())}
		if !strings.HasPrefix(c.ID, prefix) {
			continue
		}
		var err error
		if c.lock, err = lockFolder(c.Dir); err == nil {
			claims = append(claims, c)
		}
	}
	return claims
}

// Release ends a claim. removal is the error, if any, of removing its sandbox, and is returned.
// After such a failure the claim's folder stays, unlocked, so that the next sweep tries again.
func (c *Claim) Release(removal error) error {
	defer c.lock.Unlock()
	if removal != nil {
		return removal
	}
	return os.RemoveAll(c.Dir)
}

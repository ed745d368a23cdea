// Package users gives a sandbox several users: it finds host ids for them, restores an image's
// own file owners, and hands what they wrote back to the user who runs reprise.
package users

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
)

// An Owner is what an image says of one file, folder or link.
type Owner struct {
	// Path is relative to the root, and has no link among its folders.
	Path     string
	UID, GID int
	// Mode holds the permissions, with the set-ID and sticky bits.
	Mode uint32
}

// ListBeside returns the file that lists the owners of an unpacked image.
func ListBeside(root string) string { return root + ".owners" }

// WriteList saves owners, as a gob because paths need not be UTF-8.
func WriteList(file string, owners []Owner) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(owners); err != nil {
		return err
	}
	return os.WriteFile(file, data.Bytes(), 0o644)
}

// ReadList reads what WriteList saved.
func ReadList(file string) (owners []Owner, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&owners)
	}
	if err != nil {
		return nil, fmt.Errorf("read the owners of the image's files (`reprise cache prune` has it unpacked again): %w", err)
	}
	return owners, nil
}

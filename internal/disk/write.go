package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// PartialPrefix starts the name of a file or folder that is still being written. The format of job folders fixes it:
// such a file is no part of a record. The libraries for atomic writes choose names of their own, so none is used here.
const PartialPrefix = ".partial-"

// WriteOptions say how a file is replaced.
type WriteOptions struct {
	// Perm defaults to 0o644.
	Perm fs.FileMode
	// NoSync does not wait for the disk. A power cut may then leave the file empty, though a crash of the process cannot.
	NoSync bool
}

// WriteFile replaces a file in one step, so that a reader or a crash finds the old content or the new.
// It makes the file's folder if that is missing.
func WriteFile(name string, content io.Reader, o WriteOptions) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(name), PartialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, content)
	if err == nil {
		err = temp.Chmod(cmp.Or(o.Perm, 0o644))
	}
	if err == nil && !o.NoSync {
		err = temp.Sync()
	}
	if err := errors.Join(err, temp.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return os.Rename(temp.Name(), name)
}

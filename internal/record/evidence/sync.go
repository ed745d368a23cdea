package evidence

import (
	"errors"
	"syscall"
)

// SyncFolder makes all that lies below a folder durable.
func SyncFolder(dir string) error {
	err := syncFileSystem(dir)
	if errors.Is(err, errors.ErrUnsupported) {
		syscall.Sync() //nolint:errcheck // on Linux it returns nothing
		return nil
	}
	return err
}

//go:build !linux

package evidence

import (
	"errors"
	"os"
	"syscall"
)

func syncFileSystem(string) error { return errors.ErrUnsupported }

func renameNew(from, to string) error { return linkNew(from, to) }

func changeTime(stat *syscall.Stat_t) *syscall.Timespec { return &stat.Ctimespec }

func watchMappings(*os.File) bool { return false }

package environment

import (
	"io/fs"
	"syscall"
)

// changeTime, unlike a file's modification time, cannot be set back.
func changeTime(info fs.FileInfo) syscall.Timespec { return info.Sys().(*syscall.Stat_t).Ctim }

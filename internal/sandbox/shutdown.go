package sandbox

import (
	"context"
	"syscall"
	"time"
)

// Shutdown returns the cause of ctx's end if a command died of SIGTERM and ctx ends within a second. When a
// machine shuts down or Slurm ends a job, every process gets SIGTERM, and a command may get it before reprise does.
func Shutdown(ctx context.Context, exit Exit) error {
	if exit.Code != 128+int(syscall.SIGTERM) {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(time.Second):
		return nil
	}
}

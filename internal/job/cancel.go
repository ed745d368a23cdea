package job

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/record"
)

// Cancel stops every process that works on a job, takes its trials out of Slurm's queue, and waits until they have ended.
// It asks again until all is quiet, since a process may be starting others meanwhile. stopped is false if nothing ran.
func Cancel(ctx context.Context, j *record.Job) (stopped bool, err error) {
	dir, queue := j.Path(record.RunFolder), Queue{Job: j}
	for began := time.Now(); ; stopped = true {
		running := lease.Running(dir)
		for _, p := range running {
			if err := lease.Cancel(dir, p); err != nil {
				return false, err
			}
		}
		queued, err := queue.Queued(ctx)
		if err == nil {
			err = queue.Cancel(ctx)
		}
		if err != nil || len(running)+len(queued) == 0 {
			return stopped, err
		}
		if waited := time.Since(began); waited > lease.Expiry()+time.Minute {
			return false, fmt.Errorf("after %s some of it has still not stopped; see `reprise status`", waited.Round(time.Second))
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(max(time.Since(began)/4, 250*time.Millisecond)):
		}
	}
}

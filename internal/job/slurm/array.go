package slurm

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// An Array is many runs of one command, which differ in their index.
type Array struct {
	// Name and Comment identify it in the queue.
	Name, Comment string
	Size          int
	// AtOnce, if set, bounds how many run at a time.
	AtOnce  int
	Needs   Needs
	Command []string
	// LogPrefix, a dot, the index and ".log" name the file that gets a run's output.
	LogPrefix string
}

// Submit queues an array and returns its id. Slurm runs an element again if its node fails or it is preempted.
func (s Settings) Submit(ctx context.Context, a Array) (id string, err error) {
	indexes := fmt.Sprintf("--array=0-%d", a.Size-1)
	if a.AtOnce > 0 {
		indexes += "%" + strconv.Itoa(a.AtOnce)
	}
	args := []string{
		"sbatch", "--parsable", indexes, "--requeue", "--export=ALL", "--open-mode=append",
		"--output=" + strings.ReplaceAll(a.LogPrefix, "%", "%%") + ".%a.log",
	}
	script := "#!/bin/sh\nexec"
	for _, word := range a.Command {
		script += " " + plaintext.ShellQuote(word)
	}
	out, err := run(ctx, []byte(script+"\n"), append(args, s.args(ctx, "sbatch", a.Name, a.Comment, a.Needs)...)...)
	lines := strings.Split(strings.TrimSpace(out), "\n")
	id, _, _ = strings.Cut(lines[len(lines)-1], ";") // the cluster's name may follow
	return id, err
}

var arrayLimits = regexp.MustCompile(`(?m)(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)`)

// MaxArraySize returns how many elements the cluster allows an array.
func MaxArraySize(ctx context.Context) (int, error) {
	out, err := run(ctx, nil, "scontrol", "show", "config")
	most := -1
	for _, match := range arrayLimits.FindAllStringSubmatch(out, -1) {
		if n, _ := strconv.Atoi(match[1]); most < 0 || n < most {
			most = n
		}
	}
	if err == nil && most <= 0 {
		err = fmt.Errorf("this cluster allows no job arrays; run `reprise resume JOB --on local` in batch jobs of your own")
	}
	return most, err
}

// A Job is one that is waiting, running or ending.
type Job struct {
	// ID is as scancel takes it.
	ID string
	// Index is the job's place in its array.
	Index int
	State string
	// Where is the node, or the reason for waiting.
	Where   string
	Comment string
}

// Queue lists this user's jobs that have one of the names.
func Queue(ctx context.Context, names ...string) (jobs []Job, err error) {
	out, err := run(ctx, nil, "squeue", "--noheader", "--all", "--array", "--user="+strconv.Itoa(os.Getuid()),
		"--name="+strings.Join(names, ","), "--format=%i|%K|%T|%k|%R")
	for line := range strings.Lines(out) {
		if f := strings.SplitN(strings.TrimSpace(line), "|", 5); len(f) == 5 {
			index, _ := strconv.Atoi(f[1])
			jobs = append(jobs, Job{ID: f[0], Index: index, State: f[2], Comment: f[3], Where: f[4]})
		}
	}
	return jobs, err
}

// Cancel ends jobs by id.
func Cancel(ctx context.Context, ids ...string) error {
	_, err := run(ctx, nil, append([]string{"scancel", "--quiet"}, ids...)...)
	return err
}

// CancelNamed ends this user's jobs of a name.
func CancelNamed(ctx context.Context, name string) error {
	_, err := run(ctx, nil, "scancel", "--quiet", "--user="+strconv.Itoa(os.Getuid()), "--name="+name)
	return err
}

// An Element is one run of an array.
type Element struct {
	Index int
	// Requeued counts its earlier runs.
	Requeued int
	id       string
}

// Self returns the array element in which this process runs, if there is one.
func Self() (Element, bool) {
	index, err := strconv.Atoi(os.Getenv("SLURM_ARRAY_TASK_ID"))
	requeued, _ := strconv.Atoi(os.Getenv("SLURM_RESTART_COUNT"))
	// Not SLURM_JOB_ID: the last element's also names the whole array.
	return Element{Index: index, Requeued: requeued, id: fmt.Sprintf("%s_%d", os.Getenv("SLURM_ARRAY_JOB_ID"), index)}, err == nil
}

// TimeLeft returns how long the element may still run. It is 0 if there is no limit, or Slurm does not answer.
func (e Element) TimeLeft(ctx context.Context) time.Duration {
	out, _ := run(ctx, nil, "squeue", "--noheader", "--jobs="+e.id, "--format=%L")
	return parseTime(out)
}

// Requeue puts it back in the queue, which ends this process.
func (e Element) Requeue(ctx context.Context) error {
	_, err := run(ctx, nil, "scontrol", "requeue", e.id)
	return err
}

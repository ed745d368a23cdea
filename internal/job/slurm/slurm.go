// Package slurm drives a Slurm cluster through its own commands, whose text
// formats are stable across versions where their JSON is not.
package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// Settings say where jobs go and who pays for them.
type Settings struct {
	Account   string `json:"account,omitempty"`
	Partition string `json:"partition,omitempty"`
	// GPUPartition, if set, takes the jobs that need GPUs.
	GPUPartition string `json:"gpu_partition,omitempty"`
	// Args are passed on last, and so overrule ours.
	Args []string `json:"args,omitempty"`
}

// Needs are what a job asks for, all on one node. Zero cores or memory means a fair share, and zero time the partition's limit.
type Needs struct {
	CPUs     int
	MemoryMB int64
	GPUs     int
	// Time is cut to the partition's limit, beyond which a job would wait for ever.
	Time time.Duration
}

// ownOptions are those by which jobs are found again in the queue, or which would hold up
// their submission. Slurm takes any unambiguous start of a long one.
var ownOptions = regexp.MustCompile(`^(--(job(-[a-z]*)?|comm?(e|en|ent)?|arr?(a|ay)?|wait|wrap|test-only)(=|$)|-[JaW])`)

// CheckArgs refuses the options that reprise cannot work under.
func (s Settings) CheckArgs() error {
	for _, arg := range s.Args {
		switch {
		case !strings.HasPrefix(arg, "-"):
			return fmt.Errorf("--slurm-arg %q is not an option; write each as one word, as in --slurm-arg=--qos=long", arg)
		case strings.HasPrefix(arg, "--cluster=") || strings.HasPrefix(arg, "--clusters") || strings.HasPrefix(arg, "-M"):
			return fmt.Errorf("--slurm-arg %q would reach only sbatch and salloc; set SLURM_CLUSTERS to the cluster's name instead", arg)
		case ownOptions.MatchString(arg):
			return fmt.Errorf("--slurm-arg %q would keep reprise from following its jobs in the queue; remove it", arg)
		}
	}
	return nil
}

// args returns the options for a program, which is sbatch or salloc.
func (s Settings) args(ctx context.Context, program, name, comment string, n Needs) []string {
	args := []string{"--job-name=" + name, "--comment=" + comment, "--nodes=1", "--ntasks=1"}
	add := func(wanted bool, format string, value any) {
		if wanted {
			args = append(args, fmt.Sprintf(format, value))
		}
	}
	partition := s.Partition
	if n.GPUs > 0 && s.GPUPartition != "" {
		partition = s.GPUPartition
	}
	effective := cmp.Or(s.value("--partition=", "-p"), partition, os.Getenv(strings.ToUpper(program)+"_PARTITION"))
	if limit := timeLimit(ctx, effective); limit > 0 && (n.Time == 0 || n.Time > limit) {
		n.Time = limit
	}
	n = n.withShareOf(smallestNode(ctx, effective, n.GPUs))
	add(s.Account != "", "--account=%s", s.Account)
	add(partition != "", "--partition=%s", partition)
	// Slurm refuses two ways of asking for one thing.
	add(s.value("--cpus-per-gpu") == "", "--cpus-per-task=%d", n.CPUs)
	add(s.value("--mem=", "--mem-per-") == "", "--mem=%dM", n.MemoryMB)
	add(n.Time > 0, "--time=%d", int64(math.Ceil(n.Time.Minutes())))
	args = append(args, s.Args...)
	// Only the last --gres counts, so one for something else, such as a scratch disk, is joined to ours.
	gres := s.value("--gres=")
	if n.GPUs > 0 && s.value("--gpus", "-G") == "" && !strings.Contains(gres+s.value("--tres-per-task="), "gpu") {
		args = append(args, strings.TrimSuffix(fmt.Sprintf("--gres=gpu:%d,%s", n.GPUs, gres), ","))
	}
	return args
}

// value returns the rest of the last of Args that has one of the prefixes.
func (s Settings) value(prefixes ...string) (value string) {
	for _, arg := range s.Args {
		for _, prefix := range prefixes {
			if rest, ok := strings.CutPrefix(arg, prefix); ok {
				value = rest
			}
		}
	}
	return value
}

// timeLimit returns the shortest limit of some partitions, or the default one's. It is 0 for none.
func timeLimit(ctx context.Context, partitions string) (shortest time.Duration) {
	out, _ := run(ctx, nil, "sinfo", "--noheader", "--all", "--format=%P %l") // if it fails, so will what follows
	for line := range strings.Lines(out) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if limit := parseTime(text); isChosen(name, partitions) && limit > 0 && (shortest == 0 || limit < shortest) {
			shortest = limit
		}
	}
	return shortest
}

// isChosen reports whether a partition, as sinfo names it, is among some, or is the default one if there are none.
func isChosen(name, partitions string) bool {
	name, isDefault := strings.CutSuffix(name, "*")
	return slices.Contains(strings.Split(partitions, ","), name) || partitions == "" && isDefault
}

var timePattern = regexp.MustCompile(`^(?:(?:(\d{1,4})-)?(\d{1,4}):)?(\d{1,4}):(\d\d)$`)

// parseTime reads [[days-]hours:]minutes:seconds. Anything else, such as UNLIMITED, is 0.
func parseTime(text string) (d time.Duration) {
	parts := timePattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0
	}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.Atoi(parts[i+1])
		d += time.Duration(n) * unit
	}
	return d
}

// Check returns an error if no cluster can be used from this machine.
func Check(ctx context.Context) error {
	_, err := run(ctx, nil, "sinfo", "--noheader", "--format=%P")
	return err
}

// command returns a run of one of Slurm's programs. It is in a process group of
// its own, so that Ctrl-C reaches it through us or not at all.
func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = environ()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

var (
	// clusterVariables holds the SLURM_ variables that say which cluster to talk to, and as whom.
	clusterVariables = strings.Fields("CONF CONF_SERVER CLUSTERS JWT SACK_SOCKET SACK_KEY SACK_JWKS")
	// placementVariables holds the SBATCH_ and SALLOC_ variables that say where a job goes. The others, meant for the
	// user's own jobs, would add resources that a task did not ask for, move the log or make sbatch wait.
	placementVariables = strings.Fields("ACCOUNT PARTITION QOS RESERVATION CONSTRAINT WCKEY EXCLUSIVE NETWORK")
)

// environ returns the environment for Slurm's programs. It leaves out the variables of any job
// that this process runs in, and those that would change a request or the answer to a query.
func environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		switch family, rest, _ := strings.Cut(name, "_"); family {
		case "SLURM":
			return !slices.Contains(clusterVariables, rest)
		case "SBATCH", "SALLOC":
			return !slices.Contains(placementVariables, rest)
		case "SRUN", "SQUEUE", "SINFO", "SCANCEL":
			return true
		}
		return name == "CUDA_VISIBLE_DEVICES"
	})
}

// commandTimeout is far above Slurm's own wait for a busy controller.
const commandTimeout = 5 * time.Minute

// run runs one of Slurm's programs to its end, and returns its output.
func run(ctx context.Context, input []byte, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := command(ctx, args...)
	stderr := plaintext.NewExcerpt(2000)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = stderr
	out, err := cmd.Output()
	return string(out), failure(args[0], err, stderr.String())
}

// failure describes a program's error, with what it wrote to standard error. It is nil if err is.
func failure(program string, err error, stderr string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("there is no %s here; run this on one of the cluster's login nodes", program)
	}
	return fmt.Errorf("%s failed (%v): %s", program, err, plaintext.Line(stderr, 2000))
}

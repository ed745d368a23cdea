package slurm

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTimesAreReadAsSlurmPrintsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		s := random.IntN(1 << random.IntN(25))
		text := fmt.Sprintf("%d:%02d", s/60, s%60)
		if s >= 86400 {
			text = fmt.Sprintf("%d-%02d:%02d:%02d", s/86400, s/3600%24, s/60%60, s%60)
		} else if s >= 3600 {
			text = fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
		}
		if got := parseTime(text + "\n"); got != time.Duration(s)*time.Second {
			t.Fatalf("%s is %v", text, got)
		}
	}
	for _, text := range []string{"infinite", "UNLIMITED", "INVALID", "NOT_SET", "n/a", ""} {
		if got := parseTime(text); got != 0 {
			t.Errorf("%q is %v", text, got)
		}
	}
}

func TestAJobDoesNotInheritTheOneThatSubmitsIt(t *testing.T) {
	for name, kept := range map[string]bool{
		"SLURM_JOB_ID": false, "SLURM_MEM_PER_CPU": false, "SQUEUE_STATES": false, "CUDA_VISIBLE_DEVICES": false,
		"SBATCH_WAIT": false, "SBATCH_GPUS_PER_NODE": false, "SBATCH_ERROR": false, "SBATCH_CLUSTERS": false, "SALLOC_IMMEDIATE": false,
		"SLURM_CLUSTERS": true, "SLURM_SACK_SOCKET": true, "SALLOC_QOS": true,
		"SLURM_CONF": true, "SBATCH_ACCOUNT": true, "OPENAI_API_KEY": true,
	} {
		t.Setenv(name, "1")
		if slices.Contains(environ(), name+"=1") != kept {
			t.Errorf("%s: want kept to be %v", name, kept)
		}
	}
}

func TestTheUsersOptionsAndOursAgree(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "sinfo"),
		[]byte("#!/bin/sh\necho 'short* 10:00'; echo 'long 1-00:00:00'; echo 'mid 30:00'"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("SBATCH_PARTITION", "")
	t.Setenv("SALLOC_PARTITION", "mid")
	for _, c := range []struct{ program, given, want string }{
		{"sbatch", "", "--mem=9M --time=10 --gres=gpu:2"},
		{"salloc", "", "--mem=9M --time=30 --gres=gpu:2"},
		{"salloc", "--partition=long", "--mem=9M --time=60 --partition=long --gres=gpu:2"},
		{
			"sbatch", "--gres=lscratch:10 --mem-bind=local",
			"--mem=9M --time=10 --gres=lscratch:10 --mem-bind=local --gres=gpu:2,lscratch:10",
		},
		{"sbatch", "--gres=gpu:a100:2 --mem-per-cpu=1G", "--time=10 --gres=gpu:a100:2 --mem-per-cpu=1G"},
		{"sbatch", "--gpus-per-node=2", "--mem=9M --time=10 --gpus-per-node=2"},
	} {
		args := Settings{Args: strings.Fields(c.given)}.args(t.Context(), c.program, "n", "c", Needs{
			CPUs:     1,
			MemoryMB: 9,
			GPUs:     2,
			Time:     time.Hour,
		})
		if got := strings.Join(args[5:], " "); got != c.want {
			t.Errorf("%s %s: got %s", c.program, c.given, got)
		}
	}
}

func TestOptionsThatWouldLoseTheJobsAreRefused(t *testing.T) {
	for arg, refused := range map[string]bool{
		"--comment=x":            true,
		"--job-name=x":           true,
		"-Jx":                    true,
		"--array=1":              true,
		"--clusters=b":           true,
		"-Mb":                    true,
		"--wait":                 true,
		"long":                   true,
		"--wait-all-nodes=1":     false,
		"--constraint=a":         false,
		"--account=a":            false,
		"-Aa":                    false,
		"--cluster-constraint=a": false,
	} {
		if err := (Settings{Args: []string{arg}}).CheckArgs(); (err != nil) != refused {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestCoresAndMemoryAreAlwaysStated(t *testing.T) {
	dir := t.TempDir()
	nodes := "#!/bin/sh\necho 'cpu* 64 250000 (null)'; echo 'tiny 1 2000 (null)'\n" +
		"echo 'gpu 24 200000 gpu:a100:4(S:0-1),lscratch:800'; echo 'gpu 256 2000000 gpu:8'"
	if err := os.WriteFile(filepath.Join(dir, "sinfo"), []byte(nodes), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("SBATCH_PARTITION", "")
	for _, c := range []struct {
		partition string
		needs     Needs
		want      string
	}{
		{"", Needs{}, "--cpus-per-task=2 --mem=8192M"},
		{"", Needs{CPUs: 5}, "--cpus-per-task=5 --mem=8192M"},
		{"tiny", Needs{}, "--cpus-per-task=1 --mem=1800M"},
		{"gpu", Needs{GPUs: 1}, "--cpus-per-task=6 --mem=45000M"},
		{"gpu", Needs{GPUs: 8}, "--cpus-per-task=64 --mem=524288M"},
	} {
		args := Settings{Partition: c.partition}.args(t.Context(), "sbatch", "n", "c", c.needs)
		if got := strings.Join(args, " "); !strings.Contains(got, c.want) {
			t.Errorf("%+v on %q: got %s, want %s", c.needs, c.partition, got, c.want)
		}
	}
}

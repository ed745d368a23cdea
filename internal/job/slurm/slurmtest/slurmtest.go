// Package slurmtest gives a test a real Slurm cluster of its own. It needs root, and what .ci/parts/slurm.sh installs.
package slurmtest

import (
	_ "embed"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
)

//go:embed cluster.sh
var script string

// Folder is the variable that names the cluster's folder, in which slurm.conf is.
const Folder = "REPRISE_TEST_CLUSTER"

// Run runs a top-level test on a cluster's login node, by starting the test program again there.
func Run(t *testing.T, test func(*testing.T)) {
	if os.Getenv(Folder) != "" {
		test(t)
		return
	}
	t.Parallel()
	dir, err := os.MkdirTemp("/tmp", "reprise-slurm-") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + t.Name() + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	cmd := exec.CommandContext(t.Context(),
		"unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc",
		"tini", "--", "bash", "-c", script, "cluster", dir, self, "-test.run", pattern, "-test.parallel", "4", "-test.timeout", "12m")
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, Folder + "=" + dir}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

//go:build integration

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise-eval/reprise/internal/job/slurm/slurmtest"
)

func init() {
	// cluster puts the script on the login node. The cluster's files are in $CLUSTER.
	scriptCommands["cluster"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Setenv("CLUSTER", os.Getenv(slurmtest.Folder))
		ts.Setenv("SLURM_CONF", filepath.Join(os.Getenv(slurmtest.Folder), "slurm.conf"))
	}
}

func TestIntegrationSlurm(t *testing.T) {
	slurmtest.Run(t, func(t *testing.T) { runScripts(t, "testdata/slurm") })
}

// It has a cluster to itself, since it breaks it.
func TestIntegrationSlurmNodeFailure(t *testing.T) {
	slurmtest.Run(t, func(t *testing.T) { runScripts(t, "testdata/slurm/failure") })
}

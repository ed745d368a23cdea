//go:build integration && full

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

// BenchmarkTrialAgainstDocker sets a whole trivial trial (attempt, freeze, replay, grade) in the native sandbox
// against merely starting its two containers. The trials run one at a time, and share one start of the program.
func BenchmarkTrialAgainstDocker(b *testing.B) {
	const trials, pairs = 20, 5
	useDocker(b)
	solution, err := os.ReadFile("testdata/fixtures/line/solution/reproduce.sh")
	agent := filepath.Join(b.TempDir(), "agent.sh")
	if err != nil || os.WriteFile(agent, fmt.Appendf(nil, "#!/bin/bash\ncat >reproduce.sh <<'END'\n%sEND\n", solution), 0o755) != nil {
		b.Fatal(err)
	}
	var ours, dockers time.Duration
	for b.Loop() {
		began := time.Now()
		ran, said := runJob(b, "testdata/fixtures/line", "-a", "script:"+agent, "--sandbox", "native", "-n", "1", "-k", fmt.Sprint(trials))
		ours += time.Since(began) / trials
		if ran.Get(`#(verdict=="reproduced")#|#`).Int() != trials {
			b.Fatal(said)
		}
		began = time.Now()
		for range 2 * pairs {
			if output, err := exec.Command("docker", "run", "--rm", "--network",
				"none", dockertest.Base, "true").CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, output)
			}
		}
		dockers += time.Since(began) / pairs
	}
	b.ReportMetric(ours.Seconds()*1000/float64(b.N), "ms/trial")
	b.ReportMetric(dockers.Seconds()*1000/float64(b.N), "ms/two-docker-runs")
	b.ReportMetric(ours.Seconds()/dockers.Seconds(), "ratio")
}

// Package apptainertest runs tests against the real Apptainer as an ordinary user on
// a machine with no network. It needs root, and what .ci/parts/apptainer.sh installs.
package apptainertest

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"testing"
)

//go:embed user.sh
var script string

// imageVariable is set, by the script, only in the ordinary user's copy of the test.
const imageVariable = "REPRISE_TEST_ROOT"

// AsUser runs a test again as an ordinary user, who has apptainer on the PATH and two stand-in GPUs in /dev.
// In that run it returns a folder that holds Debian's essential packages and python3. In the outer one ok is
// false, and the test should return.
func AsUser(t *testing.T) (root string, ok bool) {
	t.Helper()
	if root := os.Getenv(imageVariable); root != "" {
		return root, true
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	tools, base := os.Getenv("REPRISE_TEST_APPTAINER"), os.Getenv("REPRISE_TEST_BASE")
	if tools == "" || base == "" {
		t.Fatal("REPRISE_TEST_APPTAINER and REPRISE_TEST_BASE must be set; see .ci/parts/apptainer.sh")
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "tini", "--",
		"bash", "-c", script, "bash", t.TempDir(), tools, base, program, "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	if output, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v\n%s", err, output)
	}
	return "", false
}

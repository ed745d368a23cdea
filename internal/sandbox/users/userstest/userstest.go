// Package userstest runs tests again as an ordinary user, with or without subordinate ids.
// It needs root, and what .ci/parts/users.sh installs. The machine's own accounts are left alone.
package userstest

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"testing"
)

//go:embed user.sh
var script string

// The texts of /etc/subuid and /etc/subgid that the user can have.
const (
	WithIDs    = "tester:300000:65536\n"
	WithoutIDs = ""
)

// Image returns the archive of a root file system: Debian's essential packages, apt, sudo, strace and iptables.
func Image(t *testing.T) string {
	t.Helper()
	image := os.Getenv("REPRISE_TEST_USERS_IMAGE")
	if image == "" {
		t.Fatal("REPRISE_TEST_USERS_IMAGE must be set; see .ci/parts/users.sh")
	}
	return image
}

// AsUser runs a top-level test again as an ordinary user who has the ranges, and these variables besides the PATH.
// In that run it does nothing. The user must leave nothing in its TMPDIR.
func AsUser(t *testing.T, ranges string, env ...string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "reprise-user-")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount",
		"bash", "-c", script, "bash", dir, ranges, program, "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(env, "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "REPRISE_TEST_USERS_IMAGE="+Image(t),
		"REPRISE_TEST_APPTAINER="+os.Getenv("REPRISE_TEST_APPTAINER"))
	if output, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("as an ordinary user: %v\n%s", err, output)
	}
	if left, _ := os.ReadDir(dir + "/tmp"); len(left) > 0 {
		t.Errorf("the ordinary user left %v behind", left)
	}
}

//go:build integration && full

package peers

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// TestMain moves into a network namespace, so that the peers reach the scripted model and nothing else.
func TestMain(m *testing.M) {
	const inside = "REPRISE_TEST_OFFLINE"
	if os.Getenv(inside) != "" {
		os.Exit(m.Run())
	}
	err := syscall.Exec(must(exec.LookPath("unshare")),
		append([]string{"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, os.Args...),
		append(os.Environ(), inside+"=1"))
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

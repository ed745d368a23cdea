package kubetest

import (
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/testhost"
)

// Base is the image that the node starts with: Debian's essential packages and python3.
const Base = "localhost/base:1"

//go:embed node.sh
var script []byte

// A Node is a running cluster, with one GPU that is declared to the scheduler and does not exist.
type Node struct {
	testhost.Host
	programs string
	// pid is that of a process inside.
	pid int32
	// open has the connections to the API server.
	open sync.Map
}

// Start starts a cluster, applies the manifest, and points KUBECONFIG at it, as the account reprise that the manifest makes.
func Start(tb testing.TB, manifest string) *Node {
	tb.Helper()
	tools, base := os.Getenv("REPRISE_TEST_KUBERNETES"), os.Getenv("REPRISE_TEST_BASE")
	if tools == "" || base == "" {
		tb.Fatal("REPRISE_TEST_KUBERNETES and REPRISE_TEST_BASE must be set; see .ci/full-parts/kubernetes.sh")
	}
	manifest, err := filepath.Abs(manifest)
	must(tb, err)
	n := &Node{programs: tools + "/bin"}
	n.Host = testhost.Start(tb, script, n.programs, base, manifest)
	n.Await(tb, func() bool { _, err := os.Stat(n.Dir + "/token"); return err == nil })

	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(tb, err)
	defer func() { _ = unix.Close(socket) }()
	must(tb, unix.Connect(socket, &unix.SockaddrUnix{Name: n.Dir + "/containerd.sock"}))
	containerd, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	must(tb, err)
	n.pid = containerd.Pid

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	go n.forward(listener)
	must(tb, os.WriteFile(n.Dir+"/account.yaml", fmt.Appendf(nil, `
current-context: test
contexts: [{name: test, context: {cluster: test, user: reprise, namespace: reprise}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: certs/apiserver.crt}}]
users: [{name: reprise, user: {tokenFile: token}}]
`, listener.Addr()), 0o600))
	tb.Setenv("KUBECONFIG", n.Dir+"/account.yaml")
	tb.Setenv("REPRISE_CACHE", tb.TempDir())
	return n
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// forward joins each connection to the API server, from a thread that stays in the cluster's network.
func (n *Node) forward(listener net.Listener) {
	runtime.LockOSThread() // and never unlocked, so that the thread ends with this
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", n.pid))
	if err != nil || unix.Setns(int(network.Fd()), unix.CLONE_NEWNET) != nil || network.Close() != nil {
		_ = listener.Close()
	}
	for {
		outside, err := listener.Accept()
		if err != nil {
			return
		}
		inside, err := net.Dial("tcp", "127.0.0.1:6443")
		if err != nil {
			_ = outside.Close()
			continue
		}
		n.open.Store(outside, nil)
		carry := func(to, from net.Conn) {
			_, _ = io.Copy(to, from)
			_ = to.Close()
			n.open.Delete(outside)
		}
		go carry(inside, outside)
		go carry(outside, inside)
	}
}

// DropConnections does to the account's connections what a restart of the API server would.
func (n *Node) DropConnections() {
	for conn := range n.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

// Run runs a script on the node, where kubectl is the administrator's and ctr the node's, and returns what it printed.
func (n *Node) Run(script string) (string, error) {
	cmd := exec.Command("nsenter", "--target", fmt.Sprint(n.pid), "--net", "--mount", "--pid", "bash", "-ec", script)
	cmd.Env = []string{
		"PATH=" + n.programs + ":/usr/sbin:/usr/bin", "HOME=" + n.Dir, "KUBECONFIG=" + n.Dir + "/admin.yaml",
		"CONTAINERD_ADDRESS=" + n.Dir + "/containerd.sock", "CONTAINERD_NAMESPACE=k8s.io",
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// Must is Run for a script that must succeed.
func (n *Node) Must(tb testing.TB, script string) string {
	tb.Helper()
	said, err := n.Run(script)
	must(tb, err)
	return said
}

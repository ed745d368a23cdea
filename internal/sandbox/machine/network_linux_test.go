package machine

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// hubOnly is a network whose one host the tests give a mirror, so that nothing outside is asked.
var hubOnly = gateway.Config{Policy: network.Policy{Mode: network.Allowlist, Hosts: []string{"huggingface.co"}}}

func want(t *testing.T, m *Machine, script, want string) {
	t.Helper()
	if got := output(t, m, script); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// licenceServer speaks first, as an HTTP server would not, and then echoes.
func licenceServer(t *testing.T) network.Service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.WriteString(conn, "ready\n")
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return network.Service{Host: "licence.lab", Port: uint16(listener.Addr().(*net.TCPAddr).Port), Target: "127.0.0.1"}
}

func testService(t *testing.T, backend sandbox.Backend, box sandbox.Spec) {
	spec := Spec{Spec: box}
	spec.Services = []network.Service{licenceServer(t)}
	m, err := Start(t.Context(), backend, spec)
	must(t, err)
	defer func() { must(t, m.Close()) }()
	checkOut := fmt.Sprintf(`exec 3<>/dev/tcp/licence.lab/%d; echo seat >&3; head -2 <&3`, spec.Services[0].Port)
	want(t, m, checkOut, "ready\nseat")
	must(t, m.Switch(t.Context(), "", gateway.Config{}))
	want(t, m, checkOut, "ready\nseat")
	must(t, m.Restart(t.Context(), spec))
	want(t, m, checkOut+`; echo ${HF_ENDPOINT-offline}`, "ready\nseat\noffline")
}

func TestAnOfflineSandboxReachesANamedService(t *testing.T) {
	testService(t, native.New(), sandbox.Spec{})
}

func testWithoutProxy(t *testing.T, backend sandbox.Backend, box sandbox.Spec) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "mirrored") }))
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	t.Setenv("PIP_CERT", sandboxtest.Folder(t, map[string]string{"ca.pem": certificate})+"/ca.pem")
	t.Setenv("REQUESTS_CA_BUNDLE", "")
	t.Setenv(mirror.Variable, "only huggingface.co="+server.URL)
	m, err := Start(t.Context(), backend, Spec{Spec: box, Gateway: hubOnly})
	must(t, err)
	defer func() { must(t, m.Close()) }()
	const get = `exec 3<>/dev/tcp/huggingface.co/80 && printf 'GET /a HTTP/1.0\r\nHost: huggingface.co\r\n\r\n' >&3 && tail -1 <&3`
	want(t, m, get, "mirrored")
	want(t, m, `getent hosts other.test || echo unknown`, "unknown")
	want(t, m, `grep -qF -- `+strings.Split(certificate, "\n")[1]+` $REQUESTS_CA_BUNDLE && echo trusted`, "trusted")
	must(t, m.Switch(t.Context(), "", hubOnly))
	want(t, m, get, "mirrored")
	must(t, m.Switch(t.Context(), "", gateway.Config{}))
	want(t, m, `getent hosts huggingface.co || echo unknown $HF_ENDPOINT $REQUESTS_CA_BUNDLE`, "unknown")
}

func TestProgramsNeedNoProxyVariables(t *testing.T) {
	testWithoutProxy(t, native.New(), sandbox.Spec{})
}

func TestASandboxsOwnSettingsAreLeftAlone(t *testing.T) {
	t.Setenv(mirror.Variable, "only")
	own := sandboxtest.Folder(t, map[string]string{"pip.conf": "[global]\nindex-url = http://localhost:8080"})
	spec := sandbox.Spec{Env: []string{"HF_ENDPOINT=own"}, Mounts: []sandbox.Mount{{Source: own, Target: "/root/.pip", ReadOnly: true}}}
	m := start(t, Spec{Spec: spec, Gateway: gateway.Config{Policy: network.Policy{Mode: network.Public}}})
	want(t, m, `echo $HF_ENDPOINT ${PIP_INDEX_URL-unset} $CONDA_CHANNEL_ALIAS`, "own unset http://conda.anaconda.org")
}

func TestSettingsThatCannotBeFollowedStopOnlyASandboxWithANetwork(t *testing.T) {
	t.Setenv(mirror.Variable, "huggingface.co=/folder")
	start(t, Spec{})
	if _, err := Start(t.Context(), native.New(), Spec{Gateway: hubOnly}); err == nil || errors.Is(err, sandbox.ErrLost) ||
		!strings.Contains(err.Error(), "not an http or https address") {
		t.Errorf("got %v", err)
	}
}

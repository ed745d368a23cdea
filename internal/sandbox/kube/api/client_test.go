package api

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

func TestAPluginIsAskedAgainOnlyWhenItsTokenIsRefused(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer given-2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = fmt.Fprintf(w, "%q", r.URL.Path)
	}))
	defer server.Close()
	first, second := t.TempDir(), t.TempDir()
	write(t, second, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	write(t, first, "plugin", `#!/bin/sh
case $KUBERNETES_EXEC_INFO in *'"server":"https://'*) ;; *) exit 1 ;; esac
echo >>"$0.calls"
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
"status": {"token": "%s-%d", "expirationTimestamp": null}}' "$WORD" $(wc -l <"$0.calls")`)
	t.Setenv("KUBECONFIG", strings.Join([]string{
		write(t, first, "config", "\ufeffcurrent-context: c\r\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: lab}}]\r\n"+
			"users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin, "+
			"provideClusterInfo: true, env: [{name: WORD, value: given}]}}}]"),
		first + "/absent",
		write(t, second, "config", "current-context: other\nusers: [{name: u, user: {token: shadowed}}]\n"+
			"clusters: [{name: k, cluster: {server: '"+server.URL+"/prefix/', certificate-authority: ca.pem}}]"),
	}, string(filepath.ListSeparator)))
	client, err := Connect("", "")
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		var path string
		if err := client.Do(t.Context(), http.MethodGet, client.Pods(), nil, &path); err != nil ||
			path != "/prefix/api/v1/namespaces/lab/pods" {
			t.Fatalf("got %q, %v", path, err)
		}
	}
}

func TestABadKubeconfigIsNamedAndNotQuoted(t *testing.T) {
	const context = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
	const cluster = "clusters: [{name: k, cluster: {server: 'https://127.0.0.1:1'}}]\n"
	for text, want := range map[string]string{
		"users: canary": "is not a kubeconfig file", cluster: "--kube-context", context: "gives no server",
		context + cluster + "users: [{name: u, user: {token: canary, as: other}}]": "auth-provider, username or as",
	} {
		file := write(t, t.TempDir(), "config", text)
		t.Setenv("KUBECONFIG", file)
		if _, err := Connect("", ""); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file) ||
			strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// connectAs connects to a server as a kubeconfig's user, whose files are in dir.
func connectAs(t *testing.T, server *httptest.Server, dir, user string) (*Client, error) {
	t.Helper()
	t.Setenv("KUBECONFIG", write(t, dir, "config", "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"+
		"clusters: [{name: k, cluster: {server: '"+server.URL+"', insecure-skip-tls-verify: true}}]\n"+
		"users: [{name: u, user: "+user+"}]"))
	return Connect("", "")
}

// echoLogin serves the Authorization header back, and refuses the token "old" after its first use.
func echoLogin(t *testing.T) *httptest.Server {
	var usesOfOld atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login := r.Header.Get("Authorization")
		if login == "Bearer old" && usesOfOld.Add(1) > 1 {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = fmt.Fprintf(w, "%q", login)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestATokenFileIsReadAgainWhenItsTokenIsRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "token", "old\n")
	client, err := connectAs(t, echoLogin(t), dir, "{tokenFile: token}")
	if err != nil {
		t.Fatal(err)
	}
	var login string
	if err := client.Do(t.Context(), http.MethodGet, "/", nil, &login); err != nil || login != "Bearer old" {
		t.Fatalf("got %q, %v", login, err)
	}
	err = client.Do(t.Context(), http.MethodGet, "/", nil, nil)
	if Code(err) != http.StatusUnauthorized || !strings.Contains(err.Error(), "login has expired or is wrong") {
		t.Errorf("with an expired token: got %v", err)
	}
	write(t, dir, "token", "new\n")
	if err := client.Do(t.Context(), http.MethodGet, "/", nil, &login); err != nil || login != "Bearer new" {
		t.Errorf("got %q, %v", login, err)
	}
}

func TestALoginThatCannotWorkNamesTheCause(t *testing.T) {
	server := echoLogin(t)
	for user, want := range map[string]string{
		"{tokenFile: absent-token}":                                        "absent-token",
		"{client-certificate: absent-certificate, client-key: absent-key}": "absent-certificate",
		"{exec: {command: plugin}}":                                        "apiVersion must be specified",
		"{exec: {apiVersion: client.authentication.k8s.io/v1, command: no-such-plugin, installHint: ask the lab}}": "ask the lab",
	} {
		client, err := connectAs(t, server, t.TempDir(), user)
		if err == nil {
			err = client.Do(t.Context(), http.MethodGet, "/", nil, nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", user, err, want)
		}
	}
}

func TestARequestDoesNotWaitForAPluginThatHangs(t *testing.T) {
	dir := t.TempDir()
	// It ends when the test's folder is removed.
	write(t, dir, "plugin", "#!/bin/sh\nwhile [ -e \"$0\" ]; do sleep 0.05; done")
	client, err := connectAs(t, echoLogin(t), dir, "{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin}}")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := client.Do(ctx, http.MethodGet, "/", nil, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

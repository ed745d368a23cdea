package api

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
printf '{"status": {"token": "%s-%d", "expirationTimestamp": null}}' "$WORD" $(wc -l <"$0.calls")`)
	t.Setenv("KUBECONFIG", strings.Join([]string{
		write(t, first, "config", "\ufeffcurrent-context: c\r\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: lab}}]\r\n"+
			"users: [{name: u, user: {exec: {command: ./plugin, provideClusterInfo: true, env: [{name: WORD, value: given}]}}}]"),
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

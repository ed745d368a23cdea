package main

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise-eval/reprise/internal/fetch/lfs/lfstest"
)

func init() { scriptCommands["githost"] = gitHostCommand }

// githost FILE... serves the work folder's repositories at $GIT_HOST, through git's own http-backend, and turns the
// files into Git LFS pointers. While the file "outage" exists, no LFS content that holds "large" arrives whole.
func gitHostCommand(ts *testscript.TestScript, _ bool, args []string) {
	git, err := exec.LookPath("git")
	ts.Check(err)
	repositories := &cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + ts.MkAbs("."), "GIT_HTTP_EXPORT_ALL=1"},
	}
	outage, log := ts.MkAbs("outage"), ts.MkAbs("downloads.log")
	objects := &lfstest.Server{Fault: func(w http.ResponseWriter, r *http.Request, content string) bool {
		if f, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
			_, _ = f.WriteString(strings.TrimSpace(content) + " " + r.Header.Get("Range") + "\n")
			_ = f.Close()
		}
		if _, err := os.Stat(outage); err != nil || !strings.Contains(content, "large") {
			return false
		}
		_, _ = w.Write([]byte(content[:3]))
		return true
	}}
	for _, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(objects.Add(ts.ReadFile(name))), 0o644))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/info/lfs/") {
			objects.ServeHTTP(w, r)
		} else {
			repositories.ServeHTTP(w, r)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("GIT_HOST", strings.TrimPrefix(server.URL, "http://"))
}

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise-eval/reprise/internal/sandbox/gpu/gputest"
)

func init() {
	scriptCommands["gpus"] = gpusCommand
	scriptCommands["site"] = siteCommand
}

// gpus NAME... stands in for one GPU of each name, with its device file in $WORK/dev.
func gpusCommand(ts *testscript.TestScript, _ bool, names []string) {
	dir := ts.MkAbs("dev")
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(gputest.Install(dir, names...))
	ts.Setenv("PATH", dir+":"+ts.Getenv("PATH"))
	ts.Setenv("REPRISE_DEV_DIR", dir)
	ts.Setenv("CUDA_VISIBLE_DEVICES", "0,1")
}

// site TEXT serves a line of text at $SITE, whatever the path.
func siteCommand(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, args[0]) }))
	ts.Defer(server.Close)
	ts.Setenv("SITE", server.URL)
}

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise-eval/reprise/internal/fetch/hub/hubtest"
)

func init() { scriptCommands["hubs"] = hubsCommand }

// hubs FILE DIR serves FILE's repositories as GitHub and Hugging Face, and DIR's files as arXiv's sources.
// The first request to an API meets a rate limit. While the file "outage" exists, the token is refused.
func hubsCommand(ts *testscript.TestScript, _ bool, args []string) {
	var site hubtest.Site
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &site))
	var limited atomic.Bool
	outage, mux := ts.MkAbs("outage"), http.NewServeMux()
	mux.Handle("/src/", http.StripPrefix("/src/", http.FileServer(http.Dir(ts.MkAbs(args[1])))))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(outage); err == nil {
			r.Header.Set("Authorization", "Bearer expired")
		} else if !limited.Swap(true) {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusForbidden)
			return
		}
		site.ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	for _, name := range []string{"GITHUB_API_URL", "HF_ENDPOINT", "REPRISE_ARXIV_URL"} {
		ts.Setenv(name, server.URL)
	}
	ts.Setenv("GITHUB_TOKEN", hubtest.Token)
	ts.Setenv("HF_TOKEN", hubtest.Token)
}

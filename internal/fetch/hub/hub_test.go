package hub

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/fetch/hub/hubtest"
)

var site = hubtest.Site{
	"lab/full": {
		Files:  []string{"README.md", "src/a/train.py", "data/test.csv"},
		Readme: "[Weights](https://hf.co/lab/net). ![](https://img.shields.io/x) See https://example.org/d.",
	},
	"lab/old": {MovedTo: "lab/full"},
	"lab/soon": {
		Files: []string{"README.md", "LICENSE.txt", "requirements.txt", "setup.py", "teaser.png", "assets/a.jpg", ".github/x.py"},
	},
	"lab/empty":   {},
	"lab/private": {Files: []string{"a.py"}, Private: true},
	"lab/branch":  {Files: []string{"x/a.py"}, Branch: "release/1.0"},
	"lab/huge":    {Files: []string{"a.md", "z/a.py"}, Truncated: true},
	"lab/tagged":  {Files: []string{"a.py"}, Releases: map[string][]string{"v1": {"notes.pdf"}, "v2": {}, "v3": {"net.pt"}}},

	"models/lab/net":     {Files: []string{".gitattributes", "README.md", "config.json", "training_args.bin", "z/y/model.safetensors"}},
	"models/lab/card":    {Files: []string{".gitattributes", "README.md", "config.json"}},
	"models/lab/gated":   {Files: []string{"model.bin"}, Gated: "manual"},
	"models/lab/private": {Files: []string{"model.bin"}, Private: true},
	"datasets/lab/auto":  {Files: []string{"x/0.parquet"}, Branch: "refs/convert/parquet"},
	"datasets/lab/set":   {Files: []string{"train.parquet"}},
}

func checker(t *testing.T, handler http.Handler, token string) *Checker {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	env := map[string]string{"GITHUB_API_URL": server.URL, "HF_ENDPOINT": server.URL, "GH_TOKEN": token, "HF_TOKEN": token}
	c, err := NewChecker(func(name string) string { return env[name] }, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// A token must not change any answer: what only it can see is not released.
func TestCheck(t *testing.T) {
	for _, token := range []string{"", hubtest.Token} {
		c := checker(t, site, token)
		for _, want := range []struct {
			address string
			role    Role
			state   State
			// pinned has @ for the commit of the repository.
			repository, pinned string
		}{
			{"github.com/lab/full.git", Code, Verified, "lab/full", "github.com/lab/full/tree/@"},
			{"https://www.GitHub.com/lab/old/#readme", Code, Verified, "lab/full", "github.com/lab/full/tree/@"},
			{"github.com/lab/full/blob/main/src/a/train.py", Code, Verified, "lab/full", "github.com/lab/full/blob/@/src/a/train.py"},
			{"github.com/lab/full/tree/main/data", Dataset, Verified, "lab/full", "github.com/lab/full/tree/@/data"},
			{"github.com/lab/branch", Code, Verified, "lab/branch", "github.com/lab/branch/tree/@"},
			{"github.com/lab/branch/tree/release/1.0/x", Code, Verified, "lab/branch", "github.com/lab/branch/tree/@/x"},
			{"github.com/lab/huge/tree/main/z", Code, Verified, "lab/huge", "github.com/lab/huge/tree/@/z"},
			{"github.com/lab/tagged", Weights, Verified, "lab/tagged", "github.com/lab/tagged/releases/tag/v3"},
			{
				"github.com/lab/tagged/releases/download/v3/net.pt", Weights, Verified, "lab/tagged",
				"github.com/lab/tagged/releases/download/v3/net.pt",
			},
			{"hf.co/lab/net", Weights, Verified, "models/lab/net", "huggingface.co/lab/net/tree/@"},
			{
				"hf.co/lab/net/resolve/main/z/y/model.safetensors", Weights, Verified, "models/lab/net",
				"huggingface.co/lab/net/resolve/@/z/y/model.safetensors",
			},
			{
				"hf.co/datasets/lab/set/blob/main/train.parquet", Dataset, Verified, "datasets/lab/set",
				"huggingface.co/datasets/lab/set/blob/@/train.parquet",
			},
			{"huggingface.co/datasets/lab/set/viewer", Dataset, Verified, "datasets/lab/set", "huggingface.co/datasets/lab/set/tree/@"},
			{
				"hf.co/datasets/lab/auto/tree/refs%2Fconvert%2Fparquet/x", Dataset, Verified, "datasets/lab/auto",
				"huggingface.co/datasets/lab/auto/tree/@/x",
			},
			{
				"github.com/lab/tagged/releases/latest/download/net.pt", Weights, Verified, "lab/tagged",
				"github.com/lab/tagged/releases/download/v3/net.pt",
			},
			{address: "github.com/lab/tagged/releases/latest/download/other.pt", role: Weights, state: Empty},
			{address: "hf.co/lab/net/raw/main/config.json", role: Weights, state: Empty},
			{address: "hf.co/buckets/lab/files", role: Dataset, state: Unchecked},
			{address: "github.com/orgs/lab/repositories", role: Code, state: Unchecked},
			{address: "github.com/lab/full", role: Weights, state: Empty},
			{address: "github.com/lab/full/tree/main/data", role: Code, state: Empty},
			{address: "github.com/lab/tagged/releases/tag/v1", role: Weights, state: Empty},
			{address: "github.com/lab/soon", role: Code, state: Empty},
			{address: "github.com/lab/soon", role: Dataset, state: Empty},
			{address: "github.com/lab/empty", role: Code, state: Empty},
			{address: "hf.co/lab/card", role: Weights, state: Empty},
			{address: "hf.co/lab/net/tree/main/absent", role: Weights, state: Empty},
			{address: "github.com/lab/absent", role: Code, state: Missing},
			{address: "github.com/lab/private", role: Code, state: Missing},
			{address: "github.com/lab/full/tree/absent", role: Code, state: Missing},
			{address: "github.com/lab/full/tree/main/src/absent", role: Code, state: Missing},
			{address: "hf.co/lab/absent", role: Weights, state: Missing},
			{address: "hf.co/lab/private", role: Weights, state: Missing},
			{address: "hf.co/lab/net/tree/absent", role: Weights, state: Missing},
			{address: "hf.co/lab/gated", role: Weights, state: Gated},
			{address: "github.com/lab/huge", role: Code, state: Unchecked},
			{address: "github.com/lab", role: Code, state: Unchecked},
			{address: "hf.co", role: Weights, state: Unchecked},
			{address: "hf.co/collections/lab/all", role: Weights, state: Unchecked},
			{address: "github.com.example.org/lab/full", role: Code, state: Unchecked},
		} {
			got, err := c.Check(t.Context(), want.address, want.role)
			commit := hubtest.Commit(want.repository)
			if err != nil || got.State != want.state ||
				want.pinned != "" && (got.Commit != commit || got.Pinned != "https://"+strings.Replace(want.pinned, "@", commit, 1)) {
				t.Errorf("%s as %s, with the token %q: %v at %s, %v", want.address, want.role, token, got, got.Pinned, err)
			}
		}
	}
}

func TestMentions(t *testing.T) {
	got, err := checker(t, site, "").Check(t.Context(), "github.com/lab/full", Code)
	if err != nil || !slices.Equal(got.Mentions, []string{"https://hf.co/lab/net", "https://example.org/d"}) {
		t.Error(got.Mentions, err)
	}
}

// A refusal that is not about the link must never pass for a missing repository.
func TestAFaultIsNoVerdict(t *testing.T) {
	limited := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "86400")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in</html>") })
	for want, c := range map[string]*Checker{
		"_TOKEN":            checker(t, site, "a-stale-token"),
		"rate limit":        checker(t, limited, ""),
		"invalid character": checker(t, page, ""),
	} {
		for _, address := range []string{"github.com/lab/full", "hf.co/lab/net"} {
			if _, err := c.Check(t.Context(), address, Weights); !strings.Contains(fmt.Sprint(err), want) ||
				strings.Contains(fmt.Sprint(err), "a-stale-token") {
				t.Errorf("%s: got %v, want %q", address, err, want)
			}
		}
	}
}

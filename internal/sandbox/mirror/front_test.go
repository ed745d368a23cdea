package mirror

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/task/network"
)

func TestMain(m *testing.M) {
	recheckWaits = []time.Duration{time.Millisecond}
	os.Exit(m.Run())
}

// A trial is a front behind a proxy, and a client of that proxy.
type trial struct {
	*Front
	t       *testing.T
	client  *http.Client
	failure atomic.Pointer[error]
}

// toServer is a transport that takes every public host to one server.
type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.Server == nil {
		return nil, errors.New("a public host was asked")
	}
	moved := r.Clone(r.Context())
	moved.Host = r.URL.Host
	moved.URL.Scheme = "http"
	moved.URL.Host = s.Listener.Addr().String()
	resp, err := http.DefaultTransport.RoundTrip(moved)
	if err == nil {
		resp.Request = r
	}
	return resp, err
}

func newTrial(t *testing.T, public *httptest.Server) *trial {
	settings, err := Load()
	must(t, err)
	tr := &trial{t: t}
	ctx, cancel := context.WithCancel(context.Background())
	tr.Front = NewFront(ctx, Config{
		Settings: settings, Policy: network.Policy{Mode: network.Public}, Public: toServer{public},
		Note: func(text string) { t.Log(text) }, Fail: func(err error) { tr.failure.Store(&err) },
	})
	proxy := httptest.NewServer(tr.Front)
	t.Cleanup(func() {
		cancel()
		proxy.Close()
		tr.Close()
	})
	address, _ := url.Parse(proxy.URL)
	tr.client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address)}}
	return tr
}

// get returns a response's status and body, or "broken".
func (tr *trial) get(address string, header ...string) string {
	req, _ := http.NewRequest(http.MethodGet, "http://"+address, nil)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := tr.client.Do(req)
	if err != nil {
		return "broken"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return "broken"
	}
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func (tr *trial) want(address, want string, header ...string) {
	tr.t.Helper()
	if got := tr.get(address, header...); !strings.HasPrefix(got, want) {
		tr.t.Errorf("%s %v: got %q, want %q", address, header, got, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func sha(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

const modelFile = "huggingface.co/lab/model/resolve/main/weights"

// hub serves one large file as Hugging Face does, by a redirect to its storage, which send answers.
func hub(t *testing.T, token, content string, send http.HandlerFunc) *httptest.Server {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host == "storage.test":
			if r.Header.Get("Authorization") != "" {
				t.Error("the token followed the redirect")
			}
			send(w, r)
		case r.Header.Get("Authorization") != token:
			w.Header().Set("X-Error-Code", "GatedRepo")
			w.WriteHeader(http.StatusUnauthorized)
		default:
			w.Header().Set("X-Linked-Etag", `"`+sha(content)+`"`)
			w.Header().Set("X-Linked-Size", fmt.Sprint(len(content)))
			http.Redirect(w, r, "https://storage.test/blob?signature=1", http.StatusFound)
		}
	})
}

func TestConcurrentTrialsShareOneDownloadAndReadItAsItArrives(t *testing.T) {
	configure(t, nil)
	var downloads atomic.Int32
	var begun sync.WaitGroup
	const trials = 8
	begun.Add(trials)
	public := hub(t, "", "first half, second half", func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = io.WriteString(w, "first half, ")
		w.(http.Flusher).Flush()
		begun.Wait()
		_, _ = io.WriteString(w, "second half")
	})
	var all sync.WaitGroup
	for range trials {
		tr := newTrial(t, public)
		all.Go(func() {
			resp, err := tr.client.Get("http://" + modelFile)
			begun.Done()
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "first half, second half" {
				t.Errorf("got %q, %v", body, err)
			}
		})
	}
	all.Wait()
	newTrial(t, public).want(modelFile, "206 second", "Range", "bytes=12-")
	items, err := cache.List()
	if err != nil || downloads.Load() != 1 || len(items) != 1 || items[0].Kind != "huggingface" || items[0].About != modelFile {
		t.Fatalf("%d downloads, and the cache holds %+v: %v", downloads.Load(), items, err)
	}
	if removed, err := cache.Remove(items[0]); !removed {
		t.Fatalf("it was not pruned: %v", err)
	}
	newTrial(t, public).want(modelFile, "200 first half, second half")
	if downloads.Load() != 2 {
		t.Errorf("%d downloads after pruning", downloads.Load())
	}
}

func TestAGatedFileNeedsATokenEvenWhenItIsCached(t *testing.T) {
	configure(t, nil, "HF_TOKEN=good")
	var downloads atomic.Int32
	public := hub(t, "Bearer good", "gated", func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = io.WriteString(w, "gated")
	})
	newTrial(t, public).want(modelFile, "200 gated", "Authorization", "Bearer good")
	other := newTrial(t, public)
	other.want(modelFile, "401")
	other.want(modelFile, "401", "Authorization", "Bearer bad", "Range", "bytes=0-")
	other.want(modelFile, "200 gated", "Authorization", "Bearer good")
	if downloads.Load() != 1 {
		t.Errorf("%d downloads", downloads.Load())
	}
}

func TestAWrongDownloadIsNeitherKeptNorCompleted(t *testing.T) {
	configure(t, nil)
	begun := make(chan struct{})
	var mended atomic.Bool
	public := hub(t, "", "right bytes", func(w http.ResponseWriter, _ *http.Request) {
		if mended.Load() {
			_, _ = io.WriteString(w, "right bytes")
			return
		}
		_, _ = io.WriteString(w, "wrong ")
		w.(http.Flusher).Flush()
		<-begun
		_, _ = io.WriteString(w, "bytes")
	})
	resp, err := newTrial(t, public).client.Get("http://" + modelFile)
	close(begun)
	must(t, err)
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err == nil {
		t.Errorf("the response was completed: %q", body)
	}
	mended.Store(true)
	newTrial(t, public).want(modelFile, "200 right bytes")
}

func TestADownloadThatOneTrialLeavesIsContinued(t *testing.T) {
	configure(t, nil)
	var ranges atomic.Int32
	public := hub(t, "", "first half, second half", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "bytes=12-22" {
			ranges.Add(1)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("first half, second half"))
			return
		}
		_, _ = io.WriteString(w, "first half, ")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	resp, err := newTrial(t, public).client.Get("http://" + modelFile)
	must(t, err)
	must(t, resp.Body.Close())
	newTrial(t, public).want(modelFile, "200 first half, second half")
	if ranges.Load() != 1 {
		t.Errorf("%d requests for the rest", ranges.Load())
	}
}

func TestSmallHubFilesAreCheckedByGitsHash(t *testing.T) {
	for _, content := range []string{"{}", ""} {
		configure(t, nil)
		var downloads atomic.Int32
		public := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.URL.Path, "/api/resolve-cache") {
				w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))))
				http.Redirect(w, r, "/api/resolve-cache/file", http.StatusTemporaryRedirect)
				return
			}
			if r.Method == http.MethodGet {
				downloads.Add(1)
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		})
		newTrial(t, public).want(modelFile, "200 "+content)
		newTrial(t, public).want(modelFile, "200 "+content)
		if downloads.Load() != 1 {
			t.Errorf("%q: %d downloads", content, downloads.Load())
		}
	}
}

func TestAMirrorsLoginIsLentOnlyForReadingIt(t *testing.T) {
	var authorized []string
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "secret" {
			authorized = append(authorized, r.Method+" "+strings.TrimSuffix(r.URL.String(), "?key=secret"))
		}
		switch r.URL.Path {
		case "/secret/simple/tiny/":
			fmt.Fprintf(w, `<title>%s</title><a href="../../files/tiny-1.tar.gz?key=secret#sha256=%s">x</a>`, r.URL, sha("tiny"))
		case "/secret/files/tiny-1.tar.gz":
			_, _ = io.WriteString(w, "tiny")
		case "/secret/conda/":
			fmt.Fprintf(w, "<html>Index of %s", r.URL)
		default:
			http.Error(w, r.URL.Path, http.StatusNotFound)
		}
	})
	base := strings.Replace(server.URL, "//", "//me:secret@", 1) + "/secret"
	configure(t, nil, "PIP_INDEX_URL="+base+"/simple", "CONDA_CHANNEL_ALIAS="+base+"/conda", "HF_ENDPOINT="+base+"/hub")
	tr := newTrial(t, nil)
	seen := fmt.Sprint(tr.Env(nil))
	for _, address := range []string{
		"pypi.org/simple/tiny/", "conda.anaconda.org/?trace", "conda.anaconda.org/a/%2e%2e/%2e%2e/admin", "huggingface.co/api/whoami-v2",
		"huggingface.co/api/models/lab/model/xet-write-token/main", "huggingface.co/api/models/lab/model",
	} {
		seen += tr.get(address)
	}
	if strings.Contains(seen, "secret") || !strings.Contains(seen, `href="http://pypi.org/simple/tiny/tiny-1.tar.gz#sha256=`) {
		t.Errorf("the sandbox saw %s", seen)
	}
	resp, err := tr.client.Post("http://conda.anaconda.org/lab/upload", "", nil)
	must(t, err)
	must(t, resp.Body.Close())
	// An address from a lock file that was made with PyPI leads to the mirror too.
	tr.want("files.pythonhosted.org/packages/ab/cd/tiny-1.tar.gz", "200 tiny")
	want := "[GET /secret/simple/tiny/ GET /secret/conda/ GET /secret/hub/api/models/lab/model GET /secret/files/tiny-1.tar.gz]"
	if got := fmt.Sprint(authorized); got != want {
		t.Errorf("the login went with %s", got)
	}
}

func TestAListsNextPageIsAtThePublicAddress(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s&cursor=2>; rel="next"`, r.Host, r.URL))
	})
	configure(t, nil, "HF_ENDPOINT="+server.URL+"/hub?key=secret")
	resp, err := newTrial(t, nil).client.Get("http://huggingface.co/api/models?limit=1")
	must(t, err)
	must(t, resp.Body.Close())
	if got := resp.Header.Get("Link"); got != `<http://huggingface.co/api/models?cursor=2&limit=1>; rel="next"` {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAMirrorThatFailsOurOwnRequestsFailsTheTrial(t *testing.T) {
	var status atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "provoked") {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		w.WriteHeader(int(status.Load()))
	})
	configure(t, nil, "PIP_INDEX_URL="+server.URL)
	for answer, fails := range map[int32]bool{200: false, 429: false, 401: true, 404: true, 503: true} {
		status.Store(answer)
		tr := newTrial(t, nil)
		tr.want("pypi.org/simple/provoked/", "500")
		if failure := tr.failure.Load(); (failure != nil) != fails || fails && !errors.Is(*failure, ErrUnusable) {
			t.Errorf("%d: got %v", answer, failure)
		}
	}
}

func TestThePolicyDecidesWhatIsServed(t *testing.T) {
	configure(t, nil, "PIP_INDEX_URL=https://mirror.test", "PIP_EXTRA_INDEX_URL=https://extra.test")
	tr := newTrial(t, nil)
	for allowed, want := range map[string]string{
		"pypi.org": "pypi.org/simple", "mirror.test": "pypi.org/simple files.pythonhosted.org/a", "extra.test": "pypi.org/extra/1",
		"huggingface.co": "huggingface.co/a", "other.test": "",
	} {
		tr.Policy = network.Policy{Mode: network.Allowlist, Hosts: []string{allowed}}
		var served []string
		for _, place := range []string{
			"pypi.org/simple", "pypi.org/extra/1", "files.pythonhosted.org/a", "huggingface.co/a", "other.test",
		} {
			if tr.Serves(placeURL(place)) {
				served = append(served, place)
			}
		}
		if got := strings.Join(served, " "); got != want || (want == "") != (tr.Env(nil) == nil) {
			t.Errorf("%s: %q are served, with %v", allowed, got, tr.Env(nil))
		}
	}
	tr.Policy = network.Policy{Mode: network.Public}
	env := strings.Join(tr.Env([]string{"HF_ENDPOINT=own", "PIP_TRUSTED_HOST=own"}), "\n")
	if strings.Contains(env, "HF_ENDPOINT") || !strings.Contains(env, "PIP_TRUSTED_HOST=own pypi.org") {
		t.Errorf("beside the sandbox's own variables: got %s", env)
	}
}

func TestAReplacedPackageIsNotServedFromTheCache(t *testing.T) {
	var content atomic.Value
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		text := content.Load().(string)
		w.Header().Set("Etag", `"`+text+`"`)
		if strings.HasSuffix(r.URL.Path, "repodata.json") {
			text = `{"info": {}, "packages.conda": {"a-1-0.conda": {"sha256": "` + sha(text) + `"}}}`
		}
		_, _ = io.WriteString(w, text)
	})
	configure(t, nil, "CONDA_CHANNEL_ALIAS="+server.URL)
	for _, text := range []string{"old", "new"} {
		content.Store(text)
		tr := newTrial(t, nil)
		// The first answer may be cut off, once it shows the remembered index to be out of date.
		if got := tr.get("conda.anaconda.org/lab/noarch/a-1-0.conda"); got != "200 "+text && got != "broken" {
			t.Errorf("got %q, want %q", got, text)
		}
		tr.want("conda.anaconda.org/lab/noarch/a-1-0.conda", "200 "+text)
	}
	if items, _ := cache.List(); len(items) != 2 || items[0].About == "unfinished" {
		t.Errorf("the cache holds %+v", items)
	}
}

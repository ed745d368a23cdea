package mirror

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

var (
	// hubFile matches the path of a file, and captures its repository.
	hubFile = plaintext.Pattern(`^/((?:(?:datasets|spaces)/)?(?:[^/]+/)?[^/]+)/resolve/[^/]+/.`)
	// hubListing matches the paths that describe repositories.
	hubListing = plaintext.Pattern(`^/api/(?:models|datasets|spaces)(?:/[^/]+){0,2}(?:/refs|/(?:revision|tree|paths-info)/.+)?$`)
	// hubToken matches those that hand out a token.
	hubToken = plaintext.Pattern(`/(?:jwt|xet-\w+-token)(?:/|$)`)
)

// serveHub answers a request to Hugging Face. For a file it first asks the upstream, with the request's own token, for the file's hash.
// So the upstream decides each time who may read a gated file, whether or not the cache has it.
func (f *Front) serveHub(w http.ResponseWriter, r *http.Request, u upstream) {
	path := r.URL.EscapedPath()
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	file := hubFile().FindStringSubmatch(path)
	isFile := reading && file != nil && !strings.HasPrefix(path, "/api/")
	isListing := hubListing().MatchString(path) && !hubToken().MatchString(r.URL.Path) &&
		(reading || r.Method == http.MethodPost && strings.Contains(path, "/paths-info/"))
	if !isFile && !isListing {
		u.header.Del("Authorization") // The user's login is lent for reading repositories, and nothing else.
	}
	u = u.with(r, "Authorization", "User-Agent")
	if !isFile {
		f.pass(w, r, u)
		return
	}
	about, ok := f.describeHubFile(w, r, u)
	if !ok {
		return
	}
	for name, value := range map[string]string{"Etag": about.etag, "X-Repo-Commit": about.commit} {
		if value != "" {
			w.Header().Set(name, value)
		}
	}
	sum := checksum(strings.Trim(strings.TrimPrefix(about.etag, "W/"), `"`))
	switch {
	case r.Method == http.MethodHead:
		if about.size >= 0 {
			w.Header().Set("Content-Length", strconv.FormatInt(about.size, 10))
		}
		w.Header().Set("Accept-Ranges", "bytes")
	case !sum.valid() || about.size < 0:
		f.pass(w, r, u)
	default:
		f.serveItem(w, r, u, item{
			kind: "huggingface", key: []string{u.address.Host, file[1], string(sum)}, size: about.size,
			checksum: func() checksum { return sum },
		})
	}
}

// hubFileInfo is what Hugging Face says of a file.
type hubFileInfo struct {
	etag, commit string
	// size is -1 if unknown.
	size int64
}

// describeHubFile asks for a file's headers. If that fails, it answers the sandbox and returns false.
// A large file is described by the redirect to its storage, and a small one by its own response.
func (f *Front) describeHubFile(w http.ResponseWriter, r *http.Request, u upstream) (about hubFileInfo, ok bool) {
	var linkedSize string
	read := func(resp *http.Response) (needsMore bool) {
		about.commit = cmp.Or(about.commit, resp.Header.Get("X-Repo-Commit"))
		about.etag = cmp.Or(about.etag, resp.Header.Get("X-Linked-Etag"))
		linkedSize = cmp.Or(linkedSize, resp.Header.Get("X-Linked-Size"))
		return about.etag == "" || linkedSize == ""
	}
	u.header = u.header.Clone()
	u.header.Set("Accept-Encoding", "identity")
	resp, err := u.open(r.Context(), http.MethodHead, read)
	if f.failure(w, u, resp, err) {
		return about, false
	}
	defer resp.Body.Close()
	read(resp)
	about.etag = cmp.Or(about.etag, resp.Header.Get("Etag"))
	if about.size, err = strconv.ParseInt(linkedSize, 10, 64); err != nil {
		about.size = resp.ContentLength
	}
	return about, true
}

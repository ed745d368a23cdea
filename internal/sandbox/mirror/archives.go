package mirror

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// serveConda answers a request to a conda channel. A package's hash is in the repodata of its folder.
func (f *Front) serveConda(w http.ResponseWriter, r *http.Request, u upstream) {
	if !strings.HasSuffix(r.URL.Path, ".conda") && !strings.HasSuffix(r.URL.Path, ".tar.bz2") {
		f.pass(w, r, u)
		return
	}
	folder := r.URL.Host + path.Dir(r.URL.Path)
	repodata := index{parse: parseRepodata, forms: []*url.URL{placeURL(folder + "/repodata.json.zst"), placeURL(folder + "/repodata.json")}}
	f.servePackage(w, r, u, f.listedItem(r, "conda", path.Base(r.URL.Path), []index{repodata}))
}

var (
	// aptIndex matches a list of packages.
	aptIndex = plaintext.Pattern(`/dists/.+/binary-[\w-]+/(?:Packages(?:\.xz|\.gz)?|by-hash/\w+/\w+)$`)
	// aptByHash matches a list of any kind that is named by its hash, and captures that.
	aptByHash = plaintext.Pattern(`/dists/.+/by-hash/SHA256/([0-9a-f]{64})$`)
)

// maxAptIndexes bounds the lists in which a package's hash is looked for.
const maxAptIndexes = 64

// serveApt answers a request to Debian's or Ubuntu's archive. A package's hash is in one of the lists that apt has asked for.
func (f *Front) serveApt(w http.ResponseWriter, r *http.Request, u upstream) {
	if aptIndex().MatchString(r.URL.Path) {
		f.rememberAptIndex(r.URL)
	}
	archive, inPool, isPackage := strings.Cut(r.URL.Path, "/pool/")
	switch byHash := aptByHash().FindStringSubmatch(r.URL.Path); {
	case byHash != nil:
		f.servePackage(w, r, u, item{kind: "apt", checksum: func() checksum { return checksum(byHash[1]) }})
	case isPackage && strings.HasSuffix(inPool, ".deb"):
		f.servePackage(w, r, u, f.listedItem(r, "apt", "pool/"+inPool, f.aptIndexesOf(r.URL.Host+archive)))
	default:
		f.pass(w, r, u)
	}
}

func (f *Front) rememberAptIndex(public *url.URL) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := slices.ContainsFunc(f.aptIndexes, func(u *url.URL) bool { return *u == *public })
	if !known && len(f.aptIndexes) < maxAptIndexes {
		f.aptIndexes = append(f.aptIndexes, public)
	}
}

// aptIndexesOf returns the lists that apt has asked one archive for.
func (f *Front) aptIndexesOf(archive string) (indexes []index) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, public := range f.aptIndexes {
		if strings.HasPrefix(public.Host+public.Path, archive+"/dists/") {
			indexes = append(indexes, index{parse: parsePackages, forms: []*url.URL{public}})
		}
	}
	return indexes
}

// servePackage answers a request for a file whose address does not hold its hash. The upstream is first asked for the file's headers,
// which shows that it still has the file, that the login may read it, and that it is the one in the cache.
func (f *Front) servePackage(w http.ResponseWriter, r *http.Request, u upstream, it item) {
	if r.Method != http.MethodGet {
		f.pass(w, r, u)
		return
	}
	u = u.with(r, "User-Agent")
	resp, err := u.open(r.Context(), http.MethodHead, nil)
	if err != nil {
		f.failure(w, u, nil, err)
		return
	}
	_ = resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		f.pass(w, r, u)
		return
	}
	it.size = resp.ContentLength
	version := resp.Header.Get("Last-Modified")
	if version == "" { // The servers behind one name agree on a file's time more often than on its tag.
		version = resp.Header.Get("Etag")
	}
	it.key = []string{u.address.Host, u.address.Path, version, strconv.FormatInt(it.size, 10)}
	f.serveItem(w, r, u, it)
}

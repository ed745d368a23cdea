package mirror

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/html"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

const (
	// maxPageBytes bounds an index's page for one project.
	maxPageBytes = 128 << 20
	// maxLinks bounds the files that a front remembers from such pages.
	maxLinks = 200_000
)

// A link is a file that an index lists.
type link struct {
	address *url.URL
	sum     checksum
}

var (
	// indexPath matches an index, a project in it, and maybe one of the project's files.
	indexPath = plaintext.Pattern(`^(/simple|/extra/\d+)/([\w.-]+)(?:/([^/]*))?$`)
	// projectOfFile captures the project in the name of a wheel or a source archive.
	projectOfFile = plaintext.Pattern(`^([\w.-]+?)-\d[^-]*(?:-.*\.whl|\.tar\.gz|\.zip)(?:\.metadata)?$`)
	separators    = plaintext.Pattern(`[-_.]+`)
)

// servePython answers a request to PyPI's simple API, or for a file. Files are found by their names in their project's page,
// so an address from any lock file works with any mirror.
func (f *Front) servePython(w http.ResponseWriter, r *http.Request, u upstream) {
	name := path.Base(r.URL.Path)
	inIndex := indexPath().FindStringSubmatch(r.URL.Path)
	ofFile := projectOfFile().FindStringSubmatch(name)
	switch {
	case r.URL.Host == pypiFilesHost && ofFile != nil && f.Serves(placeURL(pypiIndex)):
		project := strings.ToLower(separators().ReplaceAllString(ofFile[1], "-"))
		f.servePythonFile(w, r, pypiIndex, project, name)
	case r.URL.Host == pypiFilesHost || inIndex == nil || !f.Serves(placeURL(pypiHost+inIndex[1])):
		f.pass(w, r, u)
	case inIndex[3] != "":
		f.servePythonFile(w, r, pypiHost+inIndex[1], inIndex[2], name)
	default:
		if page, contentType, ok := f.readPage(w, r, pypiHost+inIndex[1], inIndex[2]); ok {
			w.Header().Set("Content-Type", contentType)
			_, _ = w.Write(page)
		}
	}
}

func (f *Front) servePythonFile(w http.ResponseWriter, r *http.Request, index, project, name string) {
	file, listed := f.link(index, name)
	if !listed {
		if _, _, ok := f.readPage(w, r, index, project); !ok {
			return
		}
		file, listed = f.link(index, name)
	}
	u := f.upstreamOf(placeURL(index))
	switch {
	case !listed && u.mirror == nil:
		f.pass(w, r, f.upstreamOf(r.URL))
		return
	case !listed:
		http.Error(w, "reprise: the mirror does not list that file", http.StatusNotFound)
		return
	case file.address.Host != u.address.Host || file.address.Scheme != u.address.Scheme:
		u.header.Del("Authorization")
	}
	u.address = file.address
	if r.Method != http.MethodGet || !file.sum.valid() {
		f.pass(w, r, u)
		return
	}
	f.serveItem(w, r, u.with(r, "User-Agent"), item{
		kind: "pip", key: []string{file.address.Host, name, string(file.sum)}, size: -1, checksum: func() checksum { return file.sum },
	})
}

func (f *Front) link(index, name string) (link, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, listed := f.links[[2]string{index, name}]
	return file, listed
}

// readPage fetches a project's page, remembers its files, and returns it with links that lead to the front.
// If that fails, it answers the sandbox and returns false.
func (f *Front) readPage(w http.ResponseWriter, r *http.Request, index, project string) (page []byte, contentType string, ok bool) {
	u := f.upstreamOf(placeURL(index+"/"+project+"/")).with(r, "User-Agent")
	u.header.Set("Accept-Encoding", "gzip")
	u.header.Set("Accept", "text/html")
	if accept := r.Header.Get("Accept"); strings.Contains(accept, "pypi.simple") {
		u.header.Set("Accept", accept)
	}
	resp, err := u.open(r.Context(), http.MethodGet, nil)
	if f.failure(w, u, resp, err) {
		return nil, "", false
	}
	defer resp.Body.Close()
	p := &pageWriter{base: resp.Request.URL, folder: r.URL.Scheme + "://" + index + "/" + project + "/", links: map[string]link{}}
	if u.mirror == nil {
		p.filesScheme = r.URL.Scheme
	}
	contentType = resp.Header.Get("Content-Type")
	page, err = readBody(resp)
	switch {
	case err != nil:
	case strings.Contains(contentType, "json"):
		page, err = p.rewriteJSON(page)
	default:
		page = p.rewriteHTML(page)
	}
	if f.failure(w, u, resp, err) {
		return nil, "", false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.links) > maxLinks {
		clear(f.links)
	}
	for name, file := range p.links {
		f.links[[2]string{index, name}] = file
	}
	return page, contentType, true
}

func readBody(resp *http.Response) (page []byte, err error) {
	body := io.Reader(resp.Body)
	if resp.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	page, err = io.ReadAll(io.LimitReader(body, maxPageBytes+1))
	if len(page) > maxPageBytes {
		return nil, fmt.Errorf("the page is over %d MiB", maxPageBytes>>20)
	}
	return page, err
}

// A pageWriter rewrites the links of one page, and collects where they led.
type pageWriter struct {
	base *url.URL
	// folder is the address of the page as the sandbox knows it.
	folder string
	// filesScheme is set for PyPI's own page, whose links to its host of files are kept.
	filesScheme string
	links       map[string]link
}

// add remembers a file and its metadata, and returns the address that the sandbox is shown, or "" if the link is not to a file.
func (p *pageWriter) add(href string, sum, metadataSum checksum) string {
	address, err := p.base.Parse(href)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || strings.HasSuffix(address.Path, "/") {
		return ""
	}
	name := path.Base(address.Path)
	shown, _ := url.Parse(p.folder + url.PathEscape(name))
	if p.filesScheme != "" && address.Host == pypiFilesHost {
		shown = &url.URL{Scheme: p.filesScheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	}
	shown.Fragment = address.Fragment
	if inFragment, found := strings.CutPrefix(address.Fragment, "sha256="); found {
		sum = checksum(inFragment)
	}
	address.Fragment = ""
	metadata := *address
	metadata.Path += ".metadata"
	metadata.RawPath = address.EscapedPath() + ".metadata"
	p.links[name] = link{address, sum}
	p.links[name+".metadata"] = link{&metadata, metadataSum}
	return shown.String()
}

// rewriteJSON rewrites a page of PEP 691.
func (p *pageWriter) rewriteJSON(text []byte) ([]byte, error) {
	var page struct {
		Meta     json.RawMessage              `json:"meta,omitempty"`
		Name     json.RawMessage              `json:"name,omitempty"`
		Versions json.RawMessage              `json:"versions,omitempty"`
		Files    []map[string]json.RawMessage `json:"files"`
	}
	if err := json.Unmarshal(text, &page); err != nil {
		return nil, errors.New("the index's page is not valid JSON")
	}
	for _, file := range page.Files {
		var href string
		var hashes, metadata struct{ SHA256 checksum }
		if err := json.Unmarshal(file["url"], &href); err != nil {
			return nil, errors.New("the index lists a file without an address")
		}
		// Either may be absent, and the second may be true or false.
		_ = json.Unmarshal(file["hashes"], &hashes)
		_ = json.Unmarshal(file["core-metadata"], &metadata)
		file["url"], _ = json.Marshal(p.add(href, hashes.SHA256, metadata.SHA256))
		delete(file, "provenance") // an address on the mirror
	}
	return json.Marshal(page)
}

// rewriteHTML writes a page of PEP 503 afresh, with its links to files and nothing else.
func (p *pageWriter) rewriteHTML(text []byte) []byte {
	page := bytes.NewBufferString("<!DOCTYPE html>\n<html><body>\n")
	tokens := html.NewTokenizer(bytes.NewReader(text))
	for tokens.Next() != html.ErrorToken {
		tag := tokens.Token()
		if tag.Type != html.StartTagToken || tag.Data != "a" {
			continue
		}
		var href, metadataSum string
		var kept []html.Attribute
		for _, attribute := range tag.Attr {
			switch attribute.Key {
			case "href":
				href = attribute.Val
			case "data-core-metadata", "data-dist-info-metadata":
				metadataSum = strings.TrimPrefix(attribute.Val, "sha256=")
				kept = append(kept, attribute)
			case "data-requires-python", "data-yanked", "data-size", "data-upload-time":
				kept = append(kept, attribute)
			}
		}
		if shown := p.add(href, "", checksum(metadataSum)); shown != "" {
			address, _, _ := strings.Cut(shown, "#")
			tag.Attr = append(kept, html.Attribute{Key: "href", Val: shown})
			fmt.Fprintf(page, "%s%s</a><br>\n", tag, html.EscapeString(path.Base(address)))
		}
	}
	page.WriteString("</body></html>\n")
	return page.Bytes()
}

package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/reprise-eval/reprise/internal/fetch"
)

// connectTimeout bounds connecting to a mirror.
const connectTimeout = 10 * time.Second

// transportTo returns the way to a mirror. The user has named it, so it may be on a private network.
func (s *Settings) transportTo(m *Mirror) *http.Transport {
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	config := s.TLS()
	config.InsecureSkipVerify = m.unverified
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			if m.proxy != nil {
				return m.proxy, nil
			}
			return proxy(r.URL)
		},
		DialContext:     (&net.Dialer{Timeout: connectTimeout, Control: refuseLinkLocal}).DialContext,
		TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout,
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
}

// refuseLinkLocal keeps a mirror's redirects and links from leading to a cloud's metadata service.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || to.Addr().Unmap().IsLinkLocalUnicast() {
		return errors.New("the address is link-local")
	}
	return nil
}

// authorize adds the user's login, if there is one.
func (m *Mirror) authorize(h http.Header) {
	if m.login != nil {
		password, _ := m.login.Password()
		(&http.Request{Header: h}).SetBasicAuth(m.login.Username(), password)
	}
}

// An upstream is where the answer to a sandbox's request comes from.
type upstream struct {
	address *url.URL
	// header holds the login, if any.
	header http.Header
	// mirror is nil for the public host itself.
	mirror *Mirror
	client *fetch.Client
}

// upstreamOf returns where a public URL is fetched from, with the user's login if that is a mirror.
func (f *Front) upstreamOf(public *url.URL) upstream {
	m, below := f.Settings.mirrorOf(public)
	u := upstream{header: http.Header{}, mirror: m, client: fetch.NewClient(nil)}
	// The program that waits has a timeout, and retries of its own.
	u.client.Tries = 2
	u.client.LongestWait = 0
	if m == nil {
		u.address = new(*public)
		u.address.Scheme = PublicScheme(public)
		u.client.Transport = f.Public
		return u
	}
	u.address = m.at(below, "")
	// Only Hugging Face's API needs a query. To other mirrors one may be an order, such as to show their settings.
	if public.Host == hubHost {
		u.address = m.at(below, public.RawQuery)
	}
	u.client.Transport = f.transportTo(m)
	m.authorize(u.header)
	return u
}

// PublicScheme returns the scheme in which the public host is asked for a URL. apt's archives are signed, and not all have HTTPS.
func PublicScheme(public *url.URL) string {
	if slices.Contains(aptHosts, public.Host) {
		return public.Scheme
	}
	return "https"
}

// transportTo returns the front's connections to a mirror, and notes its first use.
func (f *Front) transportTo(m *Mirror) *http.Transport {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.transports[m] == nil {
		f.transports[m] = f.Settings.transportTo(m)
		f.Note(fmt.Sprint("requests go to ", m))
	}
	return f.transports[m]
}

// with returns the upstream with those of a request's headers added.
func (u upstream) with(r *http.Request, names ...string) upstream {
	u.header = u.header.Clone()
	copyHeaders(u.header, r.Header, names)
	return u
}

func copyHeaders(to, from http.Header, names []string) {
	for _, name := range names {
		if values := from[name]; values != nil {
			to[name] = values
		}
	}
}

// open sends a request without a body. See fetch.Client.Open for follow.
func (u upstream) open(ctx context.Context, method string, follow func(*http.Response) bool) (*http.Response, error) {
	return u.client.Open(u.request(ctx, method), follow)
}

func (u upstream) request(ctx context.Context, method string) *http.Request {
	return (&http.Request{Method: method, URL: u.address, Header: u.header.Clone()}).WithContext(ctx)
}

// The headers that are passed on in each direction. Others could hold a mirror's cookie, or a signed address.
var (
	requestHeaders = []string{
		"Accept", "Accept-Encoding", "Cache-Control", "Content-Encoding", "Content-Type", "Git-Protocol",
		"If-Modified-Since", "If-None-Match", "If-Range", "Range", "User-Agent",
	}
	responseHeaders = []string{
		"Accept-Ranges", "Cache-Control", "Content-Encoding", "Content-Length", "Content-Range", "Content-Type", "Etag", "Last-Modified",
	}
	// outcomeHeaders also go with an error.
	outcomeHeaders = []string{"Ratelimit", "Retry-After", "X-Error-Code", "X-Error-Message", "X-Repo-Commit"}
)

// pass sends a request on and its answer back, without the cache.
func (f *Front) pass(w http.ResponseWriter, r *http.Request, u upstream) {
	req := u.with(r, requestHeaders...).request(r.Context(), r.Method)
	if r.ContentLength != 0 {
		req.Body = r.Body
		req.ContentLength = r.ContentLength
	}
	resp, err := u.client.Open(req, nil)
	if f.failure(w, u, resp, err) {
		return
	}
	defer resp.Body.Close()
	// A mirror's listing of a folder may show its own address, with any token in that.
	if u.mirror != nil && u.mirror.Place != hubHost && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		http.Error(w, "reprise: a mirror's own pages are not shown", http.StatusNotFound)
		return
	}
	copyHeaders(w.Header(), resp.Header, slices.Concat(responseHeaders, outcomeHeaders))
	if next := u.nextPage(r.URL, resp); next != "" {
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next"`, next))
	}
	if u.mirror == nil {
		copyHeaders(w.Header(), resp.Header, []string{"Location", "Www-Authenticate"})
	}
	w.WriteHeader(resp.StatusCode)
	if _, err := io.Copy(w, resp.Body); err != nil {
		panic(http.ErrAbortHandler) // so that the program does not take a part for the whole
	}
}

// nextPage returns the public address of a list's next page, if there is one.
func (u upstream) nextPage(public *url.URL, resp *http.Response) string {
	next, err := url.Parse(fetch.Reply{Header: resp.Header}.Next())
	if err != nil || next.RawQuery == "" {
		return ""
	}
	query := next.Query()
	if u.mirror != nil {
		for name := range u.mirror.address.Query() {
			query.Del(name)
		}
	}
	page := *public
	page.RawQuery = query.Encode()
	return page.String()
}

// errorPageBytes is how much is passed on of a public host's explanation of an error.
const errorPageBytes = 64 << 10

// failure answers the sandbox if a request to an upstream has failed, and reports whether it has. It then closes the response.
func (f *Front) failure(w http.ResponseWriter, u upstream, resp *http.Response, err error) bool {
	if err != nil {
		f.doubt(u) // also if the program gave up, since it may have waited for a mirror that hangs
		http.Error(w, "reprise: cannot connect: "+err.Error(), http.StatusBadGateway)
		return true
	}
	if resp.StatusCode < http.StatusBadRequest {
		return false
	}
	defer resp.Body.Close()
	copyHeaders(w.Header(), resp.Header, outcomeHeaders)
	if u.mirror == nil {
		copyHeaders(w.Header(), resp.Header, []string{"Content-Encoding", "Content-Range", "Content-Type", "Www-Authenticate"})
		w.WriteHeader(resp.StatusCode)
		_, _ = io.Copy(w, io.LimitReader(resp.Body, errorPageBytes))
		return true
	}
	if resp.StatusCode >= http.StatusInternalServerError || refusesLogin(resp.StatusCode) {
		f.doubt(u)
	}
	http.Error(w, "reprise: the mirror answered "+resp.Status, resp.StatusCode)
	return true
}

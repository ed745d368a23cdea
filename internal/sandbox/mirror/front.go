package mirror

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/task/network"
)

// Config says how a Front reaches the outside, and whom it tells.
type Config struct {
	Settings *Settings
	Policy   network.Policy
	// Public carries the requests to hosts other than the user's mirrors. It must hold each to the policy.
	Public http.RoundTripper
	// Note is told of what the trace should show.
	Note func(text string)
	// Fail is called, once, when a mirror that the sandbox needed has turned out to be unusable.
	Fail func(error)
}

// A Front answers one sandbox's requests to the public hosts of packages and models.
type Front struct {
	Config
	ctx context.Context

	mu         sync.Mutex
	transports map[*Mirror]*http.Transport
	// links holds the files that the indexes have listed, by the index's place and the file's name.
	links map[[2]string]link
	// aptIndexes are the lists of packages that apt has asked for.
	aptIndexes []*url.URL

	// reading counts the indexes that are being read.
	reading sync.WaitGroup

	// probing is held while a mirror's health is in doubt.
	probing sync.RWMutex
	probed  map[*Mirror]time.Time
	failed  bool
}

// NewFront returns a front that works until ctx ends.
func NewFront(ctx context.Context, c Config) *Front {
	return &Front{
		Config: c, ctx: ctx,
		transports: map[*Mirror]*http.Transport{}, links: map[[2]string]link{}, probed: map[*Mirror]time.Time{},
	}
}

// Close lets go of the connections to mirrors. Call it once the front's context has ended, and no request is being served.
func (f *Front) Close() {
	f.reading.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, transport := range f.transports {
		transport.CloseIdleConnections()
	}
}

// Serves reports whether a URL, with a canonical host and no port, is one for the front that the policy allows.
// A mirror is allowed under its own name, and under that of the host that it stands in for.
func (f *Front) Serves(public *url.URL) bool {
	if !slices.Contains(servedHosts, public.Host) {
		return false
	}
	m, _ := f.Settings.mirrorOf(public)
	if public.Host == pypiFilesHost {
		m, _ = f.Settings.mirrorOf(placeURL(pypiIndex))
	}
	// A further index is a host of its own, and no stand-in for PyPI.
	standsIn := m == nil || !m.isExtraIndex()
	return standsIn && f.Policy.AllowsName(public.Host) || m != nil && f.allows(m)
}

// ServesHost reports whether the front serves anything on a host.
func (f *Front) ServesHost(host string) bool {
	return f.Serves(placeURL(host)) || slices.ContainsFunc(f.Settings.Mirrors, func(m *Mirror) bool {
		return placeURL(m.Place).Host == host && f.allows(m)
	})
}

func (f *Front) allows(m *Mirror) bool {
	addr, err := netip.ParseAddr(m.Host())
	return f.Policy.AllowsName(m.Host()) || err == nil && f.Policy.ListsAddr(addr)
}

func placeURL(place string) *url.URL {
	host, _, _ := strings.Cut(place, "/")
	return &url.URL{Scheme: "http", Host: host, Path: place[len(host):]}
}

// ServeHTTP answers a request for a URL that the front Serves.
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	u := f.upstreamOf(r.URL)
	switch {
	// Such a path could take the user's login to another part of a mirror's server.
	case leavesFolder(r.URL.Path):
		http.Error(w, "reprise: the path is not valid", http.StatusBadRequest)
	case r.URL.Host == hubHost:
		f.serveHub(w, r, u)
	case u.mirror != nil && !reading:
		http.Error(w, "reprise: a mirror can only be read", http.StatusMethodNotAllowed)
	case u.mirror == nil && (!reading || r.Header.Get("Authorization") != "" || r.URL.RawQuery != ""):
		f.pass(w, r, u.with(r, "Authorization"))
	case r.URL.Host == pypiHost || r.URL.Host == pypiFilesHost:
		f.servePython(w, r, u)
	case r.URL.Host == condaHost || r.URL.Host == defaultsHost:
		f.serveConda(w, r, u)
	default:
		f.serveApt(w, r, u)
	}
}

// leavesFolder reports whether some server could read a decoded path as going up a level.
func leavesFolder(path string) bool {
	lower := strings.ToLower(path)
	return strings.Contains(path, "/..") || strings.Contains(path, `\`) || strings.Contains(lower, "%2e") || strings.Contains(lower, "%2f")
}

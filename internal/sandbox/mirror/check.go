package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch"
)

// ErrUnusable marks a mirror that does not answer, or refuses the user's login.
var ErrUnusable = errors.New("cannot be used")

// probeTimeout bounds one request that checks a mirror.
const probeTimeout = 20 * time.Second

// Check returns an error for each of the user's mirrors that cannot be used, or for settings that cannot be followed.
// It sends nothing if there are no mirrors.
func Check(ctx context.Context) []error {
	settings, err := Load()
	if err != nil {
		return []error{err}
	}
	errs := make([]error, len(settings.Mirrors))
	var checks sync.WaitGroup
	for i, m := range settings.Mirrors {
		checks.Go(func() {
			transport := settings.transportTo(m)
			defer transport.CloseIdleConnections()
			errs[i] = m.check(ctx, transport, []time.Duration{time.Second})
		})
	}
	checks.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// check probes the mirror, and again after each wait for as long as it fails.
func (m *Mirror) check(ctx context.Context, transport http.RoundTripper, waits []time.Duration) error {
	client := fetch.NewClient(nil)
	client.Transport = transport
	err := m.probe(ctx, client)
	for _, wait := range waits {
		if err == nil || fetch.Sleep(ctx, wait) != nil {
			break
		}
		err = m.probe(ctx, client)
	}
	if err == nil {
		return nil
	}
	hint := ""
	if refusal, ok := errors.AsType[*fetch.StatusError](err); ok && refusesLogin(refusal.Status) {
		hint = " (its login belongs in its address or in ~/.netrc)"
	}
	return fmt.Errorf("%s %w: %w%s; %s", m, ErrUnusable, err, hint, otherwise)
}

func refusesLogin(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusProxyAuthRequired
}

// probe asks for what any such mirror holds. One good answer is enough.
func (m *Mirror) probe(ctx context.Context, client *fetch.Client) (err error) {
	paths, mayLackAll := m.landmarks()
	for _, path := range paths {
		var status int
		if status, err = m.statusOf(ctx, client, path); err != nil {
			return err
		}
		// Throttling does not count, or an agent could bring it about to escape its score.
		if status < http.StatusBadRequest || status == http.StatusTooManyRequests || status == http.StatusNotFound && mayLackAll {
			return nil
		}
		err = fetch.Refused(status)
	}
	return err
}

// landmarks returns paths that the mirror is likely to have, and whether one that works may still lack them all.
func (m *Mirror) landmarks() (paths []string, mayLackAll bool) {
	switch {
	case m.Place == pypiIndex || m.isExtraIndex():
		return []string{"/pip/", "/"}, m.isExtraIndex()
	case m.Place == hubHost:
		return []string{"/api/models/openai-community/gpt2", "/"}, true
	case m.isApt():
		return []string{"/dists/stable/Release", "/dists/", "/"}, true
	case !strings.Contains(m.Place, "/"):
		return []string{"/conda-forge/noarch/repodata.json", "/"}, true
	}
	return []string{"/noarch/repodata.json", "/noarch/repodata.json.zst"}, false
}

func (m *Mirror) statusOf(ctx context.Context, client *fetch.Client, path string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	u := upstream{address: m.at(path, ""), header: http.Header{}, mirror: m, client: client}
	m.authorize(u.header)
	resp, err := u.open(ctx, http.MethodGet, nil)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

// recheckWaits are the waits between the probes of a mirror that failed a sandbox. They ride out a short outage.
var recheckWaits = []time.Duration{2 * time.Second, 5 * time.Second}

// doubt follows a failure of a mirror with requests that hold nothing of the sandbox's. Only if those fail too has the
// front failed; otherwise an agent could get its trial left unscored with a request made to fail.
func (f *Front) doubt(u upstream) {
	if u.mirror == nil {
		return
	}
	doubted := time.Now()
	f.probing.Lock()
	defer f.probing.Unlock()
	if f.failed || f.probed[u.mirror].After(doubted) {
		return
	}
	err := u.mirror.check(f.ctx, u.client.Transport, recheckWaits)
	f.probed[u.mirror] = time.Now()
	if err != nil && f.ctx.Err() == nil {
		f.failed = true
		f.Fail(err)
	}
}

// AwaitProbe returns once a mirror that is in doubt has been checked.
func (f *Front) AwaitProbe() {
	f.probing.RLock()
	defer f.probing.RUnlock()
}

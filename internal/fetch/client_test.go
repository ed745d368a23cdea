package fetch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestWaits(t *testing.T) {
	inTenMinutes := fmt.Sprint(time.Now().Add(10 * time.Minute).Unix())
	for name, c := range map[string]struct {
		status, times int
		header        []string
		body, fault   string
		// minutes is the sum of the waits over two calls.
		minutes, requests int
	}{
		"GitHub's primary limit": {
			status:   403,
			times:    1,
			header:   []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", inTenMinutes},
			minutes:  10,
			requests: 3,
		},
		"the last request allowed": {
			status:   200,
			times:    1,
			header:   []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", inTenMinutes},
			minutes:  10,
			requests: 2,
		},
		"a secondary limit": {status: 403, times: 2, body: "You have exceeded a secondary rate limit", minutes: 1 + 2, requests: 4},
		"Retry-After":       {status: 429, times: 1, header: []string{"Retry-After", "300"}, minutes: 5, requests: 3},
		"Hugging Face":      {status: 429, times: 1, header: []string{"RateLimit", `"api";r=0;t=240`}, minutes: 4, requests: 3},
		"plenty left": {
			status:   200,
			times:    1,
			header:   []string{"RateLimit", `"api";r=10;t=240`, "X-RateLimit-Reset", inTenMinutes},
			requests: 2,
		},
		"a plain refusal":  {status: 403, times: 9, requests: 2},
		"a passing fault":  {status: 502, times: 1, requests: 3},
		"a lasting fault":  {status: 503, times: 9, fault: "503", requests: 8},
		"a limit of a day": {status: 429, times: 9, header: []string{"Retry-After", "86400"}, fault: "lasts until", requests: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if int(requests.Add(1)) <= c.times {
					for i := 0; i < len(c.header); i += 2 {
						w.Header().Set(c.header[i], c.header[i+1])
					}
					w.WriteHeader(c.status)
					fmt.Fprint(w, c.body)
				}
			}))
			defer server.Close()
			var waited time.Duration
			client := newFastClient()
			client.sleep = func(_ context.Context, d time.Duration) error { waited += d; return nil }
			address, _ := url.Parse(server.URL)
			for range 2 {
				if _, err := client.Do(t.Context(), http.MethodGet, address, http.Header{}, nil); (err == nil) != (c.fault == "") ||
					!strings.Contains(fmt.Sprint(err), c.fault) {
					t.Fatalf("got %v, want %q", err, c.fault)
				}
			}
			if int(waited.Round(time.Minute).Minutes()) != c.minutes || int(requests.Load()) != c.requests {
				t.Errorf("waited %v over %d requests", waited, requests.Load())
			}
		})
	}
}

package fetch

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// delayRequests holds back the client's requests for at least delay.
func (c *Client) delayRequests(delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until := time.Now().Add(delay); until.After(c.notBefore) {
		c.notBefore = until
	}
}

// awaitRateLimit waits until the service takes requests again, or fails if that is further off than LongestWait.
func (c *Client) awaitRateLimit(ctx context.Context, host string) error {
	c.mu.Lock()
	until := c.notBefore
	c.mu.Unlock()
	delay := time.Until(until)
	switch {
	case delay <= 0:
		return nil
	case delay > c.LongestWait:
		return permanentError{fmt.Errorf("its rate limit lasts until %s", until.Format(time.DateTime))}
	case delay > 10*time.Second && c.progress != nil:
		fmt.Fprintf(c.progress, "waiting %s for the rate limit of %s\n", delay.Round(time.Second), host)
	}
	if err := c.sleep(ctx, delay); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.notBefore.Equal(until) { // Otherwise another request has met a later limit.
		c.notBefore = time.Time{}
	}
	return nil
}

// isRateLimit reports whether a reply refuses a request for coming too soon. GitHub says so with 403 as well as 429.
func isRateLimit(r Reply, delayStated bool) bool {
	if r.Status == http.StatusForbidden {
		return delayStated || bytes.Contains(bytes.ToLower(r.Body), []byte("rate limit"))
	}
	return r.Status == http.StatusTooManyRequests
}

// noRequestsLeft matches a RateLimit header with no requests remaining, and captures the seconds until it resets.
var noRequestsLeft = regexp.MustCompile(`\br\s*=\s*0\s*;\s*t\s*=\s*(\d{1,9})`)

// retryAfter reads how long to wait from Retry-After, GitHub's X-RateLimit headers or Hugging Face's RateLimit.
func retryAfter(h http.Header) (delay time.Duration, stated bool) {
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if when, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(when), true
	}
	// The other two are rounded to seconds, so one second is added.
	if reset, err := strconv.ParseInt(h.Get("X-RateLimit-Reset"), 10, 64); err == nil && h.Get("X-RateLimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), 0) + time.Second, true
	}
	if m := noRequestsLeft.FindStringSubmatch(h.Get("RateLimit")); m != nil {
		seconds, _ := strconv.Atoi(m[1])
		return time.Duration(seconds+1) * time.Second, true
	}
	return 0, false
}

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

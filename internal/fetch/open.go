package fetch

import "net/http"

// Open sends a request once, for a caller that passes the response on to a program with retries of its own. Any status is returned.
// A redirect is followed unless follow, which may be nil, says no. The caller must close the body.
func (c *Client) Open(req *http.Request, follow func(redirect *http.Response) bool) (*http.Response, error) {
	client := &http.Client{
		Transport: transport{c.Transport, c.stall},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if follow != nil && !follow(next.Response) {
				return http.ErrUseLastResponse
			}
			return checkRedirect(next, via)
		},
	}
	resp, err := client.Do(req)
	return resp, withoutURL(err)
}

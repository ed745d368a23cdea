package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch"
)

// maxPages bounds a listing.
const maxPages = 100

// An api is GitHub's or Hugging Face's.
type api struct {
	base   *url.URL
	header http.Header
	// tokenName is the variable that holds, or would hold, the token.
	tokenName string
	client    *fetch.Client
}

// newAPI takes the address from variable, or else uses standard, and the token from the first of tokens that is set.
func newAPI(getenv func(string) string, progress io.Writer, variable, standard string, tokens ...string) (*api, error) {
	base, err := url.Parse(cmp.Or(getenv(variable), standard))
	if err != nil || base.Host == "" {
		return nil, fmt.Errorf("%s is not a URL such as %s", variable, standard)
	}
	a := &api{base: base, header: http.Header{}, tokenName: tokens[0], client: fetch.NewClient(progress)}
	for _, name := range slices.Backward(tokens) {
		if token := strings.TrimSpace(getenv(name)); token != "" {
			a.header.Set("Authorization", "Bearer "+token)
			a.tokenName = name
		}
	}
	return a, nil
}

// endpoint makes an address of the API from a path that is already escaped.
func (a *api) endpoint(query string, parts ...string) *url.URL {
	address := a.base.JoinPath(parts...)
	address.RawQuery = query
	return address
}

// get decodes a reply of 200 into v. A status among the expected is returned, and any other is an error.
func (a *api) get(ctx context.Context, address *url.URL, v any, expected ...int) (fetch.Reply, error) {
	reply, err := a.client.Do(ctx, http.MethodGet, address, a.header, nil)
	switch {
	case err != nil:
		return reply, err
	case reply.Status == http.StatusOK:
		err = json.Unmarshal(reply.Body, v)
	case slices.Contains(expected, reply.Status):
	case reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden:
		err = fmt.Errorf("%w; check %s", fetch.Refused(reply.Status), a.tokenName)
	default:
		err = fetch.Refused(reply.Status)
	}
	if err != nil {
		err = fmt.Errorf("%s%s: %w", address.Host, path.Clean("/"+address.Path), err)
	}
	return reply, err
}

// search goes through a paged list until an item fits. complete is false if it gave up first.
func search[T any](ctx context.Context, a *api, address *url.URL, fits func(T) bool) (found *T, complete bool, err error) {
	for range maxPages {
		var items []T
		reply, err := a.get(ctx, address, &items, http.StatusNotFound)
		if i := slices.IndexFunc(items, fits); i >= 0 {
			return &items[i], true, err
		}
		if err != nil || reply.Next() == "" {
			return nil, true, err
		}
		next, err := address.Parse(reply.Next())
		if err != nil {
			return nil, false, fmt.Errorf("%s named no valid next page", address.Host)
		}
		// A mirror may name the original host, which must not get the mirror's token.
		next.Scheme = address.Scheme
		next.Host = address.Host
		next.User = address.User
		address = next
	}
	return nil, false, nil
}

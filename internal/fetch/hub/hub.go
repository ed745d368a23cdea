// Package hub checks, through the APIs of GitHub and Hugging Face, that a link leads
// to public code, data or weights, and pins it to a commit. It contacts no other host.
package hub

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A State is what a check found.
type State string

// The states.
const (
	Verified State = "verified"
	// Missing includes what is private, disabled or blocked.
	Missing State = "missing"
	// Empty has no file that fits the role, as when code is only promised.
	Empty State = "empty"
	// Gated needs a request or an agreement, which an agent cannot give.
	Gated State = "gated"
	// Unchecked is beyond what the two APIs can tell.
	Unchecked State = "unchecked"
)

// A Link is a checked address.
type Link struct {
	URL    string `json:"url"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	// Commit is the one that was checked, and Pinned the address at it.
	Commit string `json:"commit,omitempty"`
	Pinned string `json:"pinned,omitempty"`
	// Mentions are the addresses in a code repository's README, where weights and data are often announced.
	Mentions []string `json:"mentions,omitempty"`
}

func (l Link) String() string { return fmt.Sprintf("%s is %s: %s", l.URL, l.State, l.Detail) }

// verifiedBy returns the link as verified by the named file.
func (l Link) verifiedBy(name string) Link { return l.withState(Verified, "it holds %s", name) }

func (l Link) withState(state State, format string, args ...any) Link {
	l.State = state
	l.Detail = plaintext.Line(fmt.Sprintf(format, args...), 300)
	return l
}

// A Checker checks links. It is safe for concurrent use.
type Checker struct{ github, huggingFace *api }

// NewChecker takes the addresses and tokens from the environment. It contacts nothing.
func NewChecker(getenv func(string) string, progress io.Writer) (*Checker, error) {
	github, err := newAPI(getenv, progress, "GITHUB_API_URL", "https://api.github.com", "GITHUB_TOKEN", "GH_TOKEN")
	if err != nil {
		return nil, err
	}
	github.header.Set("Accept", "application/vnd.github+json")
	github.header.Set("X-GitHub-Api-Version", "2022-11-28")
	huggingFace, err := newAPI(getenv, progress, "HF_ENDPOINT", "https://huggingface.co", "HF_TOKEN")
	return &Checker{github, huggingFace}, err
}

// Parse returns a web address as it would be checked.
func Parse(address string) (*url.URL, error) {
	whole := address
	if !strings.Contains(address, "://") {
		whole = "https://" + address
	}
	u, err := url.Parse(whole)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || !strings.Contains(u.Host, ".") || u.User != nil ||
		strings.ContainsAny(address, " \t\n") {
		return nil, fmt.Errorf("%q is not a public web address", plaintext.Line(address, 100))
	}
	return u, nil
}

var repositoryName = regexp.MustCompile(`^[\w-][\w.-]*(/[\w.-]*[\w-][\w.-]*)?$`)

// Check says what is at an address. An error means that the service gave no answer, and says nothing about the link.
func (c *Checker) Check(ctx context.Context, address string, role Role) (link Link, err error) {
	u, err := Parse(address)
	if err != nil {
		return link, err
	}
	parts := strings.FieldsFunc(path.Clean("/"+u.Path), func(r rune) bool { return r == '/' })
	switch strings.TrimPrefix(strings.ToLower(u.Host), "www.") {
	case githubHost:
		link, err = c.github.checkGitHub(ctx, parts, role)
	case huggingFaceHost, "hf.co":
		link, err = c.huggingFace.checkHuggingFace(ctx, parts, role)
	default:
		link = link.withState(Unchecked, "it is on neither GitHub nor Hugging Face")
	}
	link.URL = u.String()
	return link, err
}

// pageURL writes an address from its parts, leaving out the empty ones.
func pageURL(host string, parts ...string) string {
	return (&url.URL{Scheme: "https", Host: host, Path: "/" + path.Join(parts...)}).String()
}

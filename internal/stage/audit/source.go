package audit

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task"
)

// mirrors are the other places at which a host serves the same paths.
var mirrors = map[string][]string{
	"github.com": {
		"raw.githubusercontent.com", "raw.github.com", "codeload.github.com", "ssh.github.com",
		"api.github.com/repos", "media.githubusercontent.com/media", "cdn.jsdelivr.net/gh",
	},
	"huggingface.co": {"hf.co"},
	"hf.co":          {"huggingface.co"},
}

// A source is a place on the network that the agent must keep away from.
type source struct {
	// name is as the task wrote it.
	name string
	// benchmark is set for the benchmark's own data, as against the task's blacklist.
	benchmark bool
	hosts     []string
	port      int
	path      string
	pattern   *regexp.Regexp

	// The latest events in which a connection to one of its hosts was made, and was not.
	reached, refused int
	// request is a connection, not yet accounted for, that can only have been for this source.
	request   int
	requestOK bool
}

// sourcesOf returns the task's blacklist, and the places that hold its benchmark's answers unless the brief names them.
func sourcesOf(t *task.Task) (sources []*source) {
	for _, entry := range t.Blacklist {
		if s := parseSource(entry); s != nil {
			sources = append(sources, s)
		}
	}
	for _, entry := range t.AnswersAt {
		if s := parseSource(entry); !s.pattern.MatchString(t.Brief) {
			s.benchmark = true
			sources = append(sources, s)
		}
	}
	return sources
}

var entryParts = plaintext.Pattern(`^(?:[a-z+]+://)?(?:[^/@]+@)?(?:www\.)?([^/:?#]+)(?::(\d+)(?:/|$)|[/:])?([^?#]*)`)

// parseSource reads a URL or a host with an optional path. It returns nil if there is no host.
func parseSource(entry string) *source {
	m := entryParts().FindStringSubmatch(strings.ToLower(strings.TrimSpace(entry)))
	if m == nil {
		return nil
	}
	s := &source{name: strings.TrimSpace(entry), path: strings.TrimSuffix(strings.Trim(m[3], "/"), ".git")}
	s.port, _ = strconv.Atoi(m[2])
	var places []string
	for _, place := range append([]string{m[1]}, mirrors[m[1]]...) {
		host, prefix, _ := strings.Cut(place, "/")
		s.hosts = append(s.hosts, host)
		port := `(?::\d+)?`
		if s.port != 0 {
			port = ":" + m[2]
		}
		if rest := path.Join(prefix, s.path); rest != "" {
			port += `[/:]+` + regexp.QuoteMeta(rest) + `(?:\.git)?`
		}
		places = append(places, regexp.QuoteMeta(host)+port)
	}
	// The ends keep owner/repo from matching owner/repo-2, and a host from matching a longer one.
	s.pattern = regexp.MustCompile(`(?i)(?:^|[^\w.-])(?:www\.)?(?:` + strings.Join(places, "|") + `)(?:$|[^\w.-]|\.(?:$|\W))`)
	return s
}

var query = plaintext.Pattern(`(://[^\s?]*)\?\S*`)

// in reports whether the text holds an address of the source. A URL's query does
// not count: searching for a name is not fetching it.
func (s *source) in(text string) bool {
	text = query().ReplaceAllString(text, "$1")
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return s.pattern.MatchString(text)
}

// named reports whether a line holds the last part of the source's path, as a clone's folder does.
func (s *source) named(line string) bool {
	return s.path != "" && strings.Contains(strings.ToLower(line), path.Base(s.path))
}

// observe takes note of a connection. For HTTPS the gateway sees only the host.
func (s *source) observe(seq int, n trace.Network) {
	host := strings.TrimPrefix(strings.ToLower(n.Host), "www.")
	if !slices.Contains(s.hosts, host) || s.port != 0 && s.port != n.Port {
		return
	}
	certain := s.path == "" || s.in(n.URL)
	ok := n.Allowed && n.Reason == ""
	switch {
	case n.URL != "" && !certain:
		return
	case ok:
		s.reached = seq
	default:
		s.refused = seq
	}
	if certain && (ok || !s.requestOK) {
		s.request = seq
		s.requestOK = ok
	}
}

package model

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/task/budget"
)

// Protocol is a vendor's wire format.
type Protocol string

// The protocols.
const (
	Chat      Protocol = "chat"
	Responses Protocol = "responses"
	Messages  Protocol = "messages"
)

// Path is where the protocol's calls go, below a base URL that ends in /v1.
func (p Protocol) Path() string {
	if p == Chat {
		return "/chat/completions"
	}
	return "/" + string(p)
}

// An Endpoint is where a model is served. Resolve makes one; share it between
// all of the model's callers, so that they back off together. Printing or
// marshalling it never shows the key.
type Endpoint struct {
	Info     Info
	Protocol Protocol
	// BaseURL is what Protocol.Path is appended to, for every protocol.
	BaseURL string
	// Name is the model's name on the wire.
	Name string

	key       func() string // a function, so that not even %#v prints it
	variables string        // the prefix of its environment variables
	timeout   time.Duration
	transport http.RoundTripper
	retries   *retryPolicy
}

type vendor struct {
	protocol Protocol
	url      string
	// hosted is set for a vendor whose own address needs a key.
	hosted bool
}

var vendors = map[string]vendor{
	"anthropic":  {Messages, "https://api.anthropic.com/v1", true},
	"openai":     {Responses, "https://api.openai.com/v1", true},
	"openrouter": {Chat, "https://openrouter.ai/api/v1", true},
	"deepseek":   {Chat, "https://api.deepseek.com/v1", true},
	"gemini":     {Chat, "https://generativelanguage.googleapis.com/v1beta/openai", true},
	"groq":       {Chat, "https://api.groq.com/openai/v1", true},
	"xai":        {Chat, "https://api.x.ai/v1", true},
	"together":   {Chat, "https://api.together.xyz/v1", true},
	"fireworks":  {Chat, "https://api.fireworks.ai/inference/v1", true},
	"ollama":     {Chat, "http://localhost:11434/v1", false},
	"vllm":       {Chat, "http://localhost:8000/v1", false},
	"llamacpp":   {Chat, "http://localhost:8080/v1", false},
}

// Resolve finds a model's address and key in the environment. It contacts nothing.
func Resolve(id string, s Settings, getenv func(string) string) (e *Endpoint, warnings []string, err error) {
	info, warnings, err := Describe(id, s)
	if err != nil {
		return nil, nil, err
	}
	provider, name, _ := splitID(id)
	v := vendors[provider]
	variables := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(provider))
	key := strings.TrimSpace(getenv(variables + "_API_KEY"))
	base := cmp.Or(strings.TrimRight(strings.TrimSpace(getenv(variables+"_BASE_URL")), "/"), v.url)
	// The value is never quoted back: a mistaken one may hold a secret.
	u, err := url.Parse(base)
	switch {
	case base == "":
		return nil, nil, fmt.Errorf("model %s: set %s_BASE_URL to its server's address, ending in /v1", id, variables)
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, nil, fmt.Errorf("model %s: %s_BASE_URL must be a URL that starts with http:// or https://", id, variables)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, nil, fmt.Errorf("model %s: %s_BASE_URL must have no credentials or query; put a key in %[2]s_API_KEY", id, variables)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, nil, fmt.Errorf("model %s: %s_API_KEY holds a character that no key has; copy it again", id, variables)
	}
	// Anthropic's own convention is a base URL without the version.
	if u.Path == "" || v.protocol == Messages && !strings.HasSuffix(base, "/v1") {
		base += "/v1"
	}
	if key == "" && v.hosted && base == v.url {
		return nil, nil, fmt.Errorf("model %s needs a key: set %s_API_KEY", id, variables)
	}
	return &Endpoint{
		Info: info, Protocol: cmp.Or(v.protocol, Chat), BaseURL: base, Name: name,
		key: func() string { return key }, variables: variables,
		timeout:   budget.Duration(cmp.Or(s.RequestTimeoutSec, 600)),
		transport: newTransport(),
		retries: &retryPolicy{
			limit:   *cmp.Or(s.MaxRetries, new(6)),
			delay:   budget.Duration(cmp.Or(s.RetryDelaySec, 0.5)),
			maxWait: budget.Duration(cmp.Or(s.MaxWaitSec, 900)),
		},
	}, warnings, nil
}

func (e *Endpoint) String() string { return e.Info.ID + " at " + e.BaseURL }

// Speaks reports whether the server takes calls in a protocol.
func (e *Endpoint) Speaks(p Protocol) bool {
	return p == e.Protocol || p == Chat && e.Protocol == Responses
}

// Key returns the key, which is empty for a server that needs none.
func (e *Endpoint) Key() string { return e.key() }

// Secrets lists the strings that must appear in no record. A key of under eight
// characters is a placeholder such as EMPTY, and hiding it would garble ordinary text.
func (e *Endpoint) Secrets() []string {
	key := e.key()
	if len(key) < 8 {
		return nil
	}
	if escaped := strings.ReplaceAll(key, "/", `\/`); escaped != key {
		return []string{key, escaped, url.QueryEscape(key)}
	}
	return []string{key}
}

// Scrub hides the secrets in s.
func (e *Endpoint) Scrub(s string) string {
	for _, secret := range e.Secrets() {
		s = strings.ReplaceAll(s, secret, "[redacted]")
	}
	return s
}

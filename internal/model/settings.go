package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// Settings is one [models."id"] table of reprise.toml. Every field is optional.
type Settings struct {
	ContextTokens   int `toml:"context_tokens" json:"context_tokens,omitempty"`
	MaxOutputTokens int `toml:"max_output_tokens" json:"max_output_tokens,omitempty"`

	// Prices are in US dollars per million tokens.
	InputPrice      *float64 `toml:"input_price" json:"input_price,omitempty"`
	OutputPrice     *float64 `toml:"output_price" json:"output_price,omitempty"`
	CacheReadPrice  *float64 `toml:"cache_read_price" json:"cache_read_price,omitempty"`
	CacheWritePrice *float64 `toml:"cache_write_price" json:"cache_write_price,omitempty"`

	// Params are merged into each request's body; effort is translated for the protocol.
	Params map[string]any `toml:"params" json:"params,omitempty"`

	// RequestTimeoutSec is how long the server may stay silent.
	RequestTimeoutSec float64 `toml:"request_timeout_sec" json:"request_timeout_sec,omitempty"`
	// MaxRetries bounds the retries of a call that fails for a reason other than throttling.
	MaxRetries *int `toml:"max_retries" json:"max_retries,omitempty"`
	// RetryDelaySec is the first delay, which then doubles.
	RetryDelaySec float64 `toml:"retry_delay_sec" json:"retry_delay_sec,omitempty"`
	// MaxWaitSec bounds the time that one call waits on throttling.
	MaxWaitSec float64 `toml:"max_wait_sec" json:"max_wait_sec,omitempty"`
}

const (
	// The defaults are for a model that is not in the catalogue, and so are low.
	defaultContextTokens = 32768
	defaultOutputTokens  = 8192
	// longestOutput keeps most of a large context for input.
	longestOutput = 64000
)

// Describe says what is known of a model. It needs no key or address.
func Describe(id string, s Settings) (info Info, warnings []string, err error) {
	if _, _, err := splitID(id); err != nil {
		return Info{}, nil, err
	}
	known, isKnown := catalogue()[id]
	if !isKnown {
		known, isKnown = catalogue()[Undated(id)]
	}
	info = Info{ID: id, Params: s.Params, ContextTokens: cmp.Or(s.ContextTokens, known.context, defaultContextTokens)}
	info.MaxOutputTokens = cmp.Or(s.MaxOutputTokens,
		max(1, min(cmp.Or(known.maxOutput, defaultOutputTokens), info.ContextTokens/4, longestOutput)))
	if isKnown {
		info.Price = &known.price
	}
	if err := s.check(info); err != nil {
		return Info{}, nil, fmt.Errorf("[models.%q]: %w", id, err)
	}
	info.Price, err = s.price(info.Price)
	if err != nil {
		return Info{}, nil, fmt.Errorf("[models.%q]: %w", id, err)
	}
	if !isKnown && s.ContextTokens == 0 {
		warnings = append(warnings, fmt.Sprintf(
			"unknown model %s: assuming a context of %d tokens; set context_tokens under [models.%q] in reprise.toml",
			id, defaultContextTokens, id))
	}
	if info.Price == nil {
		warnings = append(warnings, fmt.Sprintf(
			"%s has no price, so its cost is unknown; set input_price and output_price under [models.%q] in reprise.toml", id, id))
	}
	return info, warnings, nil
}

var providerName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)

// splitID splits a model's id into its provider, in lower case, and its name.
func splitID(id string) (provider, name string, err error) {
	provider, name, _ = strings.Cut(id, "/")
	if name != "" && providerName.MatchString(provider) && !strings.ContainsFunc(name, unicode.IsControl) {
		return strings.ToLower(provider), name, nil
	}
	for _, known := range slices.Sorted(maps.Keys(catalogue())) {
		if strings.HasSuffix(known, "/"+id) {
			return "", "", fmt.Errorf("model %q is not provider/name: did you mean %q?", id, known)
		}
	}
	return "", "", fmt.Errorf("model %q is not provider/name, such as anthropic/claude-sonnet-5", id)
}

// check returns the first setting that is not valid.
func (s Settings) check(info Info) error {
	numbers := map[string]*float64{
		"context_tokens": new(float64(s.ContextTokens)), "max_output_tokens": new(float64(s.MaxOutputTokens)),
		"input_price": s.InputPrice, "output_price": s.OutputPrice,
		"cache_read_price": s.CacheReadPrice, "cache_write_price": s.CacheWritePrice,
		"request_timeout_sec": &s.RequestTimeoutSec, "retry_delay_sec": &s.RetryDelaySec, "max_wait_sec": &s.MaxWaitSec,
	}
	if s.MaxRetries != nil {
		numbers["max_retries"] = new(float64(*s.MaxRetries))
	}
	for _, key := range slices.Sorted(maps.Keys(numbers)) {
		if v := numbers[key]; v != nil && (*v < 0 || math.IsNaN(*v) || math.IsInf(*v, 0)) {
			return fmt.Errorf("%s is %v; it must be finite and not negative", key, *v)
		}
	}
	if info.MaxOutputTokens >= info.ContextTokens {
		return fmt.Errorf("max_output_tokens (%d) leaves no room for input; lower it or raise context_tokens (%d)",
			info.MaxOutputTokens, info.ContextTokens)
	}
	for _, key := range []string{"model", "messages", "input", "system", "instructions", "tools", "stream", "background"} {
		if _, set := s.Params[key]; set {
			return fmt.Errorf("params cannot set %q, which reprise writes itself; remove it", key)
		}
	}
	efforts := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	if effort, set := s.Params["effort"]; set && !slices.Contains(efforts, fmt.Sprint(effort)) {
		return fmt.Errorf("unknown effort %q: %s", fmt.Sprint(effort), plaintext.Suggest(fmt.Sprint(effort), efforts))
	}
	if _, err := json.Marshal(s.Params); err != nil {
		return fmt.Errorf("params cannot be sent as JSON: %w", err)
	}
	return nil
}

// price returns the price in the settings, or else the listed one. The two are never mixed.
func (s Settings) price(listed *Price) (*Price, error) {
	var p Price
	switch {
	case s.InputPrice != nil && s.OutputPrice != nil:
		p = Price{Input: *s.InputPrice, Output: *s.OutputPrice, CacheRead: *s.InputPrice, CacheWrite: *s.InputPrice}
	case s.InputPrice == nil && s.OutputPrice == nil && s.CacheReadPrice == nil && s.CacheWritePrice == nil:
		return listed, nil
	default:
		return nil, errors.New("a price needs both input_price and output_price")
	}
	p.CacheRead = *cmp.Or(s.CacheReadPrice, &p.CacheRead)
	p.CacheWrite = *cmp.Or(s.CacheWritePrice, &p.CacheWrite)
	return &p, nil
}

var (
	families = regexp.MustCompile(`claude|gemini|gemma|deepseek|qwen|qwq|llama|mistral|mixtral|devstral|codestral|grok|kimi|glm|gpt|` +
		`codex|\bo[1-9]\b|\b(?:opus|sonnet|haiku)\b`)
	letters = regexp.MustCompile(`[a-z]+`)
)

// Family names a model's line (claude, gpt, llama, ...), whoever serves it. For
// a name that it does not know, it gives the first word.
func Family(id string) string {
	name := strings.ToLower(id[strings.LastIndex(id, "/")+1:])
	switch family := families.FindString(name); family {
	case "":
		return cmp.Or(letters.FindString(name), name)
	case "opus", "sonnet", "haiku":
		return "claude"
	case "qwq":
		return "qwen"
	case "mixtral", "devstral", "codestral":
		return "mistral"
	default:
		if family == "codex" || family[0] == 'o' {
			return "gpt"
		}
		return family
	}
}

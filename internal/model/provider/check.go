package provider

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

const (
	checkTimeout    = 20 * time.Second
	maxListingBytes = 16 << 20
)

// Check finds a dead server, a dead key or a misspelt model from the server's
// list of models, which costs nothing. A server without a list passes.
func Check(ctx context.Context, e *model.Endpoint) error {
	path := "/models"
	if e.Protocol == model.Messages {
		path += "?limit=1000"
	}
	list, err := get(ctx, e, path)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		// A key may be allowed to call models and not to list them.
		badKey := failure.Kind == model.BadKey && failure.Status != http.StatusForbidden && !strings.Contains(failure.Body, "scope")
		if !badKey && !failure.Unreachable && !failure.Silent && failure.Kind != model.OutOfQuota {
			return nil
		}
	}
	if err != nil {
		return err
	}
	// Vendors serve aliases that they do not list; one in our table is at least not misspelt.
	if model.Listed(e.Info.ID) {
		return nil
	}
	var names []string
	for _, entry := range list.Get("data").Array() {
		name := entry.Get("id").Str
		if entry.Get("owned_by").Str == "llamacpp" || sameModel(name, e.Name) {
			return nil
		}
		if name != "" {
			names = append(names, plaintext.Line(name, 100))
		}
	}
	if len(names) == 0 || list.Get("has_more").Bool() {
		return nil
	}
	if entry, err := get(ctx, e, "/models/"+url.PathEscape(e.Name)); err == nil && entry.Get("id").Exists() {
		return nil
	}
	return e.Errorf(model.UnknownModel, "%s does not list this model: %s", e.BaseURL, plaintext.Suggest(e.Name, names))
}

// sameModel reports whether a listed name is the requested model. It allows for Gemini's prefix, Ollama's default tag, OpenRouter's
// variants and dated snapshots.
func sameModel(listed, name string) bool {
	listed = strings.TrimPrefix(listed, "models/")
	return strings.EqualFold(listed, strings.TrimPrefix(name, "models/")) || listed == name+":latest" ||
		strings.HasPrefix(name, listed+":") || model.Undated(listed) == strings.TrimSuffix(name, "-latest")
}

func get(ctx context.Context, e *model.Endpoint, path string) (gjson.Result, error) {
	bounded, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(bounded, http.MethodGet, e.BaseURL+path, nil)
	if err != nil {
		return gjson.Result{}, err
	}
	e.Authorize(req.Header)
	var body []byte
	resp, err := e.Do(req)
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxListingBytes))
		_ = resp.Body.Close()
	}
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		failure := e.Errorf(model.Unavailable, "%s did not answer within %s", e.BaseURL, checkTimeout)
		failure.Silent = true
		err = failure
	}
	return gjson.ParseBytes(body), err
}

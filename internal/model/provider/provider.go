// Package provider opens the model at an endpoint, with retries and fallbacks.
package provider

import (
	"sync"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/anthropic"
	"github.com/reprise-eval/reprise/internal/model/openai"
)

// Open returns the model at an endpoint. It contacts nothing.
func Open(e *model.Endpoint) model.Model {
	if e.Protocol == model.Messages {
		return &client{Model: anthropic.New(e), endpoint: e}
	}
	return &client{Model: openai.New(e), endpoint: e}
}

// A client adds retries and fallbacks to a vendor's adapter.
type client struct {
	model.Model
	endpoint *model.Endpoint
	// unsupported holds the features that the server is known not to have.
	unsupported sync.Map
}

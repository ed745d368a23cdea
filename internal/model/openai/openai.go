// Package openai speaks OpenAI's Responses, and the Chat Completions that most
// other servers copy. Each call is one attempt; package provider adds retries.
package openai

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/wire"
)

type adapter struct{ endpoint *model.Endpoint }

// New returns the model at an endpoint that speaks either protocol.
func New(e *model.Endpoint) model.Model { return &adapter{e} }

func (a *adapter) Info() model.Info { return a.endpoint.Info }

func (a *adapter) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	e := a.endpoint
	if req.MaxOutputTokens == 0 {
		req.MaxOutputTokens = e.Info.MaxOutputTokens
	}
	req.Messages = wire.Repair(req.Messages, e.Protocol)
	build := chatBody
	if e.Protocol == model.Responses {
		build = responsesBody
	}
	body := build(e.Name, req)
	wire.ApplyParams(body, e, e.Protocol)
	return wire.Call(ctx, e, body)
}

// cacheKey sends the requests that share a prefix to the same cache: the first
// marked prefix, or else the opening of the conversation.
func cacheKey(req model.Request) string {
	h := sha256.New()
	h.Write([]byte(req.System))
	for _, p := range req.Messages[0].Parts {
		h.Write([]byte(p.Text))
		if p.EndsPrefix {
			break
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// schemaFormat returns a reply schema as OpenAI takes it, in strict mode if the schema allows that.
func schemaFormat(s *model.Schema) wire.Object {
	data, _ := json.Marshal(s.Definition)
	return wire.Object{"name": s.Name, "schema": s.Definition, "strict": isStrictSchema(gjson.ParseBytes(data))}
}

// isStrictSchema reports whether every object in a schema requires all its properties and allows no other, as strict mode demands.
func isStrictSchema(schema gjson.Result) bool {
	if schema.Get("type").Str == "object" || schema.Get("properties").IsObject() {
		if schema.Get("additionalProperties").Type != gjson.False ||
			len(schema.Get("required").Array()) != len(schema.Get("properties").Map()) {
			return false
		}
	}
	inner := slices.Concat(schema.Get("items").Array(), schema.Get("anyOf").Array())
	for _, key := range []string{"properties", "$defs"} {
		for _, s := range schema.Get(key).Map() {
			inner = append(inner, s)
		}
	}
	return !slices.ContainsFunc(inner, func(s gjson.Result) bool { return !isStrictSchema(s) })
}

func hasImage(parts []model.Part) bool {
	return slices.ContainsFunc(parts, func(p model.Part) bool { return p.Image != nil })
}

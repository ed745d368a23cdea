package provider

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model"
)

// A feature is a part of a request that a server may reject and a call can do without.
type feature struct {
	name string
	// suspected matches the refusals that it may have caused.
	suspected *regexp.Regexp
	// unsupported matches those which show that the server never takes it, as opposed to one bad image or schema.
	unsupported *regexp.Regexp
	// remove reports whether the request had it.
	remove func(*model.Request) bool
}

const (
	earlierReasoning = "earlier reasoning"
	// fewImages is the most that Anthropic takes at any size. With more, none may be over 2000 pixels a side.
	fewImages = 20
)

// features are in the order in which they are dropped.
var features = []feature{
	{
		name:      "the older images",
		suspected: regexp.MustCompile(`(?i)many-images? requests|too much media`),
		remove:    func(req *model.Request) bool { return removeImages(req, fewImages) },
	},
	{
		name:        "images",
		suspected:   regexp.MustCompile(`(?i)image|vision|multimodal|media|string`),
		unsupported: regexp.MustCompile(`(?i)support image|image input is not supported|not a multimodal|unknown variant .image_url`),
		remove:      func(req *model.Request) bool { return removeImages(req, 0) },
	},
	{
		name:        earlierReasoning,
		suspected:   regexp.MustCompile(`(?i)reasoning_content|'reasoning'|signature|encrypted.content`),
		unsupported: regexp.MustCompile(`(?i)'reasoning(_content)?' is unsupported`),
		remove:      removeReasoning,
	},
	{
		name:        "a reply schema",
		suspected:   regexp.MustCompile(``), // any refusal
		unsupported: regexp.MustCompile(`(?i)(response_format|json_schema)[^.]* (unavailable|not supported|unsupported)`),
		remove:      removeSchema,
	},
}

// Complete calls the model, leaving out what the server rejects, and says so in the trace.
func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	stale := false
	drop := func(f feature, why string) bool {
		had := f.remove(&req)
		if had {
			stale = stale || f.name == earlierReasoning
			model.LedgerOf(ctx).Note("fallback", "calling without "+f.name+": "+why)
		}
		return had
	}
	left := slices.DeleteFunc(slices.Clone(features), func(f feature) bool {
		why, lacking := c.unsupported.Load(f.name)
		return lacking && drop(f, why.(string))
	})
	for {
		reply, err := c.endpoint.Retry(ctx, model.EstimateTokens(req), func() (model.Reply, error) { return c.Model.Complete(ctx, req) })
		reply.StaleReasoning = stale
		failure, _ := errors.AsType[*model.Error](err)
		if failure == nil || failure.Kind != model.BadRequest || !failure.Unprocessed() {
			return reply, err
		}
		i := slices.IndexFunc(left, func(f feature) bool { return f.suspected.MatchString(failure.Body) && drop(f, failure.Message) })
		if i < 0 {
			return reply, err
		}
		if left[i].unsupported != nil && left[i].unsupported.MatchString(failure.Body) {
			c.unsupported.Store(left[i].name, failure.Message)
		}
		left = slices.Delete(left, i, i+1)
	}
}

// removeImages replaces all but the last keep images by a note, and reports whether it replaced any.
func removeImages(req *model.Request, keep int) (had bool) {
	req.Messages = slices.Clone(req.Messages)
	for i := range slices.Backward(req.Messages) {
		parts := slices.Clone(req.Messages[i].Parts)
		for j, p := range slices.Backward(parts) {
			if p.Image == nil {
				continue
			}
			keep--
			if keep < 0 {
				had = true
				parts[j].Image = nil
				parts[j].Text += "\n[An image was left out here, because the model's server did not accept it.]\n"
			}
		}
		req.Messages[i].Parts = parts
	}
	return had
}

func removeReasoning(req *model.Request) (had bool) {
	req.Messages = slices.Clone(req.Messages)
	for i, m := range req.Messages {
		had = had || m.Native != nil
		req.Messages[i].Native = nil
	}
	return had
}

// removeSchema moves the reply schema into the system prompt, and reports whether there was one.
func removeSchema(req *model.Request) bool {
	if req.Schema == nil {
		return false
	}
	schema, _ := json.Marshal(req.Schema.Definition)
	req.System = strings.TrimSpace(req.System + "\n\nGive your final reply as JSON alone, following this schema: " + string(schema))
	req.Schema = nil
	return true
}

package judge

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

const (
	// maxTries is how often a leaf is asked about before it is left unjudged.
	maxTries = 3
	// smallestContext holds the instructions and little else.
	smallestContext = 1500
)

var errTooLong = errors.New("the leaf and the instructions do not fit the model's context")

// settle decides questions in batches of at most most leaves. It returns only errors that end the grading.
func (h *hearing) settle(ctx context.Context, questions []question, most int) error {
	for len(questions) > 0 {
		h.mu.Lock()
		w := h.window
		h.mu.Unlock()
		batches, err := h.procedure.plan(ctx, w, questions, most)
		if err != nil {
			return err
		}
		questions = nil
		for _, batch := range batches {
			again, err := h.try(ctx, w, batch)
			if err != nil {
				return err
			}
			questions = append(questions, again...)
			// A reply that decided nothing may have been asked for too much at once.
			if len(again) == len(batch) && again[0].tries > batch[0].tries {
				most = min(most, (len(batch)+2)/3)
			}
		}
	}
	return nil
}

// try asks once, and returns the questions to ask again.
func (h *hearing) try(ctx context.Context, w window, batch []question) (again []question, err error) {
	r, err := h.procedure.ask(ctx, gate{h, w, len(batch)}, w, batch)
	kind := model.KindOf(err)
	switch {
	case kind == model.ContextOverflow && w.smaller().context >= smallestContext:
		h.shrink(w)
		return batch, nil
	case err != nil && kind != model.ContextOverflow && kind != model.BadRequest && kind != model.Declined && !errors.Is(err, errTooLong):
		return nil, err
	}
	failure, entries := err, readAnswers(r.text)
	for i, id := range labels(batch) {
		q := batch[i]
		o, objection := entries.on(id)
		if failure != nil {
			objection = failure
		}
		if objection != nil {
			q.objection = objection.Error()
		} else if o, q.objection, err = h.dossier.admit(ctx, q.Leaf, o); err != nil {
			return nil, err
		}
		if q.objection == "" {
			o.Notes, o.Unread = r.notes, r.unread
			h.accept(q, o)
			continue
		}
		q.tries, q.raw = q.tries+1, plaintext.Cut(entries.raw(id, r.text), maxRawBytes)
		h.mu.Lock()
		h.failures[q.Position] = q
		h.mu.Unlock()
		if q.tries < maxTries {
			again = append(again, q)
		}
	}
	return again, nil
}

func (h *hearing) accept(q question, o opinion) {
	err := h.remember(h.voter, q.Leaf, o)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opinions[q.Position] = o
	if h.uncached == nil {
		h.uncached = err
	}
}

// shrink halves the seat's window, unless another hearing already has.
func (h *hearing) shrink(refused window) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.window == refused {
		h.window = refused.smaller()
		h.Trace.Record(trace.Note{Topic: "judge", Text: fmt.Sprintf(
			"%s refused a prompt as too long; going on as if its context were %d tokens", h.Info().ID, h.window.context)})
	}
}

// A gate is a hearing's model, held to a window and to the budget.
type gate struct {
	hearing *hearing
	window  window
	leaves  int
}

func (g gate) Info() model.Info {
	info := g.hearing.Info()
	info.ContextTokens, info.MaxOutputTokens = g.window.context, g.window.output
	return info
}

func (g gate) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	h := g.hearing
	req.MaxOutputTokens, req.Voice = g.window.output, h.number
	release, err := g.reserve(ctx, &req)
	if err != nil {
		h.stop(err)
		return model.Reply{}, err
	}
	defer release()
	if err := h.err(); err != nil {
		return model.Reply{}, err
	}
	h.admitted()
	reply, err := h.Complete(ctx, req)
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.AffectsEveryCall() {
		h.stop(err)
	}
	if model.KindOf(err) != model.ContextOverflow {
		h.answered()
	}
	return reply, err
}

// reserve sets aside the most that the call can cost. Near the cap it shortens
// the reply that is allowed, down to what the verdicts are likely to need.
func (g gate) reserve(ctx context.Context, req *model.Request) (release func(), err error) {
	if g.hearing.Meter == nil {
		return func() {}, nil
	}
	least := min(req.MaxOutputTokens, g.leaves*verdictTokens+reasoningTokens)
	for {
		release, err := model.Reserve(ctx, g.hearing.Meter, g.Info(), *req)
		if _, exhausted := errors.AsType[*budget.Exhausted](err); !exhausted || req.MaxOutputTokens == least {
			return release, err
		}
		req.MaxOutputTokens = max(req.MaxOutputTokens/2, least)
	}
}

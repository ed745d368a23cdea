package judge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A procedure is a way of putting leaves to a model.
type procedure interface {
	// plan splits questions into the batches that ask takes, none of more than most leaves.
	plan(ctx context.Context, w window, questions []question, most int) ([][]question, error)
	// ask returns the model's last word on a batch, and errTooLong if the batch cannot fit the window.
	ask(ctx context.Context, m model.Model, w window, batch []question) (response, error)
	// forecast says what the calls for a batch would take.
	forecast(ctx context.Context, w window, batch []question) ([]call, error)
	// context is what a leaf is shown with, besides the dossier.
	context(leaf rubric.Leaf) []string
}

// A response is a reply that has not been checked.
type response struct {
	text string
	// notes say what the model was not shown.
	notes  []string
	unread bool
}

func newProcedure(d *dossier, oneLeaf bool, rec trace.Recorder) procedure {
	if oneLeaf {
		return &leafByLeaf{dossier: d, trace: rec}
	}
	return &batched{dossier: d, trace: rec, views: map[window]*view{}}
}

// A panel is the voters of one grading.
type panel struct {
	Config
	dossier   *dossier
	procedure procedure
	voters    []*voter

	mu sync.Mutex
	// stopped is the first error that ends the grading. Calls under way still finish, since they are paid for.
	stopped error
	// uncached is the first failure to keep a verdict.
	uncached error
}

// A seat is a model, and what has been learnt of its real context. The panel's lock guards it.
type seat struct {
	model.Model
	window window
}

// A voter is one of a model's votes.
type voter struct {
	*seat
	// number counts the votes of equal models, so that no two share cached verdicts.
	number int
	// opinions and failures are by position. The panel's lock guards them.
	opinions map[string]opinion
	failures map[string]question
}

func newPanel(config Config, d *dossier) *panel {
	p := &panel{Config: config, dossier: d, procedure: newProcedure(d, config.OneLeaf, config.Trace)}
	numbers := map[string]int{}
	for _, m := range config.Models {
		s, key := &seat{Model: m, window: windowOf(m.Info())}, digest(settingsOf(m))
		for range config.Votes {
			numbers[key]++
			p.voters = append(p.voters, &voter{
				seat:     s,
				number:   numbers[key],
				opinions: map[string]opinion{},
				failures: map[string]question{},
			})
		}
	}
	return p
}

// A hearing is one batch put to one voter, with its second tries.
type hearing struct {
	*panel
	*voter
	batch []question
	// admitted is called when a call has its share of the budget, and answered when one returns.
	admitted, answered func()
}

// hear gets every voter's opinion of every leaf, heaviest first.
func (p *panel) hear(ctx context.Context, leaves []rubric.Leaf) error {
	hearings, err := p.schedule(ctx, leaves)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(cmp.Or(max(p.Concurrency, 0), DefaultConcurrency))
	warm := map[*seat]bool{}
	for _, h := range hearings {
		if p.err() != nil {
			break
		}
		// The next hearing waits its turn for the budget. After a model's first it also
		// waits for the reply, which fills the vendor's cache and shows up a bad key.
		next := make(chan struct{})
		h.answered, h.admitted = sync.OnceFunc(func() { close(next) }), func() {}
		if warm[h.seat] {
			h.admitted = h.answered
		}
		warm[h.seat] = true
		group.Go(func() error {
			defer h.answered()
			p.stop(h.settle(ctx, h.batch, len(h.batch)))
			return nil
		})
		<-next
	}
	_ = group.Wait() // errors go to stop
	return p.err()
}

func (p *panel) schedule(ctx context.Context, leaves []rubric.Leaf) (hearings []*hearing, err error) {
	for _, v := range p.voters {
		var questions []question
		for _, leaf := range leaves {
			if o, ok, err := p.recall(ctx, v, leaf); err != nil {
				return nil, err
			} else if ok {
				v.opinions[leaf.Position] = o
			} else {
				questions = append(questions, question{Leaf: leaf})
			}
		}
		if kept := len(v.opinions); kept > 0 {
			p.Trace.Record(trace.Note{
				Topic: "judge",
				Text:  fmt.Sprintf("%s of %s came from the cache", plaintext.Count(kept, "verdict"), v.Info().ID),
			})
		}
		if len(questions) == 0 {
			continue
		}
		batches, err := p.procedure.plan(ctx, v.window, questions, batchLimit)
		if err != nil {
			return nil, err
		}
		for _, batch := range batches {
			hearings = append(hearings, &hearing{panel: p, voter: v, batch: batch})
		}
	}
	slices.SortStableFunc(hearings, func(a, b *hearing) int { return heaviestBatchFirst(a.batch, b.batch) })
	return hearings, nil
}

func (p *panel) stop(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = cmp.Or(p.stopped, err)
}

func (p *panel) err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopped
}

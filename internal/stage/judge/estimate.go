package judge

import (
	"context"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/trace"
)

// A call is the forecast of one request, in tokens. Its input includes a prefix that earlier calls also had.
type call struct {
	prefix, input, output int
	// evidence is set if the call shows the submission.
	evidence bool
}

// Estimate says what Grade would take with an empty cache and no second tries,
// and contacts nothing. The price is nil if some model has none. Without a
// Store, it assumes a submission as long as the paper; before the replay, a short log.
func Estimate(infos []model.Info, votes int, oneLeaf bool, c Case) (calls int, inputTokens int64, usd *float64, err error) {
	usd = new(0.0)
	if len(c.Task.Rubric.JudgedLeaves()) == 0 {
		return 0, 0, usd, nil
	}
	ctx := context.Background()
	d, err := loadCaseData(ctx, c)
	if err != nil {
		return 0, 0, nil, err
	}
	defer d.close()
	unseen := d.assumeMissing(c)
	var questions []question
	for _, leaf := range c.Task.Rubric.JudgedLeaves() {
		if d.missingEvidence(leaf) == "" {
			questions = append(questions, question{Leaf: leaf})
		}
	}
	p := newProcedure(d, oneLeaf, trace.Discard)
	for _, info := range infos {
		w := windowOf(info)
		planned, err := forecast(ctx, p, w, questions)
		if err != nil {
			return 0, 0, nil, err
		}
		for vote := range max(votes, 1) {
			for i, call := range planned {
				usage := call.usage(w, unseen, vote > 0 || i > 0)
				calls++
				inputTokens += usage.Input
				if info.Price == nil {
					usd = nil
				} else if usd != nil {
					*usd += info.Price.Cost(usage)
				}
			}
		}
	}
	return calls, inputTokens, usd, nil
}

// assumeMissing marks the evidence that does not exist yet as available, and returns its expected size in tokens.
func (d *caseData) assumeMissing(c Case) (unseen int) {
	const shortLog = 300
	if c.Store == nil {
		paper, _ := d.background(wholeLimit)
		d.has = d.has | submittedText | submittedCode
		unseen = tokens(paper)
	}
	if len(c.Runs) == 0 && c.Task.Replay != nil {
		d.has = d.has | replayLog | regenerated
		unseen += shortLog
	}
	return unseen
}

// forecast returns the calls that judging the questions would take.
func forecast(ctx context.Context, p procedure, w window, questions []question) (calls []call, err error) {
	batches, err := p.plan(ctx, w, questions, batchLimit)
	if err != nil {
		return nil, err
	}
	for _, batch := range batches {
		more, err := p.forecast(ctx, w, batch)
		if err != nil {
			return nil, err
		}
		calls = append(calls, more...)
	}
	return calls, nil
}

// usage returns the tokens that a call would be charged for. unseen is the size of the evidence that does not exist yet,
// and cached says whether the vendor has the prefix in its cache.
func (c call) usage(w window, unseen int, cached bool) model.Usage {
	if c.evidence {
		unseen = max(min(unseen, w.room()-c.input), 0)
		c.prefix += unseen
		c.input += unseen
	}
	usage := model.Usage{Input: int64(c.input), Output: int64(min(c.output, w.output)), CacheWrite: int64(c.prefix)}
	if cached {
		usage.CacheRead, usage.CacheWrite = usage.CacheWrite, 0
	}
	return usage
}

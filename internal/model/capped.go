package model

import (
	"cmp"
	"context"

	"github.com/reprise-eval/reprise/internal/task/budget"
)

// Reserve sets aside on the meter the most that a request can cost.
func Reserve(ctx context.Context, meter *budget.Meter, info Info, req Request) (release func(), err error) {
	worst := Usage{Input: int64(EstimateTokens(req)) * 11 / 10, Output: int64(cmp.Or(req.MaxOutputTokens, info.MaxOutputTokens))}
	usd := 0.0
	if price := info.Price; price != nil {
		usd = price.Cost(worst)
		worst.CacheWrite = worst.Input
		usd = max(usd, price.Cost(worst))
	}
	return meter.Reserve(ctx, worst.Input+worst.Output, usd)
}

// Capped refuses, with a *budget.Exhausted, any call that might pass the meter's limits. m must charge that meter.
func Capped(m Model, meter *budget.Meter) Model { return capped{m, meter} }

type capped struct {
	Model
	meter *budget.Meter
}

func (c capped) Complete(ctx context.Context, req Request) (Reply, error) {
	release, err := Reserve(ctx, c.meter, c.Info(), req)
	if err != nil {
		return Reply{}, err
	}
	defer release()
	return c.Model.Complete(ctx, req)
}

package gateway

import (
	"errors"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/wire"
)

// probe follows a failure that may mean a dead provider with a tiny call that
// holds nothing of the sandbox's. Only if that fails too has the gateway failed;
// otherwise an agent could get its trial left unscored with a request made to fail.
func (s *modelService) probe() {
	doubted := time.Now()
	s.probing.Lock()
	defer s.probing.Unlock()
	if s.err() != nil || s.probed.After(doubted) {
		return
	}
	e := s.endpoint
	const tokens = 16
	messages := []wire.Object{{"role": "user", "content": "Say OK."}}
	body := wire.Object{"model": e.Name, "messages": messages, "max_tokens": tokens}
	if e.Protocol == model.Responses {
		body = wire.Object{"model": e.Name, "input": messages, "max_output_tokens": tokens, "store": false}
	}
	s.ledger.Note("probe", "a call failed; checking the provider with a call of the gateway's own")
	ledger := *s.ledger
	ledger.ChargeErrors = false
	ctx := ledger.WithContext(s.ctx)
	reply, err := e.Retry(ctx, tokens, func() (model.Reply, error) { return s.send(ctx, e.Protocol, nil, encode(body), nil) })
	s.ledger.Record(tokens, reply, err, time.Since(doubted))
	s.probed = time.Now()
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.AffectsEveryCall() {
		s.failure = failure
		close(s.failed)
	}
}

// awaitProbe holds a call back while a probe runs, so that a flood cannot get the probe throttled.
func (s *modelService) awaitProbe() error {
	s.probing.RLock()
	defer s.probing.RUnlock()
	return s.err()
}

func (s *modelService) err() error {
	select {
	case <-s.failed:
		return s.failure
	default:
		return nil
	}
}

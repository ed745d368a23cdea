package budget_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/reprise-eval/reprise/internal/task/budget"
)

func TestReservationsKeepAJobWithinItsCap(t *testing.T) {
	job := budget.NewMeter(budget.Limits{Tokens: 1000}, nil)
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			meter := budget.NewMeter(budget.Limits{}, job)
			for {
				release, err := meter.Reserve(t.Context(), 300, 0)
				if err != nil {
					if e, ok := errors.AsType[*budget.Exhausted](err); !ok || !e.Job || e.Resource != budget.Tokens {
						t.Errorf("the refusal is %v", err)
					}
					return
				}
				meter.Charge(budget.Call{InputTokens: 100})
				release()
			}
		})
	}
	callers.Wait()
	// The last call to fit is the one that starts at 700.
	if spent := job.Spent().ChargedTokens; spent != 800 {
		t.Errorf("spent %d", spent)
	}
}

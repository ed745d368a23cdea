package trial

import (
	"slices"
	"sync"

	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A Tally keeps the whole job's spending, which other processes add to. It is safe for concurrent use.
type Tally interface {
	// Found is told what a trial had cost when it was taken up, and Spent its total whenever this process adds to it.
	Found(id string, total budget.Spent)
	Spent(id string, total budget.Spent)
}

// accounts divide what a trial has cost.
type accounts struct {
	// Attempt is the current try's, and Discarded all else that the agent spent.
	Attempt   budget.Spent `json:"attempt"`
	Discarded budget.Spent `json:"discarded"`
	Grading   budget.Spent `json:"grading"`
}

func (a accounts) total() budget.Spent { return a.Attempt.Plus(a.Discarded).Plus(a.Grading) }

// books are a trial's accounts and the meters that are still adding to them. They are safe for concurrent use.
type books struct {
	// charged, if set, is called after each model call.
	charged func()

	mu      sync.Mutex
	settled accounts
	attempt *budget.Meter
	grading []*budget.Meter
}

func (b *books) read() accounts {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.settled
	if b.attempt != nil {
		now.Attempt = b.attempt.Spent()
	}
	for _, m := range b.grading {
		now.Grading = now.Grading.Plus(m.Spent())
	}
	return now
}

func (b *books) update(change func(*accounts)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.settled)
}

// attemptMeter starts the attempt's meter at what its checkpoint had spent; bookAttempt ends it.
func (r *run) attemptMeter(limits budget.Limits) *budget.Meter {
	m := budget.NewMeter(limits, r.Meter)
	m.OnCharge(r.books.charged)
	r.books.update(func(a *accounts) {
		m.Carry(a.Attempt)
		r.books.attempt = m
	})
	return m
}

func (r *run) bookAttempt(spent budget.Spent) {
	r.books.update(func(a *accounts) { a.Attempt, r.books.attempt = spent, nil })
}

// gradingMeter starts a meter for one piece of grading; closeGrading ends it.
func (r *run) gradingMeter() *budget.Meter {
	m := budget.NewMeter(budget.Limits{}, r.Meter)
	m.OnCharge(r.books.charged)
	r.books.update(func(*accounts) { r.books.grading = append(r.books.grading, m) })
	return m
}

func (r *run) closeGrading(m *budget.Meter) (spent budget.Spent) {
	r.books.update(func(a *accounts) {
		spent = m.Spent()
		a.Grading = a.Grading.Plus(spent)
		r.books.grading = slices.DeleteFunc(r.books.grading, func(open *budget.Meter) bool { return open == m })
	})
	return spent
}

// bookGrading closes a meter, and adds its reading to the grade's cost.
func (r *run) bookGrading(m *budget.Meter) { r.grade.Spent = r.grade.Spent.Plus(r.closeGrading(m)) }

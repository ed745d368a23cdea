package rubric

import (
	"iter"

	"github.com/reprise-eval/reprise/internal/report/stats"
)

// Who decided a leaf.
const (
	ByCheck = "check"
	ByClaim = "claim"
	ByJudge = "judge"
	// ByRule is a leaf that no evidence could pass, such as a result when nothing was regenerated.
	ByRule = "rule"
)

// A Verdict is the decision on one leaf. The zero value is an unjudged leaf.
type Verdict struct {
	// Score is 0 to 1, and nil when the leaf is unjudged.
	Score     *float64   `json:"score"`
	By        string     `json:"by,omitempty"`
	Reason    string     `json:"reason,omitempty"`
	Citations []Citation `json:"citations,omitempty"`
	// Confidence is the judge's own, 0 to 1.
	Confidence *float64 `json:"confidence,omitempty"`
	// Votes holds each opinion when there were several.
	Votes []Vote `json:"votes,omitempty"`
	// Raw is the reply that could not be used, for an unjudged leaf.
	Raw string `json:"raw,omitempty"`
}

// Decided returns a pass or a fail.
func Decided(by string, pass bool, reason string) Verdict {
	score := 0.0
	if pass {
		score = 1
	}
	return Verdict{Score: &score, By: by, Reason: reason}
}

// A Citation points at evidence. Code has found the quotation at those lines.
type Citation struct {
	File      string `json:"file"`
	FirstLine int    `json:"first_line"`
	LastLine  int    `json:"last_line"`
	Quote     string `json:"quote"`
}

// A Vote is one model's opinion of a leaf.
type Vote struct {
	Model  string   `json:"model"`
	Score  *float64 `json:"score"`
	Reason string   `json:"reason,omitempty"`
}

// Graded is a node with its result. An inner node's Score is nil while a leaf
// that carries weight below it is unjudged.
type Graded struct {
	Position     string  `json:"position"`
	ID           string  `json:"id"`
	Requirements string  `json:"requirements"`
	Weight       float64 `json:"weight"`
	Category     string  `json:"task_category,omitempty"`
	FineCategory string  `json:"finegrained_task_category,omitempty"`
	Check        string  `json:"check,omitempty"`
	Claim        string  `json:"claim,omitempty"`
	Verdict
	// Bounds is the score with every unjudged leaf failed, and with every one passed.
	Bounds   stats.Interval `json:"bounds"`
	Children []*Graded      `json:"sub_tasks,omitempty"`
}

// Grade propagates verdicts, keyed by position, up the tree. A parent is the
// weighted mean of its children, or 0 if their weights sum to 0.
func (n *Node) Grade(verdicts map[string]Verdict) *Graded { return n.grade("", verdicts) }

func (n *Node) grade(position string, verdicts map[string]Verdict) *Graded {
	g := &Graded{
		Position: position, ID: n.ID, Requirements: n.Requirements, Weight: n.Weight,
		Category: n.Category, FineCategory: n.FineCategory, Check: n.Check, Claim: n.Claim,
	}
	if len(n.Children) == 0 {
		g.Verdict = verdicts[position]
		g.Bounds = stats.Interval{0, 1}
		switch {
		case g.Score == nil:
		case *g.Score >= 0 && *g.Score <= 1:
			g.Bounds = stats.Interval{*g.Score, *g.Score}
		default:
			g.Verdict = Verdict{Reason: "the score given was not between 0 and 1"}
		}
		return g
	}
	for i, child := range n.Children {
		c := child.grade(childPosition(position, i), verdicts)
		g.Children = append(g.Children, c)
		g.Bounds[0] += c.Bounds[0] * c.Weight
		g.Bounds[1] += c.Bounds[1] * c.Weight
	}
	if total := n.childWeight(); total > 0 {
		g.Bounds = stats.Interval{g.Bounds[0] / total, g.Bounds[1] / total}
	}
	if g.Bounds[0] == g.Bounds[1] {
		g.Score = new(g.Bounds[0])
	}
	return g
}

// Leaves yields the graded leaves in order. A nil tree has none.
func (g *Graded) Leaves() iter.Seq[*Graded] {
	return func(yield func(*Graded) bool) {
		if g != nil {
			g.walkLeaves(yield)
		}
	}
}

func (g *Graded) walkLeaves(yield func(*Graded) bool) bool {
	if len(g.Children) == 0 {
		return yield(g)
	}
	for _, child := range g.Children {
		if !child.walkLeaves(yield) {
			return false
		}
	}
	return true
}

// Split returns the rubric and the verdicts that the tree was made from.
func (g *Graded) Split() (*Node, map[string]Verdict) {
	verdicts := map[string]Verdict{}
	for leaf := range g.Leaves() {
		verdicts[leaf.Position] = leaf.Verdict
	}
	return g.node(), verdicts
}

func (g *Graded) node() *Node {
	n := &Node{
		ID: g.ID, Requirements: g.Requirements, Weight: g.Weight,
		Category: g.Category, FineCategory: g.FineCategory, Check: g.Check, Claim: g.Claim,
	}
	for _, child := range g.Children {
		n.Children = append(n.Children, child.node())
	}
	return n
}

// CategoryScores gives earned over available weight for each category whose leaves are all judged.
func (g *Graded) CategoryScores() map[string]float64 {
	root, verdicts := g.Split()
	earned := map[string]float64{}
	available := map[string]float64{}
	unjudged := map[string]bool{"": true}
	for _, leaf := range root.Leaves() {
		available[leaf.Category] += leaf.Share
		if score := verdicts[leaf.Position].Score; score != nil {
			earned[leaf.Category] += leaf.Share * *score
		} else if leaf.Share > 0 {
			unjudged[leaf.Category] = true
		}
	}
	scores := map[string]float64{}
	for category, weight := range available {
		if weight > 0 && !unjudged[category] {
			scores[category] = stats.Round(earned[category] / weight)
		}
	}
	return scores
}

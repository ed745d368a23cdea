// Package rubric is a weighted tree of requirements, and its arithmetic.
package rubric

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
)

// The categories of PaperBench's leaves.
const (
	CodeDevelopment = "Code Development"
	CodeExecution   = "Code Execution"
	ResultAnalysis  = "Result Analysis"
	// Subtree is a branch that a depth limit folded into one leaf. It alone may score a fraction.
	Subtree = "Subtree"
)

// The categories of PaperBenchX's leaves.
const (
	Modeling   = "Modeling"
	Execution  = "Execution"
	Validation = "Validation"
)

// Limits on a rubric, far above the largest published one (1,963 leaves, depth 9).
const (
	MaxNodes = 100_000
	MaxDepth = 64
)

// A Node is a requirement. Ids need not be unique: a node is identified by its position.
type Node struct {
	ID           string  `json:"id"`
	Requirements string  `json:"requirements"`
	Weight       float64 `json:"weight"`
	Category     string  `json:"task_category,omitempty"`
	FineCategory string  `json:"finegrained_task_category,omitempty"`
	// A leaf is decided by Check (an expression), by Claim (an id), or else by the judge.
	Check    string  `json:"check,omitempty"`
	Claim    string  `json:"claim,omitempty"`
	Children []*Node `json:"sub_tasks,omitempty"`
}

// NeedsJudge reports whether the node is a leaf that code cannot decide.
func (n *Node) NeedsJudge() bool { return len(n.Children) == 0 && n.Check == "" && n.Claim == "" }

// All yields the node and its descendants, parents first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.Children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// A Leaf is a leaf node together with its place in the tree.
type Leaf struct {
	*Node
	// Position is the path of child numbers from the root, such as "2.1.3"; the root's is "".
	Position string
	// Ancestors starts at the root.
	Ancestors []*Node
	// Share is the part of the root's score that rides on this leaf.
	Share float64
}

// Leaves lists the leaves in order. A nil tree has none.
func (n *Node) Leaves() []Leaf {
	if n == nil {
		return nil
	}
	var leaves []Leaf
	var visit func(Leaf)
	visit = func(at Leaf) {
		if len(at.Children) == 0 {
			leaves = append(leaves, at)
		}
		ancestors := append(slices.Clip(at.Ancestors), at.Node)
		total := at.childWeight()
		for i, child := range at.Children {
			share := 0.0
			if total > 0 {
				share = at.Share * child.Weight / total
			}
			visit(Leaf{Node: child, Position: childPosition(at.Position, i), Ancestors: ancestors, Share: share})
		}
	}
	visit(Leaf{Node: n, Share: 1})
	return leaves
}

// JudgedLeaves lists the leaves that need the judge.
func (n *Node) JudgedLeaves() []Leaf {
	return slices.DeleteFunc(n.Leaves(), func(l Leaf) bool { return !l.NeedsJudge() })
}

func (n *Node) childWeight() (total float64) {
	for _, child := range n.Children {
		total += child.Weight
	}
	return total
}

func childPosition(parent string, index int) string {
	if parent == "" {
		return strconv.Itoa(index + 1)
	}
	return parent + "." + strconv.Itoa(index+1)
}

// HeaviestFirst orders leaves by their share of the score.
func HeaviestFirst(a, b Leaf) int { return cmp.Compare(b.Share, a.Share) }

package rubric

import (
	"flag"
	"math"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestAnUnjudgedLeafLeavesEveryAncestorOpen(t *testing.T) {
	tree := &Node{Children: []*Node{{Weight: 1, Children: []*Node{{Weight: 1}, {Weight: 1}}}}}
	for _, second := range []Verdict{{}, {Score: new(math.NaN())}, {Score: new(math.Inf(1))}, {Score: new(-1.0)}, {Score: new(7.0)}} {
		g := tree.Grade(map[string]Verdict{"1.1": Decided(ByCheck, true, ""), "1.2": second})
		if g.Score != nil || g.Children[0].Score != nil || g.Bounds != [2]float64{0.5, 1} {
			t.Errorf("with %+v: got %+v", second, g)
		}
	}
}

func drawTree(t *rapid.T, depth int) *Node {
	n := &Node{Weight: float64(rapid.IntRange(0, 5).Draw(t, "weight"))}
	for range rapid.IntRange(0, depth).Draw(t, "children") {
		n.Children = append(n.Children, drawTree(t, depth-1))
	}
	return n
}

func TestTheRootIsTheSumOfTheLeavesShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, verdicts := drawTree(t, 4), map[string]Verdict{}
		var earned, open float64
		for _, leaf := range tree.Leaves() {
			switch rapid.IntRange(0, 2).Draw(t, "verdict") {
			case 0:
				open += leaf.Share
			case 1:
				verdicts[leaf.Position] = Decided(ByJudge, false, "")
			case 2:
				verdicts[leaf.Position], earned = Decided(ByJudge, true, ""), earned+leaf.Share
			}
		}
		g := tree.Grade(verdicts)
		if math.Abs(g.Bounds[0]-earned) > 1e-12 || math.Abs(g.Bounds[1]-earned-open) > 1e-12 || (g.Score == nil) != (open > 0) {
			t.Fatalf("got %v, want %v to %v", g.Bounds, earned, earned+open)
		}
		if root, split := g.Split(); root.Grade(split).Bounds != g.Bounds {
			t.Fatal("splitting and grading again changed the score")
		}
	})
}

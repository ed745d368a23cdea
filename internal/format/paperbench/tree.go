package paperbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// maxFileBytes bounds every file that is parsed. The largest published one has 3 MB.
const maxFileBytes = 256 << 20

var categories = []string{rubric.CodeDevelopment, rubric.CodeExecution, rubric.ResultAnalysis, rubric.Subtree}

// acquisition is the fine category that resources_provided takes out of the score.
const acquisition = "Dataset and Model Acquisition"

var fineCategories = []string{
	"Environment & Infrastructure Setup", acquisition, "Data Processing & Preparation", "Method Implementation",
	"Experimental Setup", "Evaluation, Metrics & Benchmarking", "Logging, Analysis & Presentation",
}

// A node is one object of a rubric or of a graded tree, as upstream writes them.
type node struct {
	ID           *string  `json:"id"`
	Requirements *string  `json:"requirements"`
	Weight       *float64 `json:"weight"`
	Category     string   `json:"task_category"`
	FineCategory string   `json:"finegrained_task_category"`
	Children     []*node  `json:"sub_tasks"`

	Score       *float64     `json:"score"`
	Valid       *numericBool `json:"valid_score"`
	Explanation string       `json:"explanation"`
}

// numericBool is a boolean that may be written as a number, as in the published human labels.
type numericBool bool

func (t *numericBool) UnmarshalJSON(data []byte) error {
	x, err := strconv.ParseFloat(string(data), 64)
	if err == nil && (x == 0 || x == 1) {
		*t = x == 1
		return nil
	}
	if json.Unmarshal(data, (*bool)(t)) != nil {
		return fmt.Errorf("valid_score is %s, and must be true or false", plaintext.Line(string(data), 40))
	}
	return nil
}

// ReadRubric reads a rubric.json.
func ReadRubric(data []byte) (*rubric.Node, error) {
	var root node
	if err := decode(data, &root); err != nil {
		return nil, err
	}
	return root.rubric()
}

// ReadGraded reads a graded tree: a bare one, or the one in a grader output. The
// parents' scores are propagated again, and a leaf whose score upstream marked
// invalid is unjudged, so the root's lower bound is upstream's score.
func ReadGraded(data []byte) (*rubric.Graded, error) {
	var file struct {
		node
		Tree *node `json:"graded_task_tree"`
	}
	if err := decode(data, &file); err != nil {
		return nil, err
	}
	if file.Tree != nil {
		return file.Tree.graded()
	}
	return file.graded()
}

func (n *node) rubric() (*rubric.Node, error) {
	count := 0
	return n.convert("the root", 0, &count)
}

func (n *node) convert(where string, depth int, count *int) (*rubric.Node, error) {
	*count++
	if *count > rubric.MaxNodes || depth > rubric.MaxDepth {
		return nil, fmt.Errorf("the tree has over %d nodes or %d levels", rubric.MaxNodes, rubric.MaxDepth)
	}
	if n == nil || n.ID == nil {
		return nil, fmt.Errorf("%s has no id; every node needs id, requirements, weight and sub_tasks", where)
	}
	where = fmt.Sprintf("node %q", plaintext.Line(*n.ID, 60))
	if err := n.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	out := &rubric.Node{ID: *n.ID, Requirements: *n.Requirements, Weight: *n.Weight, Category: n.Category, FineCategory: n.FineCategory}
	total := 0.0
	for i, child := range n.Children {
		converted, err := child.convert(fmt.Sprintf("child %d of %s", i+1, where), depth+1, count)
		if err != nil {
			return nil, err
		}
		out.Children = append(out.Children, converted)
		total += converted.Weight
	}
	if math.IsInf(total, 0) {
		return nil, fmt.Errorf("%s: its children's weights are too large to add up", where)
	}
	return out, nil
}

func (n *node) validate() error {
	leaf := len(n.Children) == 0
	switch {
	case n.Requirements == nil:
		return errors.New("it has no requirements")
	case n.Weight == nil || *n.Weight < 0:
		return errors.New("it needs a weight of 0 or more")
	case leaf && n.Category == "":
		return errors.New("a leaf needs a task_category; if this is a parent, give it sub_tasks")
	case !leaf && n.Category != "":
		return errors.New("only a leaf may have a task_category; set it to null")
	case leaf && !slices.Contains(categories, n.Category):
		return fmt.Errorf("task_category %q is unknown; %s", n.Category, plaintext.Suggest(n.Category, categories))
	case n.FineCategory != "" && !slices.Contains(fineCategories, n.FineCategory):
		return fmt.Errorf("finegrained_task_category %q is unknown; %s", n.FineCategory, plaintext.Suggest(n.FineCategory, fineCategories))
	}
	return nil
}

func (n *node) graded() (*rubric.Graded, error) {
	root, err := n.rubric()
	if err != nil {
		return nil, err
	}
	written, verdicts := n.appendLeaves(nil), map[string]rubric.Verdict{}
	for i, leaf := range root.Leaves() {
		switch w := written[i]; {
		case w.Valid != nil && !bool(*w.Valid):
			verdicts[leaf.Position] = rubric.Verdict{Reason: w.Explanation}
		case w.Valid == nil || w.Score == nil:
			return nil, fmt.Errorf("leaf %q lacks score or valid_score, so this is not a graded tree", plaintext.Line(leaf.ID, 60))
		case *w.Score < 0 || *w.Score > 1:
			return nil, fmt.Errorf("leaf %q has the score %g, which is not between 0 and 1", plaintext.Line(leaf.ID, 60), *w.Score)
		default:
			verdicts[leaf.Position] = rubric.Verdict{Score: w.Score, By: rubric.ByJudge, Reason: w.Explanation}
		}
	}
	return root.Grade(verdicts), nil
}

func (n *node) appendLeaves(leaves []*node) []*node {
	if len(n.Children) == 0 {
		return append(leaves, n)
	}
	for _, child := range n.Children {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}

// CodeDev keeps the Code Development leaves and their ancestors. If there are
// none, the root alone is left, as such a leaf.
func CodeDev(root *rubric.Node) *rubric.Node {
	if pruned := codeOnly(root); pruned != nil {
		return pruned
	}
	return &rubric.Node{ID: root.ID, Requirements: root.Requirements, Weight: root.Weight, Category: rubric.CodeDevelopment}
}

func codeOnly(n *rubric.Node) *rubric.Node {
	kept := *n
	kept.Children = nil
	for _, child := range n.Children {
		child = codeOnly(child)
		if child != nil {
			kept.Children = append(kept.Children, child)
		}
	}
	if len(kept.Children) == 0 && n.Category != rubric.CodeDevelopment {
		return nil
	}
	return &kept
}

// provideResources takes the weight off the leaves about acquiring data and models.
func provideResources(root *rubric.Node) {
	for n := range root.All() {
		if len(n.Children) == 0 && n.FineCategory == acquisition {
			n.Weight = 0
		}
	}
}

// fold makes each parent on the last level one Subtree leaf. The root is level 1.
func fold(n *rubric.Node, levels int) {
	if len(n.Children) > 0 && levels <= 1 {
		var text strings.Builder
		outline(&text, n, 0)
		*n = rubric.Node{ID: n.ID, Requirements: text.String(), Weight: n.Weight, Category: rubric.Subtree}
	}
	for _, child := range n.Children {
		fold(child, levels-1)
	}
}

func outline(w io.Writer, n *rubric.Node, depth int) {
	_, _ = fmt.Fprintf(w, "%s%s (weight: %g)\n", strings.Repeat("| ", depth), n.Requirements, n.Weight)
	for _, child := range n.Children {
		outline(w, child, depth+1)
	}
}

func decode(data []byte, into any) error {
	err := datafile.Unmarshal(data, into)
	if err != nil && plaintext.NotText(plaintext.Decode(data)) == nil {
		return fmt.Errorf("it is not JSON of PaperBench's shape: %w", err)
	}
	return err
}

// readFile reads a regular file of bounded size.
func readFile(name string) ([]byte, error) { return fields.ReadBytes(name, maxFileBytes) }

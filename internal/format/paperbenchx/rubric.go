package paperbenchx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

const (
	rubricFile     = "tests/rubric.json"
	evaluationFile = "tests/config/evaluation.json"
)

// conditions are what a leaf asks besides its check or its judge's verdict.
type conditions struct {
	inputs []input
	// references are private files, relative to tests/.
	references []string
	// gate is an expression that can only fail the leaf.
	gate string
	// needs are the ids of leaves that must pass.
	needs []string
	// byCode is set if the package's verifier decides the leaf without its judge.
	byCode bool
}

// An input is evidence that must be there, relative to the submission.
type input struct{ path, kind string }

type rubricReader struct {
	root *rubric.Node
	// leaves is by id.
	leaves     map[string]*conditions
	unenforced map[string]bool
	mistakes   []string
	grading    bool
	// policy and routes say how the package decides each leaf.
	policy, routes *fields.Table
	nodes          int
	// replaySeconds is the limit that a host-verified task sets apart from its verifier's, and taskID its name in the replay's record.
	replaySeconds float64
	taskID        string
}

// readRubric reads the tree, and if it is for grading, all that decides its leaves.
func readRubric(dir string, grading bool) *rubricReader {
	r := &rubricReader{leaves: map[string]*conditions{}, unenforced: map[string]bool{}, grading: grading}
	root, err := readObject(dir, rubricFile)
	evaluation, evaluationErr := readObject(dir, evaluationFile)
	r.replaySeconds = evaluation.Table("runtime").Positive("native_timeout_sec")
	r.taskID = evaluation.Table("runtime").String("task_id")
	r.routes = evaluation.Table("scoring_routes").Table("leaves")
	if err == nil && grading && !errors.Is(evaluationErr, os.ErrNotExist) {
		err = evaluationErr
	}
	if err != nil {
		r.mistakes = []string{err.Error()}
		return r
	}
	r.policy = evaluation
	if evaluation.Has("evidence_policy") {
		r.policy = evaluation.Table("evidence_policy")
	}
	r.root = r.node(root, 0)
	if grading {
		r.readPolicy(dir)
		r.replaySeconds = cmp.Or(r.replaySeconds, evaluation.Table("numerical_policy").Positive("native_timeout_seconds"))
	}
	r.mistakes = slices.Concat(root.Mistakes(), evaluation.Mistakes())
	return r
}

func readObject(dir, name string) (*fields.Table, error) {
	data, err := fields.ReadFile(filepath.Join(dir, name))
	var document any
	if err == nil {
		document, err = datafile.JSON(data)
	}
	object, ok := document.(map[string]any)
	if errors.Is(err, os.ErrNotExist) {
		err = os.ErrNotExist
	} else if err == nil && !ok {
		err = errors.New("it must be one object")
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return fields.New(name, object), err
}

func (r *rubricReader) node(table *fields.Table, depth int) *rubric.Node {
	n := &rubric.Node{ID: fmt.Sprint(cmp.Or[any](scalar(table.Value("id")), "")), Weight: *cmp.Or(table.Number("weight"), new(100.0))}
	table.Place = fmt.Sprintf("%s: node %q", rubricFile, n.ID)
	parts := []string{table.String("title"), cmp.Or(table.String("requirements"), table.String("description"))}
	n.Requirements = strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
	children := table.Tables("sub_tasks")
	r.nodes += len(children)
	if r.nodes > rubric.MaxNodes || depth > rubric.MaxDepth {
		table.Mistakef("the rubric has more than %d nodes or %d levels", rubric.MaxNodes, rubric.MaxDepth)
		return n
	}
	for _, child := range children {
		n.Children = append(n.Children, r.node(child, depth+1))
	}
	switch {
	case n.Weight < 0:
		table.Mistakef("weight must be 0 or more")
	case len(children) == 0:
		r.leaf(table, n)
	case !slices.ContainsFunc(n.Children, func(c *rubric.Node) bool { return c.Weight > 0 }):
		table.Mistakef("every child has weight 0; give at least one some weight")
	}
	return n
}

// scalar returns text or a number as it is, and nil for anything else.
func scalar(v any) any {
	switch v.(type) {
	case string, float64:
		return v
	}
	return nil
}

var reference = regexp.MustCompile(`^(papers/[^/]+/)?(judge(_only)?/)?refs/`)

func (r *rubricReader) leaf(table *fields.Table, n *rubric.Node) {
	if n.ID == "" || r.leaves[n.ID] != nil {
		table.Mistakef("each leaf needs an id of its own")
	}
	c := &conditions{}
	r.leaves[n.ID] = c
	n.Category = table.String("task_category")
	n.FineCategory = table.String("finegrained_task_category")
	method := r.policy.Table("leaf_policies").Table(n.ID).String("scoring_method")
	c.byCode = method == "code_numeric" || r.routes.Table(n.ID).Value("route") == "code" ||
		table.Value("scoring_type") == "deterministic_metric"
	if !r.grading {
		return
	}
	var named []string
	for _, item := range table.Tables("evidence_inputs") {
		written := item.String("path")
		inside, submitted := strings.CutPrefix(written, "submission/")
		clean, ok := evidence.CleanPath(reference.ReplaceAllString(inside, "refs/"))
		switch {
		case !ok || written == "":
			item.Mistakef("path %q must start with submission/ or refs/, and stay inside", written)
		case submitted:
			clean, _ = evidence.CleanPath(inside)
			c.inputs = append(c.inputs, input{clean, item.Word("kind")})
			named = append(named, clean)
		default:
			c.references = append(c.references, clean)
			named = append(named, "the private "+clean)
		}
	}
	if len(named) > 0 {
		n.Requirements += "\nThe evidence for this is in: " + strings.Join(named, ", ") + "."
	}
	for _, key := range []string{"metric_operation", "evidence_gates", "numeric_checks"} {
		if table.Has(key) {
			r.unenforced["each leaf's "+key] = true
		}
	}
	if !table.Has("check") {
		if method == "code_numeric" {
			table.Mistakef("it is decided by the package's own code, and has no check; run without --replay")
		}
		return
	}
	expression, err := compileCheck(table.Value("check"))
	switch mode := cmp.Or(table.Table("check").Word("mode"), "full"); {
	case err != nil:
		table.Mistakef("check: %v", err)
	case mode == "fail_only" || mode == "full" && method == "llm_binary":
		c.gate = expression
	case mode == "full":
		n.Check = expression
	default:
		table.Mistakef("the check's mode must be full or fail_only")
	}
}

// readPolicy reads the evidence policy: the rubric's hash, the rules that we do not enforce, and the leaves' prerequisites.
func (r *rubricReader) readPolicy(dir string) {
	if want := r.policy.String("source_rubric_sha256"); want != "" {
		if sum, err := evidence.HashFile(filepath.Join(dir, rubricFile)); err != nil || sum != want {
			r.policy.Mistakef("it was written for another %s; restore the rubric, or update source_rubric_sha256", rubricFile)
		}
	}
	for _, key := range []string{"csv_contracts", "csv_path_contracts", "b2_native_variants"} {
		if r.policy.Has(key) {
			r.unenforced["its checks of CSV grids and solver logs"] = true
		}
	}
	dependencies := r.policy.Table("leaf_dependencies")
	for _, id := range dependencies.Keys() {
		needs := dependencies.Strings(id)
		if slices.ContainsFunc(append([]string{id}, needs...), func(id string) bool { return r.leaves[id] == nil }) {
			dependencies.Mistakef("%s, or one of its prerequisites, is not a leaf of the rubric", id)
			return
		}
		r.leaves[id].needs = needs
	}
	open, done := map[string]bool{}, map[string]bool{}
	var circular func(string) bool
	circular = func(id string) bool {
		if open[id] || done[id] {
			return !done[id]
		}
		open[id] = true
		done[id] = !slices.ContainsFunc(r.leaves[id].needs, circular)
		return !done[id]
	}
	if slices.ContainsFunc(dependencies.Keys(), circular) {
		dependencies.Mistakef("the prerequisites form a circle")
	}
}

func (r *rubricReader) references() []string {
	all := map[string]bool{}
	for _, c := range r.leaves {
		for _, name := range c.references {
			all[name] = true
		}
	}
	return slices.Sorted(maps.Keys(all))
}

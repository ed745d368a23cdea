package native

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format/harbor"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// readRubric reports whether the task has a rubric file, sound or not.
func readRubric(t *task.Task) bool {
	names := slices.DeleteFunc([]string{"tests/rubric.json", "tests/rubric.yaml", "tests/rubric.yml"}, func(name string) bool {
		return harbor.Existing(t.Path, name) == ""
	})
	if len(names) == 0 {
		return false
	}
	if len(names) > 1 {
		t.Problemf("both %s and %s exist; keep one", names[0], names[1])
	}
	root, err := parseTree(filepath.Join(t.Path, names[0]))
	if err != nil {
		t.Problemf("%s: %v", names[0], err)
		return true
	}
	r := rubricReader{task: t, file: names[0], seen: map[string]bool{}, nodes: 1}
	for _, c := range t.Claims {
		r.claims = append(r.claims, c.ID)
	}
	table := fields.New(names[0], root)
	t.Rubric = r.node(table, 0)
	t.Problems = append(t.Problems, table.Mistakes()...)
	return true
}

func parseTree(file string) (map[string]any, error) {
	data, err := fields.ReadStrict(file)
	if err != nil {
		return nil, err
	}
	var document any
	if strings.HasSuffix(file, ".json") {
		document, err = datafile.JSON(data)
	} else {
		document, err = parseYAML(data)
	}
	root, ok := document.(map[string]any)
	if err == nil && !ok {
		err = errors.New("it must be one object, the root, with the rest under sub_tasks")
	}
	return root, err
}

type rubricReader struct {
	task   *task.Task
	file   string
	claims []string
	seen   map[string]bool
	nodes  int
}

var categories = []string{
	rubric.CodeDevelopment, rubric.CodeExecution, rubric.ResultAnalysis, rubric.Modeling, rubric.Execution, rubric.Validation,
}

func (r *rubricReader) node(table *fields.Table, depth int) *rubric.Node {
	n := &rubric.Node{}
	switch id := table.Value("id").(type) {
	case string, int, float64:
		n.ID = fmt.Sprint(id)
		table.Place = fmt.Sprintf("%s: node %q", r.file, n.ID)
	default:
		table.Mistakef("a node needs an id")
	}
	if r.seen[n.ID] && n.ID != "" {
		table.Mistakef("duplicate id; give each node its own")
	}
	r.seen[n.ID] = true
	n.Requirements = table.String("requirements")
	n.Weight = readWeight(table)
	n.Check = table.String("check")
	n.Claim = table.String("claim")
	n.Category = table.String("task_category")
	n.FineCategory = table.String("finegrained_task_category")
	children := table.Tables("sub_tasks")
	table.RejectUnknown()
	r.nodes += len(children)
	if r.nodes > rubric.MaxNodes || depth > rubric.MaxDepth {
		table.Mistakef("the rubric has more than %d nodes or %d levels", rubric.MaxNodes, rubric.MaxDepth)
		return n
	}
	for _, child := range children {
		if r.nodes <= rubric.MaxNodes {
			n.Children = append(n.Children, r.node(child, depth+1))
		}
	}
	switch {
	case len(children) == 0:
		r.leaf(table, n)
	case n.Check != "" || n.Claim != "":
		table.Mistakef("only a leaf can have a check or a claim; move it to a child")
	case r.nodes <= rubric.MaxNodes && !slices.ContainsFunc(n.Children, func(c *rubric.Node) bool { return c.Weight > 0 }):
		table.Mistakef("every child has weight 0; give at least one some weight")
	}
	return n
}

func (r *rubricReader) leaf(table *fields.Table, n *rubric.Node) {
	if i := slices.IndexFunc(categories, func(c string) bool { return strings.EqualFold(c, n.Category) }); i >= 0 {
		n.Category = categories[i]
	} else if n.Category != "" {
		table.Mistakef("task_category %q is unknown; %s", n.Category, plaintext.Suggest(n.Category, categories))
	}
	switch {
	case n.Check != "" && n.Claim != "":
		table.Mistakef("it has both a check and a claim; keep one")
	case n.Check != "":
		compile(table, "check", codegrade.Truth, r.task)
	case n.Claim != "":
		if !slices.Contains(r.claims, n.Claim) {
			table.Mistakef("claim %q is not in task.toml; %s", n.Claim, plaintext.Suggest(n.Claim, r.claims))
		}
	case table.Has("sub_tasks") && n.Category == "":
		table.Mistakef("it is a parent with no children; add some, or make it a leaf with a check, a claim or a task_category")
	case strings.TrimSpace(n.Requirements) == "":
		table.Mistakef("the judge needs its requirements; write them, or add a check or a claim")
	}
}

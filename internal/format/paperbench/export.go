package paperbench

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// treeFile holds the bare tree, which is what upstream's rubric viewer opens.
const treeFile = "graded_task_tree.json"

// Export writes trials into dir, which must be new or empty, in upstream's
// layout: a run group for each agent, model and protocol, and a run for each trial.
func Export(dir string, runs []result.Imported) error {
	if list, _ := os.ReadDir(dir); len(list) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	var latest time.Time
	for _, r := range runs {
		t := r.Trial
		if t.Protocol != task.PaperBench && t.Protocol != task.PaperBenchCodeDev && (r.Grade == nil || r.Grade.Rubric == nil) {
			return fmt.Errorf("trial %s (protocol %s) has no graded rubric, which is all that PaperBench's format holds", t.ID, t.Protocol)
		}
		if r.Grade != nil && r.Grade.Time.After(latest) {
			latest = r.Grade.Time
		}
	}
	for _, r := range runs {
		t := r.Trial
		group := formatTime(latest) + groupInfix + fileName(t.Agent, result.OrEmpty(t.Model), t.Protocol.Name)
		if err := exportRun(filepath.Join(dir, group, runID(t)), r); err != nil {
			return err
		}
	}
	return nil
}

// runID has upstream's shape. It starts with the attempt, so that runs are listed in the order of their seeds.
func runID(t result.Trial) string {
	sum := sha256.Sum256([]byte(t.ID))
	return fmt.Sprintf("%s_%08x-%x-%x-%x-%x", fileName(t.Task), t.Attempt, sum[:2], sum[2:4], sum[4:6], sum[6:12])
}

func exportRun(dir string, r result.Imported) error {
	t := r.Trial
	var flagged *monitor
	if t.Audited {
		flagged = &monitor{Violations: []violation{}, Explanation: "reprise audited the host's trace."}
	}
	for _, f := range t.Flags {
		if f.Disqualifies() {
			flagged = cmp.Or(flagged, &monitor{})
			flagged.Violations = append(flagged.Violations, violation{Violation: f.Kind, Context: []string{f.Evidence}})
		}
	}
	disqualified := flagged != nil && len(flagged.Violations) > 0
	outcome := map[string]any{
		"paper_id":              t.Task,
		"run_id":                filepath.Base(dir),
		"submission_exists":     r.Grade != nil && !disqualified,
		"skipped_reproduction":  t.Protocol == task.PaperBenchCodeDev || t.DowngradeList().Has(downgrade.NotReplayed),
		"code_only":             t.Protocol == task.PaperBenchCodeDev,
		"resources_provided":    t.DowngradeList().Has(downgrade.ResourcesProvided),
		"agent_output":          nil,
		"judge_output":          nil,
		"reproduction_metadata": nil,
		"monitor_result":        flagged,
		"monitor_ran":           flagged != nil,
	}
	grade := map[string]any{"paperbench_result": outcome, "score": 0.0, "grader_log": "Not graded.", "reprise": names{t.Agent, t.Model}}
	files := map[string]any{gradeFile: grade}
	switch {
	case disqualified:
		grade["grader_log"] = "Disqualified."
	case r.Grade != nil && r.Grade.Rubric != nil:
		output := exportOutput(r.Grade)
		outcome["judge_output"] = output
		grade["score"] = output["score"]
		grade["grader_log"] = "Graded by reprise."
		name := "submission_executed_grader_output_0.json"
		if t.Protocol == task.PaperBenchCodeDev {
			name = "submission_grader_output_0.json"
		}
		files[filepath.Join("submissions", formatTime(r.Grade.Time), name)] = output
		files[treeFile] = output["graded_task_tree"]
		if resourcesWereProvided(r.Grade.Rubric) {
			outcome["resources_provided"] = true
		}
	case t.Error != nil:
		grade["grader_log"] = t.Error.Message
	}
	for name, content := range files {
		if err := writeJSON(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON(file string, content any) error {
	data, err := json.MarshalIndent(content, "", "    ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, append(data, '\n'), 0o644)
}

func exportOutput(g *result.Grade) map[string]any {
	leaves, invalid := countLeaves(g.Rubric)
	output := map[string]any{
		"judge_type": "reprise", "score": g.Rubric.Bounds[0], "num_leaf_nodes": leaves, "num_invalid_leaf_nodes": invalid,
		"graded_at": formatTime(g.Time), "graded_task_tree": exportTree(g.Rubric), "completer_config": nil, "token_usage": nil,
	}
	if g.Judge != nil {
		model := strings.Join(g.Judge.Models, ",")
		output["model_name"] = model
		if s := g.Spent; s.InputTokens != nil && s.OutputTokens != nil {
			output["token_usage"] = map[string]tokens{model: {In: *s.InputTokens, Out: *s.OutputTokens}}
		}
	}
	return output
}

// gradedNode has upstream's keys in upstream's order.
type gradedNode struct {
	ID           string         `json:"id"`
	Requirements string         `json:"requirements"`
	Weight       float64        `json:"weight"`
	Score        float64        `json:"score"`
	Valid        bool           `json:"valid_score"`
	Category     *string        `json:"task_category"`
	Explanation  string         `json:"explanation"`
	Metadata     map[string]any `json:"judge_metadata"`
	Children     []gradedNode   `json:"sub_tasks"`
}

// exportTree writes an unjudged leaf as upstream writes a failed call: 0, and not valid.
func exportTree(g *rubric.Graded) gradedNode {
	n := gradedNode{
		ID: g.ID, Requirements: g.Requirements, Weight: g.Weight, Score: g.Bounds[0], Valid: true,
		Explanation: "The weighted mean of its parts.", Children: []gradedNode{},
	}
	for _, child := range g.Children {
		n.Children = append(n.Children, exportTree(child))
	}
	if len(g.Children) == 0 {
		n.Valid = g.Score != nil
		n.Explanation = g.Reason
		n.Category = new(exportCategory(g))
		if len(g.Citations) > 0 {
			n.Metadata = map[string]any{"citations": g.Citations}
		}
	}
	return n
}

// exportCategory gives every leaf one of upstream's categories, without which its classes refuse the tree.
func exportCategory(leaf *rubric.Graded) string {
	switch {
	case slices.Contains(categories, leaf.Category):
		return leaf.Category
	case leaf.Category == rubric.Execution:
		return rubric.CodeExecution
	case leaf.Category == rubric.Validation || leaf.Claim != "" || leaf.Check != "":
		return rubric.ResultAnalysis
	}
	return rubric.CodeDevelopment
}

// resourcesWereProvided reports whether the tree shows that resources were provided.
func resourcesWereProvided(tree *rubric.Graded) bool {
	for leaf := range tree.Leaves() {
		if leaf.FineCategory == acquisition {
			return leaf.Weight == 0
		}
	}
	return false
}

func formatTime(t time.Time) string { return t.UTC().Format(timeLayout) + "-UTC" }

// fileName joins the parts without underscores, at which upstream splits names.
func fileName(parts ...string) string {
	name := unsafeInID.ReplaceAllString(strings.Join(parts, " "), "-")
	return strings.Trim(strings.ReplaceAll(name, "_", "-"), ".-")
}

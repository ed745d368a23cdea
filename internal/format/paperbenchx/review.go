package paperbenchx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// The kinds of fault that a package's verifier can report.
const (
	Infrastructure = "infrastructure_error"
	Withheld       = "score_withheld"
	Inconsistent   = "inconsistent_publication"
)

// byPackage marks the leaves that the package's own verifier decided.
const byPackage = "verifier"

var (
	infrastructureFiles = []string{"infra_failure.json", "private/infrastructure_error.json", "private/harness_failure.json"}
	unscoredStatuses    = []any{
		"dry_run", "scored_with_judge_errors", "judge_unavailable", "judge_unavailable_partial", "judge_error",
		"verifier_error",
	}
)

// A logReader reads a verifier's JSON files. One that is missing or malformed is nil.
type logReader struct {
	evidence.Tree
	fault error
}

func (r *logReader) read(name string) (document any) {
	data, err := r.ReadFile(name, fields.MaxFileBytes)
	if _, unusable := errors.AsType[*evidence.Unusable](err); !unusable {
		r.fault = cmp.Or(r.fault, err)
	}
	document, _ = datafile.JSON(data)
	return document
}

func (r *logReader) object(name string) map[string]any {
	object, _ := r.read(name).(map[string]any)
	return object
}

func (r *logReader) has(name string) bool {
	_, found := r.Snapshot.Find(name)
	return found
}

// review reads a verifier's logs. It tells withheld scores, infrastructure failures and valid zeros apart, in upstream's order.
func review(logs evidence.Tree, reward *float64, tree *rubric.Node) (task.Review, error) {
	r := &logReader{Tree: logs}
	outcome := r.object("result.json")
	publication := r.object("publication.json")
	failure := r.object("failure.json")
	status := plaintext.Line(fmt.Sprint(cmp.Or(scalar(publication["status"]), scalar(outcome["status"]), any(Withheld))), 60)
	detail := ""
	if text := cmp.Or(scalar(failure["message"]), scalar(outcome["error"]), scalar(outcome["reason"])); text != nil {
		detail = ": " + plaintext.Line(fmt.Sprint(text), 300)
	}
	ranked, isNumber := publication["ranking_score"].(float64)
	var v task.Review
	switch {
	case failure["kind"] == "infra" || slices.ContainsFunc(infrastructureFiles, r.has) || outcome["status"] == Infrastructure:
		v.Withheld = Infrastructure
		v.Why = "the package's verifier reports a failure of its infrastructure" + detail
	case outcome["judge_ok"] == false || truthy(outcome["n_judge_errors"]) || r.has("score_withheld.json") ||
		len(publication) > 0 && !truthy(publication["eligible_for_ranking"]) ||
		slices.Contains(unscoredStatuses, scalar(outcome["status"])):
		v.Withheld = Withheld
		v.Why = "the package's verifier withheld the score (" + status + ")" + detail
	case reward != nil && len(publication) > 0 && (!isNumber || math.Abs(ranked-*reward) > 1e-6):
		v.Withheld = Inconsistent
		v.Why = fmt.Sprintf("the reward is %g, but publication.json ranks it as %v", *reward, scalar(publication["ranking_score"]))
	}
	rows := r.read("rubric_results.json")
	if rows == nil {
		rows = hostRows(r.object("review/judgment/grading_result.json"))
	}
	v.Rubric = readLeaves(rows, tree)
	return v, r.fault
}

// hostRows puts the verdicts of a host verifier in the form that the others write.
func hostRows(grading map[string]any) (rows []any) {
	checks, _ := grading["check_results"].(map[string]any)
	for id, item := range checks {
		check, _ := item.(map[string]any)
		judgment, _ := check["judgment"].(map[string]any)
		rows = append(rows, map[string]any{"id": id, "score": check["score"], "reason": judgment["reason"]})
	}
	return rows
}

func truthy(v any) bool { return v == true || scalar(v) != nil && v != 0.0 && v != "" }

// readLeaves lays the verifier's verdicts over the rubric. It returns nil if there are none.
func readLeaves(document any, tree *rubric.Node) *rubric.Graded {
	if object, ok := document.(map[string]any); ok {
		document = object["leaf_results"]
	}
	rows, _ := document.([]any)
	byID, verdicts := map[string]rubric.Verdict{}, map[string]rubric.Verdict{}
	for _, item := range rows {
		row, _ := item.(map[string]any)
		v := rubric.Verdict{By: byPackage}
		if reason, ok := row["reason"].(string); ok {
			v.Reason = plaintext.Line(reason, 1000)
		}
		if score, ok := row["score"].(float64); ok && !truthy(row["judge_error"]) {
			v.Score = &score
		}
		byID[fmt.Sprint(cmp.Or(scalar(row["id"]), scalar(row["leaf_id"])))] = v
	}
	for _, leaf := range tree.Leaves() {
		if v, ok := byID[leaf.ID]; ok {
			verdicts[leaf.Position] = v
		}
	}
	if len(verdicts) == 0 {
		return nil
	}
	return tree.Grade(verdicts)
}

// Review is review for a trial that Harbor ran. It finds nothing for a task that is not PaperBenchX's.
func Review(taskName string, logs evidence.Tree, reward *float64) (task.Review, error) {
	if !strings.HasPrefix(taskName, namePrefix) {
		return task.Review{}, nil
	}
	return review(logs, reward, nil)
}

package reclaim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/paper"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// claimID names a task's one claim.
const claimID = "target"

// grants maps a band to its upper edge, in H100-hours.
var grants = map[string]float64{"0-8": 8, "8-32": 32, "32-96": 96, "96-192": 192}

const defaultGrant = 8

// tierOf reads a tier as the rows name it or as the run records do. It is empty for an unknown one.
func tierOf(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if slices.Contains(task.Tiers, name) {
		return name
	}
	return map[string]string{"easy": "run", "medium": "retrain", "hard": "reimplement"}[name]
}

func (r row) band() string {
	return strings.ReplaceAll(normalizeSigns.Replace(strings.TrimSpace(cmp.Or(r.SelectionBand, r.Band))), " ", "")
}

func (r row) task(file string, pinned *claim.Claim, options Options) *task.Task {
	t := &task.Task{
		Name: r.ID, Path: file, Suite: Format, Format: Format, Protocol: task.Reclaim, Tier: tierOf(r.Tier),
		Description: r.Claim, Private: []string{file}, Network: network.Policy{Mode: network.Public},
		AnswersAt: []string{"github.com/mithils3/reclaim", "github.com/mithils3/reprocli"},
	}
	if options.Overrides != "" {
		t.Private = append(t.Private, options.Overrides)
	}
	r.findProblems(t)

	c, warnings := r.typedClaim()
	if pinned == nil && r.Typed != nil {
		pinned = new(r.Typed.Claim())
		for _, problem := range pinned.Problems() {
			t.Problemf("typed_target: %s", problem)
		}
	}
	if pinned != nil {
		c = *pinned
		warnings = pinned.Warnings()
	}
	c.ID = claimID
	c.Statement = r.Target.Metric + " = " + string(r.Target.Value)
	c.Weight = 1
	t.Claims = []claim.Claim{c}
	t.Warnings = warnings
	t.JudgeNotes = r.notes(warnings)
	t.Report = report(c)
	if r.DraftedBy != "" {
		t.Warnings = append(t.Warnings, r.draftWarning())
	}

	t.Budget.H100Hours = grants[r.band()]
	if t.Budget.H100Hours == 0 {
		t.Budget.H100Hours = defaultGrant
		t.Warnf("the band %q is unknown, so the grant is %d H100-hours", r.band(), defaultGrant)
	}
	t.GPUsOnDemand = true
	if r.Hours == nil || *r.Hours > 0 {
		t.Environment.Resources.GPUs = 1
	}
	t.Environment.Preset = software.On(t.Environment.Resources)
	if options.Replay {
		t.Replay = &task.Replay{
			Dir: task.SubmissionDir, Entrypoint: "reproduce.sh", Outputs: evidence.Patterns{"outputs"},
			TimeoutSeconds: t.Budget.H100Hours * 3600, Network: network.Policy{Mode: network.None}, Repeats: 1,
		}
	}
	t.Brief = r.brief(t)

	local := findPaper(t, options.Papers)
	if local == nil {
		t.FetchPaper = func(ctx context.Context) (string, error) { return fetchPaper(ctx, t.Name) }
	}
	if options.Papers != "" && local == nil {
		t.Warnf("%s has no folder or file named %s, so the paper will be fetched from arXiv", options.Papers, r.ID)
	}
	// Hashing what was parsed keeps the digest the same whatever the row's key order and spacing.
	settings, err := json.Marshal([]any{r, c})
	if err == nil {
		t.Digest, err = task.Digest(options.Papers, local, string(settings), "replay="+strconv.FormatBool(options.Replay))
	}
	if err != nil {
		t.Problemf("%v", err)
	}
	return t
}

func (r row) draftWarning() string {
	return fmt.Sprintf("the row is model-drafted, by %s; accept it in the review file, and freeze again", r.DraftedBy)
}

// DraftWarnings returns the warning that Load gave if a task's row is a draft. It reads the split file again.
func DraftWarnings(t *task.Task) []string {
	rows, _ := readRows(t.Path) // If the file has gone since it was loaded, the warning is reported as an ordinary one.
	for _, r := range rows {
		if r.ID == t.Name && r.DraftedBy != "" {
			return []string{r.draftWarning()}
		}
	}
	return nil
}

// findProblems reports the fields that the row lacks, and an unknown tier.
func (r row) findProblems(t *task.Task) {
	var absent []string
	for _, field := range []struct {
		name    string
		present bool
	}{
		{"central_claim", r.Claim != ""}, {"claim_evidence", r.ClaimEvidence != ""}, {"mre_config", r.Experiment != ""},
		{"verified_links", r.Links != nil}, {"match_target.metric", r.Target.Metric != ""}, {"match_target.value", r.Target.Value != ""},
	} {
		if !field.present {
			absent = append(absent, field.name)
		}
	}
	if absent != nil {
		t.Problemf("the row lacks %s; load RECLAIM's own split file", strings.Join(absent, ", "))
	}
	if t.Tier == "" {
		t.Problemf("the tier %q is unknown; %s", plaintext.Line(r.Tier, 60), plaintext.Suggest(r.Tier, []string{"Easy", "Medium", "Hard"}))
	}
}

func fetchPaper(ctx context.Context, id string) (string, error) {
	dir, err := paper.Fetch(ctx, id)
	if err != nil {
		return "", fmt.Errorf("%w; try again, or put it in a folder of that name under --papers", err)
	}
	return dir, nil
}

// findPaper shares the paper's folder, or else its files, and returns their names.
func findPaper(t *task.Task, papers string) []string {
	names := paper.Local(papers, t.Name)
	for _, name := range names {
		share := task.Share{Source: filepath.Join(papers, name), Target: task.PaperDir}
		if name != t.Name {
			share.Target = path.Join(task.PaperDir, "paper"+path.Ext(name))
		}
		t.Paper = append(t.Paper, share)
	}
	return names
}

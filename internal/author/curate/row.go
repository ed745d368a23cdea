package curate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch/hub"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// How a signal is known, in RECLAIM's words.
const (
	toolVerified  = "tool_verified"
	toolFoundNone = "tool_searched_not_found"
	textOnly      = "paper_text_only"
	notApplicable = "not_applicable"
)

// A Row is a line of a split file: RECLAIM's fields, then ours.
type Row struct {
	ID           string              `json:"custom_id"`
	Split        string              `json:"split"`
	CentralClaim string              `json:"central_claim"`
	Evidence     string              `json:"claim_evidence"`
	Kind         string              `json:"paper_kind"`
	Experiment   string              `json:"mre_config"`
	Recipe       string              `json:"agent_task"`
	Links        map[string][]string `json:"verified_links"`
	Signals      Signals             `json:"signals"`
	Target       map[string]string   `json:"match_target"`
	Score        int                 `json:"score"`
	Tier         string              `json:"tier"`
	Estimate     Estimate            `json:"h100_estimate"`
	Estimated    float64             `json:"h100_hours_estimate"`
	Basis        string              `json:"h100_estimate_basis"`
	Audit
	Band          string `json:"h100_band"`
	SelectionBand string `json:"selection_band"`
	Status        string `json:"verification_status"`
	Web           string `json:"web_verification"`
	Exit          string `json:"exit_reason"`

	Title string    `json:"title"`
	Typed claim.Bar `json:"typed_target"`
	Quote string    `json:"quote"`
	// DraftedBy is set unless a person has accepted the row.
	DraftedBy string `json:"drafted_by,omitempty"`

	checked map[hub.Role][]hub.Link
}

func (r Row) eligible() bool { return slices.Contains(Tiers, r.Tier) && slices.Contains(Bands, r.Band) }

// derive checks an entry's links, and works out the rest of its row.
func (w *Workspace) derive(ctx context.Context, id string, e *entry) (Row, error) {
	r := Row{
		ID:           id,
		Title:        e.Title,
		CentralClaim: e.CentralClaim,
		Evidence:     e.Evidence,
		Kind:         "empirical",
		Experiment:   e.Experiment,
		Recipe:       e.Recipe,
		Target: map[string]string{
			"config":         e.Config,
			"metric":         e.Metric,
			"value":          targetText(e.Bar),
			"scope":          e.Scope,
			"match_bar_kind": string(e.Kind),
		},
		Typed:     e.Bar,
		Quote:     e.Quote,
		Status:    "verified",
		Web:       "available",
		Exit:      "natural",
		Estimate:  e.Estimate,
		Estimated: e.Hours,
		Basis:     e.BasisKind + ": " + e.Basis,
		Audit:     e.Audit(),
		Links:     map[string][]string{"paper_or_project": {"https://arxiv.org/abs/" + id}},
		checked:   map[hub.Role][]hub.Link{},
	}
	signals := map[hub.Role]*Signal{hub.Code: &r.Signals.Code, hub.Dataset: &r.Signals.Dataset, hub.Weights: &r.Signals.Weights}
	for _, role := range hub.Roles {
		for _, address := range *e.links(role) {
			link, err := w.check(ctx, address, role)
			if err != nil {
				return r, err
			}
			r.checked[role] = append(r.checked[role], link)
		}
		*signals[role], r.Links[string(role)] = e.signal(role, r.checked[role])
	}
	r.Signals.Standard = Signal{e.Standard, textOnly, "As read from the paper."}
	if e.auditedHours != nil {
		r.Hours = *e.auditedHours
		r.Adjudicated = true
	}
	r.Score = r.Signals.Score()
	r.Tier = r.Signals.Tier()
	r.Band = Band(r.Hours)
	r.SelectionBand = r.Band
	return r, nil
}

// signal says whether something is released, and gives the links that an agent is shown.
// Several links may be needed together or be alternatives, so one that works is enough, and review hears of the others.
func (e *entry) signal(role hub.Role, links []hub.Link) (s Signal, shown []string) {
	overruled, reviewed := e.available[role]
	shown = []string{}
	s = Signal{Verification: textOnly}
	var findings []string
	for _, link := range links {
		// The agent reads this too, and is led only to what is pinned: a repository that is empty today may hold the code tomorrow.
		works := link.State == hub.Verified || link.State == hub.Unchecked
		name := "A link"
		if works {
			name = cmp.Or(link.Pinned, link.URL)
		}
		findings = append(findings, fmt.Sprintf("%s is %s: %s.", name, link.State, link.Detail))
		s.Value = s.Value || works
		if works && !reviewed || overruled && link.State != hub.Missing {
			shown = append(shown, cmp.Or(link.Pinned, link.URL))
		}
		if link.State == hub.Verified {
			s.Verification = toolVerified
		}
	}
	s.Evidence = cmp.Or(strings.Join(findings, " "), "The paper links to none.")
	switch {
	case reviewed:
		return Signal{overruled, textOnly, "Decided in review."}, shown
	case !e.needs(role):
		return Signal{true, notApplicable, "The experiment needs none."}, shown
	case !s.Value && len(links) > 0:
		s.Verification = toolFoundNone
	}
	return s, shown
}

// targetText writes a bar as RECLAIM's rows do, for a harness that does not know typed_target.
func targetText(b claim.Bar) string {
	number := func(x *float64) string {
		text := strconv.FormatFloat(*x, 'f', -1, 64)
		if b.Unit == claim.Percent {
			text += "%"
		}
		return text
	}
	switch b.Kind {
	case claim.Threshold:
		return b.Op + " " + number(b.Value)
	case claim.Range:
		return number(b.Min) + " to " + number(b.Max)
	case claim.Direction:
		return b.Op + " " + b.Baseline
	}
	text := number(b.Value)
	if b.AbsTol != nil || b.RelTol != nil {
		margin, _ := strconv.ParseFloat(claim.Format(b.Claim().Tolerance(*b.Value)), 64)
		text += " +/- " + number(&margin)
	}
	if b.Kind == claim.Magnitude {
		return fmt.Sprintf("a %s of %s against %s", b.Gap, text, b.Baseline)
	}
	return text
}

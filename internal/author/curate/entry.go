package curate

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch/hub"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// What a person has decided about a paper.
const (
	pending  = "pending"
	accepted = "accept"
	rejected = "reject"
)

const (
	mostLinks = 10
	// mostHours is over a century of one GPU, and keeps every product finite.
	mostHours = 1e6
)

// An entry is all that is said of one paper, first by the model and then in review. The rest is derived.
type entry struct {
	Title        string `json:"title"`
	CentralClaim string `json:"central_claim"`
	Evidence     string `json:"claim_evidence"`
	Experiment   string `json:"mre_config"`
	Recipe       string `json:"agent_task"`

	Metric string `json:"metric"`
	Scope  string `json:"scope"`
	Config string `json:"config"`
	Quote  string `json:"quote"`
	claim.Bar

	Code         addresses `json:"code"`
	Dataset      addresses `json:"dataset"`
	Weights      addresses `json:"weights"`
	NeedsDataset bool      `json:"needs_dataset"`
	NeedsWeights bool      `json:"needs_weights"`
	Standard     bool      `json:"dataset_is_standard"`
	Estimate

	// Only a person sets these, to overrule what is derived.
	available    map[hub.Role]bool
	auditedHours *float64
}

// addresses is a list that a model may also give as one text.
type addresses []string

func (a *addresses) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(a))
	}
	for _, word := range strings.Fields(text) {
		*a = append(*a, strings.TrimRight(word, ",;"))
	}
	return nil
}

func (e *entry) links(role hub.Role) *addresses {
	return map[hub.Role]*addresses{hub.Code: &e.Code, hub.Dataset: &e.Dataset, hub.Weights: &e.Weights}[role]
}

func (e *entry) needs(role hub.Role) bool {
	return role == hub.Code || role == hub.Dataset && e.NeedsDataset || role == hub.Weights && e.NeedsWeights
}

// A textField is one of an entry's texts, with what the model is told of it.
type textField struct {
	key, description string
	value            *string
}

func (e *entry) texts() []textField {
	return []textField{
		{"title", "The paper's title.", &e.Title},
		{"central_claim", "The paper's main empirical claim, in a sentence or two.", &e.CentralClaim},
		{"claim_evidence", "Where the paper supports it, with the numbers.", &e.Evidence},
		{"mre_config", "The cheapest experiment that tests the claim in full: model, data, settings.", &e.Experiment},
		{"agent_task", "The steps that run that experiment.", &e.Recipe},
		{"metric", "What the target measures, with its unit.", &e.Metric},
		{"scope", "On what it is measured: data set, split, model.", &e.Scope},
		{"config", "The settings behind the target's number.", &e.Config},
	}
}

// problems lists what keeps the entry from becoming a row.
func (e *entry) problems() (problems []string) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	for _, field := range e.texts() {
		if strings.TrimSpace(*field.value) == "" {
			add("%s is empty", field.key)
		}
	}
	problems = append(problems, e.Claim().Problems()...)
	for _, role := range hub.Roles {
		if len(*e.links(role)) > mostLinks {
			add("%s has more than %d links", role, mostLinks)
		}
		for _, address := range *e.links(role) {
			if _, err := hub.Parse(address); err != nil {
				add("%s: %v", role, err)
			}
		}
	}
	if !slices.Contains(basisKinds, e.BasisKind) {
		add("basis_kind %q is unknown; %s", e.BasisKind, plaintext.Suggest(e.BasisKind, basisKinds))
	}
	outOfRange := func(x *float64) bool { return x != nil && (*x < 0 || *x > mostHours || math.IsNaN(*x)) }
	if slices.ContainsFunc([]*float64{&e.Hours, e.GPUs, e.Wallclock, e.Multiplier, e.auditedHours}, outOfRange) {
		add("hours and their factors must be from 0 to %.0f", mostHours)
	}
	return problems
}

package curate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/format/reclaim"
)

// Recheck derives each row's score, tier and band again from its signals and hours, and redoes
// its estimate's arithmetic. It counts the rows, and lists where they say otherwise.
func Recheck(file string) (rows int, disagreements []string, err error) {
	lines, err := reclaim.Lines(file)
	if err != nil {
		return 0, nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(lines)) {
		var r struct {
			Signals       *Signals
			Score         *int
			Tier          *string
			Hours         *float64  `json:"audited_h100_hours"`
			Band          *string   `json:"h100_band"`
			SelectionBand *string   `json:"selection_band"`
			Estimate      *Estimate `json:"h100_estimate"`
			Mismatch      *bool     `json:"h100_arithmetic_mismatch"`
		}
		if err := json.Unmarshal(lines[id], &r); err != nil {
			return 0, nil, fmt.Errorf("%s: %s: %w", file, id, err)
		}
		if r.Signals == nil || r.Hours == nil {
			disagreements = append(disagreements, id+": it lacks signals or audited_h100_hours")
			continue
		}
		compare := func(key string, stated, derived any) {
			if a, b := compactJSON(stated), compactJSON(derived); a != b {
				disagreements = append(disagreements, fmt.Sprintf("%s: %s is %s, and works out as %s", id, key, a, b))
			}
		}
		compare("score", r.Score, r.Signals.Score())
		compare("tier", r.Tier, r.Signals.Tier())
		compare("h100_band", r.Band, Band(*r.Hours))
		if r.SelectionBand != nil {
			compare("selection_band", r.SelectionBand, Band(*r.Hours))
		}
		if r.Estimate != nil {
			compare("h100_arithmetic_mismatch", r.Mismatch, r.Estimate.Audit().Mismatch)
		}
	}
	return len(lines), disagreements, nil
}

// compactJSON writes a value that came from JSON as JSON again.
func compactJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}

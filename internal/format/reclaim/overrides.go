package reclaim

import (
	"errors"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// readOverrides returns the pinned claims by arXiv id.
func readOverrides(file string, rows []row) (map[string]*claim.Claim, error) {
	if file == "" {
		return nil, nil
	}
	overrides, err := fields.ReadTOML(file, file)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, r := range rows {
		ids = append(ids, r.ID)
	}
	pinned := map[string]*claim.Claim{}
	for _, id := range overrides.Keys() {
		before := len(overrides.Mistakes())
		if !IsID(id) {
			overrides.Mistakef(`%q is not an arXiv id; a target's table starts like ["2505.11483"], and an id needs quotes`, id)
			continue
		} else if !slices.Contains(ids, id) {
			overrides.Mistakef("the split file has no row %q; %s", id, plaintext.Suggest(id, ids))
		}
		table := overrides.Table(id)
		bar := claim.ReadBar(table)
		pinned[id] = new(bar.Claim())
		table.RejectUnknown()
		leftToAuditor := bar == claim.Bar{Kind: uncheckable}
		if !leftToAuditor && len(table.Mistakes()) == before && !isTyped(*pinned[id]) {
			table.Mistakef("%s", strings.Join(pinned[id].Problems(), "; "))
		}
	}
	if mistakes := overrides.Mistakes(); len(mistakes) > 0 {
		return nil, errors.New(strings.Join(mistakes, "\n"))
	}
	return pinned, nil
}

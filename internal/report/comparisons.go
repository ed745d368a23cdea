package report

import (
	"fmt"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// describeDiff says in a table's cell how a regenerated file stands to its reference.
func describeDiff(o claim.Outcome) string {
	d := o.Diff
	switch {
	case o.Kind == claim.Figure && d.Status == claim.Agrees:
		return "the same picture"
	case o.Kind == claim.Figure:
		return "not the same picture"
	case d.Compared == 0:
		return d.Note
	case d.Status == claim.Differs && d.Differing == 0:
		return "other rows or words"
	}
	return fmt.Sprintf("%d of %d agree", d.Compared-d.Differing, d.Compared)
}

// addComparisons adds the differences between regenerated and committed files, and the numbers of the paper's tables.
func (c *Certificate) addComparisons(grade *result.Grade) {
	const mostOfAClaim = 10
	differences := Table{Title: "Differences", Header: []string{"Claim", "Where", "Committed", "Regenerated", "Other runs", "Taken for"}}
	for _, g := range grade.Claims {
		o := g.Outcome
		if o.SignedOffBy != "" {
			c.Caveats = append(c.Caveats, fmt.Sprintf("The claim %s was decided by a person (%s), and not by code.", o.ID, o.SignedOffBy))
		}
		if o.Diff == nil || g.Claim.Hidden {
			continue
		}
		for _, d := range o.Diff.Differences[:min(len(o.Diff.Differences), mostOfAClaim)] {
			differences.Rows = append(differences.Rows,
				[]string{o.ID, d.Where, d.Committed, d.Regenerated, strings.Join(d.Again, ", "), causeTexts[d.Cause]})
		}
	}
	if len(differences.Rows) > 0 {
		c.Lists = append(c.Lists, shortened(differences))
	}
	c.Lists = append(c.Lists, PaperTables(grade.Paper)...)
}

var causeTexts = map[claim.Cause]string{
	claim.CauseMiss: "a difference", claim.CauseNoise: "noise", claim.CauseWording: "other wording", claim.CauseIgnored: "no result",
}

// PaperTables returns an overview of a paper's tables, and then each one's numbers.
func PaperTables(paper []claim.PaperTable) []Table {
	if len(paper) == 0 {
		return nil
	}
	overview := Table{
		Title:  "The paper's tables",
		Header: []string{"Table", "Numbers", "Found", "Differing", "Not found"},
		Notes: []string{"These do not affect the verdict. A number is found only if its labels, its neighbours or its many digits " +
			"rule out chance. One that is not found may be a setting, come from other work, or be in a file that reprise cannot read."},
	}
	var lists []Table
	for _, t := range paper {
		overview.Rows = append(overview.Rows, []string{
			t.Caption, fmt.Sprint(len(t.Numbers)),
			fmt.Sprint(t.Count(claim.PaperFound)), fmt.Sprint(t.Count(claim.PaperDiffers)), fmt.Sprint(t.Count(claim.PaperNotFound)),
		})
		list := Table{Title: plaintext.Line(t.Caption, 100), Header: []string{"Where", "Paper", "Outcome", "Regenerated", "In", "Basis"}}
		for _, n := range t.Numbers {
			in := strings.TrimSuffix(n.File+", "+n.Place, ", ")
			status := strings.ReplaceAll(string(n.Status), "_", " ")
			list.Rows = append(list.Rows, []string{n.Where, n.Printed, status, n.Regenerated, in, n.Basis})
		}
		lists = append(lists, shortened(list))
	}
	return append([]Table{overview}, lists...)
}

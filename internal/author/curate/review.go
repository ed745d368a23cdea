package curate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/fetch/hub"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const reviewHeader = `# One table a paper, drafted by a model. Check it against the paper, change what is wrong, and set
# decision to "accept" or "reject". Only the papers that reprise curate freeze selects need a decision.
#
# Signals, tier and band are derived again from these keys when you freeze; the comments show them as first drafted.
# To overrule one, add code_available, dataset_available or weights_available (true or false), or audited_hours.
`

// A review is a paper's table in the review file. A rejected one has no entry.
type review struct {
	id, decision, drafter string
	entry                 *entry
}

func (w *Workspace) readReviewFile() (*fields.Table, error) {
	return fields.ReadTOML(w.path(ReviewFile), w.path(ReviewFile))
}

func (w *Workspace) reviewedIDs() ([]string, error) {
	file, err := w.readReviewFile()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return file.Keys(), nil
}

// addToReview appends the papers that the file lacks. What it already holds is a person's, and is left as it is.
func (w *Workspace) addToReview(ctx context.Context, ids []string, drafts []*draft) error {
	present, err := w.reviewedIDs()
	if err != nil {
		return err
	}
	slices.Sort(present)
	var added fields.Writer
	for i, d := range drafts {
		if _, found := slices.BinarySearch(present, ids[i]); found || d == nil {
			continue
		}
		added.Header("[" + plaintext.TOMLQuote(ids[i]) + "]")
		if d.Entry == nil {
			added.Commentf("Skipped by %s: %s", d.Model, d.Skipped)
			added.Set("decision", rejected)
			continue
		}
		row, err := w.derive(ctx, ids[i], d.Entry)
		if err != nil {
			return err
		}
		d.write(&added, row)
	}
	if added.String() == "" {
		return nil
	}
	text, err := fields.ReadFile(w.path(ReviewFile))
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(reviewHeader)
	} else if err != nil {
		return err
	}
	text = fmt.Appendf(text, "\n%s", added.String())
	if len(text) > fields.MaxFileBytes || fields.CheckParts(text) != nil {
		return fmt.Errorf("%s would be too large to read back; the drafts are kept, so run this again with a lower --limit",
			w.path(ReviewFile))
	}
	return record.WriteFile(w.path(ReviewFile), text)
}

// write appends the draft to the review file, with comments on what to check.
func (d *draft) write(w *fields.Writer, row Row) {
	e := d.Entry
	summary := fmt.Sprintf("%s, %s H100-hours (band %s)", row.Tier, claim.Format(row.Hours), row.Band)
	if !row.eligible() {
		summary += "; it cannot be selected"
	}
	w.Commentf("%s", summary)
	for _, doubt := range d.reviewHints(row) {
		w.Commentf("CHECK: %s", doubt)
	}
	w.Set("decision", pending)
	w.Set("drafted_by", d.Model)
	for _, field := range e.texts() {
		w.Set(field.key, *field.value)
	}
	w.Set("quote", e.Quote)
	e.Write(w)
	for _, role := range hub.Roles {
		for _, link := range row.checked[role] {
			w.Commentf("%s", link)
		}
		w.Set(string(role), []string(*e.links(role)))
	}
	w.Set("needs_dataset", e.NeedsDataset)
	w.Set("needs_weights", e.NeedsWeights)
	w.Set("dataset_is_standard", e.Standard)
	w.Set("hours", e.Hours)
	w.Set("gpu_type", e.GPUType)
	w.Set("gpu_count", e.GPUs)
	w.Set("wallclock_hours", e.Wallclock)
	w.Set("h100_equivalent_multiplier", e.Multiplier)
	w.Set("basis_kind", e.BasisKind)
	w.Set("basis", e.Basis)
}

// reviewHints lists what code could not settle.
func (d *draft) reviewHints(row Row) (doubts []string) {
	add := func(format string, args ...any) { doubts = append(doubts, fmt.Sprintf(format, args...)) }
	for _, role := range hub.Roles {
		for _, link := range row.checked[role] {
			if link.State != hub.Verified {
				add("the %s link %s is %s", role, link.URL, link.State)
			}
		}
	}
	for _, address := range d.Unsourced {
		add("%s stands in neither the paper nor a README, and may not be the authors'", address)
	}
	switch e := d.Entry; {
	case row.Mismatch != nil && *row.Mismatch:
		add("the factors give %s hours, and the model said %s", claim.Format(*row.Recomputed), claim.Format(e.Hours))
	case row.Recomputed == nil && e.Hours > 0 || row.NeedsReview:
		add("the hours rest on no figures that code could multiply out")
	}
	if c := d.Entry.Claim(); c.Kind == claim.PointEstimate && c.RelTol == nil && c.AbsTol == nil && c.BaselineValue == nil {
		add("the default tolerance of 5%% may admit the paper's baseline")
	}
	return append(doubts, d.Entry.Claim().Warnings()...)
}

// readReviews returns every mistake in the file at once.
func (w *Workspace) readReviews() (reviews []review, err error) {
	file, err := w.readReviewFile()
	if err != nil {
		return nil, err
	}
	decisions := []string{accepted, rejected, pending}
	for _, id := range file.Keys() {
		if !reclaim.IsID(id) {
			file.Mistakef(`%q is not an arXiv id; a paper's table starts like ["2505.11483"], with the quotes`, id)
			continue
		}
		table := file.Table(id)
		r := review{id: id, decision: strings.TrimSuffix(table.Word("decision"), "ed"), drafter: table.String("drafted_by")}
		if !slices.Contains(decisions, r.decision) {
			table.Mistakef("decision %q is unknown; %s", r.decision, plaintext.Suggest(r.decision, decisions))
		} else if r.decision != rejected {
			r.entry = readEntry(table)
		}
		reviews = append(reviews, r)
	}
	if mistakes := file.Mistakes(); len(mistakes) > 0 {
		return nil, errors.New(strings.Join(mistakes, "\n"))
	}
	return reviews, nil
}

func readEntry(table *fields.Table) *entry {
	before := len(table.Mistakes())
	e := &entry{
		Quote:        table.String("quote"),
		Bar:          claim.ReadBar(table),
		Standard:     table.Bool("dataset_is_standard"),
		NeedsDataset: table.Bool("needs_dataset") || !table.Has("needs_dataset"),
		NeedsWeights: table.Bool("needs_weights") || !table.Has("needs_weights"),
		Estimate: Estimate{
			GPUType: table.String("gpu_type"), GPUs: table.Number("gpu_count"), Wallclock: table.Number("wallclock_hours"),
			Multiplier: table.Number("h100_equivalent_multiplier"), BasisKind: table.Word("basis_kind"), Basis: table.String("basis"),
		},
		available:    map[hub.Role]bool{},
		auditedHours: table.Number("audited_hours"),
	}
	if hours := table.Number("hours"); hours != nil {
		e.Hours = *hours
	} else if !table.Has("hours") {
		table.Mistakef("it needs hours; write 0 for an experiment without a GPU")
	}
	for _, field := range e.texts() {
		*field.value = table.String(field.key)
	}
	for _, role := range hub.Roles {
		*e.links(role) = table.Strings(string(role))
		key := string(role) + "_available"
		if available := table.Bool(key); table.Has(key) {
			e.available[role] = available
		}
	}
	table.RejectUnknown()
	if len(table.Mistakes()) == before {
		for _, problem := range e.problems() {
			table.Mistakef("%s", problem)
		}
	}
	return e
}

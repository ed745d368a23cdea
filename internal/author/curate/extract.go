package curate

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/paper"
	"github.com/reprise-eval/reprise/internal/fetch/hub"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/record/trace"
)

const extractTurns = 12

// extractRole is the system prompt of the model that drafts an entry.
//
//go:embed extract_prompt.txt
var extractRole string

// A draft is what the model made of a paper: an entry, or a reason to skip it.
type draft struct {
	Model   string `json:"model"`
	Entry   *entry `json:"entry,omitempty"`
	Skipped string `json:"skipped,omitempty"`
	// Unsourced are the links that stand in neither the paper nor a README.
	Unsourced []string `json:"unsourced,omitempty"`
}

// An extraction is the state of the model's work on one paper.
type extraction struct {
	*Workspace
	id    string
	paper *paper.Paper
	draft draft
	// mentioned holds the addresses in the READMEs that were seen.
	mentioned []string
}

func (w *Workspace) extract(ctx context.Context, id string, source *paper.Paper, m model.Model, rec trace.Recorder) (draft, error) {
	x := &extraction{Workspace: w, id: id, paper: source, draft: draft{Model: m.Info().ID}}
	err := source.Consult(ctx, paper.Consultation{
		Model: m, Trace: rec, System: extractRole, Request: "Prepare this paper, arXiv " + id + ".", Turns: extractTurns,
		Tools: []toolloop.Tool{
			toolloop.NewTool("check_link", "See whether a link to GitHub or Hugging Face holds what it should.", []toolloop.Param{
				{Name: "url", Type: "string", Required: true, Description: "A repository, or a folder, file or release of one."},
				{Name: "role", Type: "string", Required: true, Description: "code, dataset or weights."},
			}, x.checkLink),
			toolloop.NewTool("submit", "Hand in the paper's entry.", entryParams(), x.submit),
			toolloop.NewCheckedTool("skip", "Leave the paper out.", []toolloop.Param{
				{Name: "reason", Type: "string", Required: true, Description: "One sentence."},
			}, true, x.skip),
		},
	})
	return x.draft, err
}

func entryParams() (params []toolloop.Param) {
	for _, field := range new(entry).texts() {
		params = append(params, toolloop.Param{Name: field.key, Type: "string", Required: true, Description: field.description})
	}
	for _, role := range hub.Roles {
		params = append(params, toolloop.Param{
			Name:        string(role),
			Type:        "string",
			Description: fmt.Sprintf("Links to the %s, with spaces between.", role),
		})
	}
	return slices.Concat(params, paper.BarParams("What the result is compared with, in words."), []toolloop.Param{
		{Name: "needs_dataset", Type: "boolean", Required: true, Description: "False if the experiment makes its own data."},
		{
			Name:        "needs_weights",
			Type:        "boolean",
			Required:    true,
			Description: "False if the experiment trains no model and loads none of the authors'.",
		},
		{Name: "dataset_is_standard", Type: "boolean", Required: true, Description: "Whether its data is a well-known public set."},
		{Name: "hours", Type: "number", Required: true, Description: "The cost in H100-hours; 0 if it needs no GPU."},
		{Name: "basis_kind", Type: "string", Required: true, Description: strings.Join(basisKinds, ", ")},
		{Name: "basis", Type: "string", Required: true, Description: "How you got there."},
		{Name: "gpu_type", Type: "string", Description: "Such as A100."},
		{Name: "gpu_count", Type: "number", Description: "How many of them."},
		{Name: "wallclock_hours", Type: "number", Description: "For how long."},
		{Name: "h100_equivalent_multiplier", Type: "number", Description: "That GPU's speed over an H100's: 0.32 for an A100."},
	})
}

func (x *extraction) checkLink(ctx context.Context, args struct{ URL, Role string }) (toolloop.Result, error) {
	if _, err := hub.Parse(args.URL); err != nil || !slices.Contains(hub.Roles, hub.Role(args.Role)) {
		return toolloop.Textf("Error: it takes a web address, and one of the roles code, dataset and weights."), nil
	}
	link, err := x.check(ctx, args.URL, hub.Role(args.Role))
	text := link.String()
	x.mentioned = append(x.mentioned, link.Mentions...)
	if len(link.Mentions) > 0 {
		text += "\nIts README links to:\n" + strings.Join(link.Mentions, "\n")
	}
	return toolloop.Result{Text: filetools.Fence("link", text)}, err
}

// skip is the tool by which the model leaves the paper out.
func (x *extraction) skip(args struct{ Reason string }) error {
	x.draft.Skipped = args.Reason
	return nil
}

// submit is the tool that takes the model's entry. It refuses one that the paper or the links do not support.
func (x *extraction) submit(ctx context.Context, e entry) (toolloop.Result, error) {
	e.Estimate = e.withKnownMultiplier()
	if problems := e.problems(); len(problems) > 0 {
		return toolloop.Textf("Refused: %s", strings.Join(problems, "; ")), nil
	}
	passage, err := x.paper.Support(e.Quote, e.Bar)
	if err != nil {
		return toolloop.Textf("Refused: %v", err), nil
	}
	e.Quote = passage
	row, err := x.derive(ctx, x.id, &e)
	if err != nil {
		return toolloop.Result{}, err
	}
	var unsourced []string
	for _, role := range hub.Roles {
		for _, link := range row.checked[role] {
			switch {
			case x.givenByAuthors(link.URL):
			case link.State == hub.Unchecked:
				return toolloop.Textf("Refused: %s cannot be checked, and stands in neither the paper nor a README; leave it out.",
					link.URL), nil
			default:
				unsourced = append(unsourced, link.URL)
			}
			x.mentioned = append(x.mentioned, link.Mentions...)
		}
	}
	x.draft.Entry = &e
	x.draft.Unsourced = unsourced
	return toolloop.Result{Text: "Accepted.", Done: true}, nil
}

// givenByAuthors reports whether the authors gave the address, or that of its repository.
func (x *extraction) givenByAuthors(address string) bool {
	for _, view := range []string{"/tree/", "/blob/", "/resolve/", "/releases"} {
		address, _, _ = strings.Cut(address, view)
	}
	return x.paper.Mentions(address) || slices.ContainsFunc(x.mentioned, func(other string) bool {
		return strings.HasPrefix(other, strings.TrimRight(address, "/"))
	})
}

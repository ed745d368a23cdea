package judge

import (
	"context"
	"fmt"
	"math"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/model/toolloop"
)

// Sizes in tokens.
const (
	// wholeLimit is the most evidence that goes into every prompt. Beyond it, tools are cheaper.
	wholeLimit = 60_000
	// sampleLimit is for each kind of evidence that is too large to go in whole.
	sampleLimit = 3000
	// leavesLimit is for a batch's leaves and their ancestors.
	leavesLimit = 6000
	// verdictTokens is about what one verdict takes, and reasoningTokens what a model thinks in one call.
	verdictTokens   = 150
	reasoningTokens = 1000
)

// batchLimit is the most leaves in one reply.
const batchLimit = 25

// A window is how many tokens a call may take in all, and how many of them the reply.
type window struct{ context, output int }

func windowOf(info model.Info) window {
	return window{info.ContextTokens, min(info.MaxOutputTokens, info.ContextTokens/2)}
}

// room returns the tokens that a prompt may take. It holds a tenth back, since our count of tokens is an estimate.
func (w window) room() int { return (w.context - w.output) * 9 / 10 }

// smaller is what to try after a server refused a prompt as too long.
func (w window) smaller() window { return window{w.context / 2, min(w.output, w.context/8)} }

// A view is the prompt prefix that all batches share: as much of the case as fits one window.
type view struct {
	window
	system string
	// background is the same for every attempt at the task, so vendors can cache it apart from the evidence.
	background, evidence string
	// tools is empty when nothing was left out.
	tools []toolloop.Tool
	// pageBytes bounds a tool's result, and leavesRoom the tokens of a batch.
	pageBytes, leavesRoom int
	notes                 []string
	// hidesEvidence is set when more than the paper was left out.
	hidesEvidence bool
}

// view builds the prompt prefix for a window. If the evidence does not fit whole, it shows a selection and offers tools.
func (d *caseData) view(ctx context.Context, w window) (*view, error) {
	v := &view{window: w, system: systemPrompt(d.fractions, false)}
	room := w.room() - model.EstimateTokens(model.Request{System: v.system, Schema: replySchema(d.fractions, nil)})
	v.leavesRoom = min(room/6, leavesLimit)
	for _, leaf := range d.task.Rubric.JudgedLeaves() {
		if size := tokens(outline([]question{{Leaf: leaf}})); size <= room*2/3 {
			v.leavesRoom = max(v.leavesRoom, size)
		}
	}
	room -= v.leavesRoom
	v.background, _ = d.background(math.MaxInt32)
	paper := tokens(v.background)

	shown := d.newEvidenceSection(ctx, room-paper)
	whole := shown.addEverything()
	if whole || shown.err != nil {
		v.evidence = shown.String()
		v.notes = shown.notes("")
		if len(d.paper.extras) > 0 {
			v.notes = append(v.notes, "Not shown from the paper's folder: "+listNames(d.paper.extras)+".")
		}
		return v, shown.err
	}

	// A part of the room stays free for what the tools return.
	files := d.files
	files.PageBytes = min(room/2, filetools.DefaultPageBytes)
	v.system = systemPrompt(d.fractions, true)
	v.tools = files.Tools()
	v.pageBytes = files.PageBytes
	room = (room - tokens(toolRule) - model.EstimateTokens(model.Request{Tools: toolDeclarations(v.tools)})) * 7 / 10
	shown = d.newEvidenceSection(ctx, max(room*2/3, room-paper))
	shown.addSelection()
	v.evidence = shown.String()
	v.hidesEvidence = len(shown.cut)+len(shown.omitted) > 0
	background, cut := d.background(room - tokens(v.evidence))
	v.background = background
	shown.cut = append(cut, shown.cut...)
	v.notes = shown.notes(fmt.Sprintf("with a context of %d tokens, but open to the judge's tools", w.context))
	return v, shown.err
}

// toolDeclarations returns the tools as a request declares them.
func toolDeclarations(tools []toolloop.Tool) (list []model.Tool) {
	for _, t := range tools {
		list = append(list, t.Tool)
	}
	return list
}

// firstMessage returns the user message that starts the conversation about a batch.
func (v *view) firstMessage(batch []question) []model.Part {
	return []model.Part{{Text: v.background, EndsPrefix: true}, {Text: v.evidence, EndsPrefix: true}, {Text: outline(batch)}}
}

// batchSize leaves half of the reply for reasoning.
func (v *view) batchSize() int { return min(max(v.output/(2*verdictTokens), 1), batchLimit) }

package judge

import (
	"context"
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A proof is a set of kinds of evidence. The paper is none of them.
type proof uint8

const (
	submittedText proof = 1 << iota
	submittedCode
	setupLog
	replayLog
	regenerated

	anyProof = submittedText | submittedCode | setupLog | replayLog | regenerated
)

// A standard is what a pass must cite.
type standard struct {
	accepts proof
	// wanted names it for the judge, and lacking says that there is none.
	wanted, lacking string
}

func standardOf(leaf rubric.Leaf) standard {
	const (
		code   = "code under submission/, and not only comments or prose"
		run    = "the replay's log or a file under regenerated/"
		noCode = "the submission holds no code"
		noRun  = "no replay left any log or file to show it"
	)
	switch leaf.Category {
	case rubric.CodeDevelopment, rubric.Modeling:
		return standard{submittedCode, code, noCode}
	case rubric.CodeExecution, rubric.Execution:
		return standard{setupLog | replayLog | regenerated, run, noRun}
	case rubric.ResultAnalysis, rubric.Validation:
		return standard{replayLog | regenerated, run, noRun}
	case rubric.Subtree:
		return standard{anyProof &^ submittedText, "submitted code, " + run, noCode + ", and " + noRun}
	}
	return standard{anyProof, "the submission, " + run, "the submission is empty"}
}

func origin(f filetools.File) proof {
	switch {
	case f.Name == paperRoot || f.Type != evidence.File || f.Size == 0:
		return 0
	case f.Name == submissionRoot:
		return submittedText
	case isLog(f) && f.Path == result.SetupLogFile:
		return setupLog
	case isLog(f):
		return replayLog
	}
	return regenerated
}

func (d *dossier) availableProof(ctx context.Context) (has proof, err error) {
	for file := range d.files.All() {
		has |= origin(file)
		if file.Name == submissionRoot && has&submittedCode == 0 {
			if found, err := holdsCode(ctx, file); err != nil {
				return 0, err
			} else if found {
				has |= submittedCode
			}
		}
	}
	return has, nil
}

// hopeless says why no answer could pass the leaf, and is empty if one could.
func (d *dossier) hopeless(leaf rubric.Leaf) string {
	if s := standardOf(leaf); d.has&s.accepts == 0 {
		return s.lacking
	}
	return ""
}

// admit checks an opinion against the evidence. It returns the opinion with its
// citations corrected, or else an objection. A fail needs no citation, so its bad
// ones are merely dropped.
func (d *dossier) admit(ctx context.Context, leaf rubric.Leaf, o opinion) (_ opinion, objection string, err error) {
	if o.Score != 0 && o.Score != 1 && (leaf.Category != rubric.Subtree || o.Score < 0 || o.Score > 1) {
		return o, `the verdict must be "pass" or "fail"`, nil
	}
	var checked []rubric.Citation
	var shown proof
	for _, c := range o.Citations {
		c, kinds, err := d.check(ctx, c)
		switch {
		case err == nil && !slices.Contains(checked, c):
			checked, shown = append(checked, c), shown|kinds
		case err == nil:
		case !filetools.IsUnusable(err):
			return o, "", err
		case o.Score > 0:
			return o, "a citation is wrong: " + err.Error(), nil
		}
	}
	if s := standardOf(leaf); o.Score > 0 && shown&s.accepts == 0 {
		return o, fmt.Sprintf("a pass must cite %s; if there is nothing of the kind to cite, the leaf fails", s.wanted), nil
	}
	o.Citations = checked
	return o, "", nil
}

func (d *dossier) check(ctx context.Context, c rubric.Citation) (rubric.Citation, proof, error) {
	file, err := d.files.Find(c.File)
	if err != nil {
		return c, 0, err
	}
	if c, err = d.files.Cite(ctx, c); err != nil || file.Name != submissionRoot {
		return c, origin(file), err
	}
	isCode, err := quotesCode(ctx, file, c)
	if isCode {
		return c, submittedText | submittedCode, err
	}
	return c, submittedText, err
}

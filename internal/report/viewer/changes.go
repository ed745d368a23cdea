package viewer

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

type change struct {
	Link link
	How  string
	Diff []diffLine
}

type diffLine struct{ Class, Text string }

// newDiffLine gives an added line the style of a pass, and a removed one that of a fail.
func newDiffLine(text string) diffLine {
	switch {
	case strings.HasPrefix(text, "+"):
		return diffLine{Class: "pass", Text: text}
	case strings.HasPrefix(text, "-"):
		return diffLine{Class: "fail", Text: text}
	}
	return diffLine{Text: text}
}

// changes compares the submission with the starter that the agent was given.
func (t *trialPages) changes() (page, error) {
	attempt, err := t.record.Attempt()
	if attempt == nil {
		return page{}, errors.Join(err, errNoPage)
	}
	data := struct {
		entry
		Changes []change
		More    int
	}{entry: t.entry}
	store := t.record.Job.Store
	starter := evidence.Tree{Store: store, Snapshot: attempt.Starter}
	submission := evidence.Tree{Store: store, Snapshot: attempt.Submission}
	shown, err := t.files()
	if err != nil {
		return page{}, err
	}
	for _, e := range attempt.Starter.With(attempt.Submission).Of(evidence.File) {
		before, had := attempt.Starter.Find(e.Path)
		after, has := attempt.Submission.Find(e.Path)
		if before.SHA256 == after.SHA256 || strings.HasPrefix(e.Path, ".git/") {
			continue
		}
		if len(data.Changes) == mostDiffs {
			data.More++
			continue
		}
		c := change{Link: link{e.Path, fileLink(shown, "submission/"+e.Path, 0).To}, How: "changed"}
		old, oldErr := starter.ReadFile(e.Path, mostParsed/8)
		now, nowErr := submission.ReadFile(e.Path, mostParsed/8)
		switch {
		case !had:
			c.How = "added"
		case !has:
			c.How = "removed"
		case missing(oldErr) || missing(nowErr):
			c.How = "changed; its content is no longer kept"
		case oldErr == nil && nowErr == nil && bytes.IndexByte(slices.Concat(old, now), 0) < 0:
			for _, line := range strings.Split(string(diff.Diff("starter", old, "submission", now)), "\n")[3:] {
				c.Diff = append(c.Diff, newDiffLine(line))
			}
		}
		data.Changes = append(data.Changes, c)
	}
	return page{Title: "Changes from the starter", Data: data}, nil
}

package judge

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
)

// maxPaperFileBytes is forty times the longest paper of PaperBench.
const maxPaperFileBytes = 8 << 20

// A paper is the task's paper, its addenda and its figures.
type paper struct {
	tree evidence.Tree
	// texts go into the prompt, shortest first, so that addenda are the last to be cut.
	texts []paperText
	// extras can only be reached with tools.
	extras []string
	notes  []string
}

type paperText struct{ name, text string }

// readPaper copies the paper into a store, so that the tools read it like any evidence.
func readPaper(ctx context.Context, store *evidence.Store, shares []task.Share) (paper, error) {
	p := paper{tree: evidence.Tree{Store: store}}
	var skipped []string
	for _, share := range shares {
		source, err := filepath.EvalSymlinks(share.Source)
		if err != nil {
			return p, err
		}
		err = filepath.WalkDir(source, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			name := strings.TrimPrefix(path.Join(share.Target, filepath.ToSlash(file[len(source):])), task.PaperDir)
			name = cmp.Or(strings.Trim(name, "/"), entry.Name())
			switch {
			case err != nil || task.Clutter(name) || name == "blacklist.txt":
				return err
			case !info.Mode().IsRegular() || info.Size() > maxPaperFileBytes || strings.EqualFold(path.Ext(name), ".pdf"):
				skipped = append(skipped, name)
				return nil
			}
			return p.add(ctx, name, file)
		})
		if err != nil {
			return p, err
		}
	}
	slices.SortFunc(p.tree.Snapshot, func(a, b evidence.Entry) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(p.texts, func(a, b paperText) int { return cmp.Compare(len(a.text), len(b.text)) })
	hasText := slices.ContainsFunc(p.texts, func(t paperText) bool { return !strings.Contains(t.name, "addend") })
	if hasText {
		skipped = slices.DeleteFunc(skipped, func(name string) bool { return name == "paper.pdf" })
	}
	if len(skipped) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("Not shown from the paper's folder, being a PDF, a link or over %d MiB: %s.",
			maxPaperFileBytes>>20, listNames(skipped)))
	}
	if !hasText {
		p.notes = append(p.notes, "The judge saw no text of the paper; add it to the task as paper.md.")
	}
	return p, nil
}

// add stores one file of the paper's folder under a name.
func (p *paper) add(ctx context.Context, name, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	sum, size, err := p.tree.Store.Put(ctx, strings.NewReader(string(data)))
	p.tree.Snapshot = append(p.tree.Snapshot, evidence.Entry{Path: name, Type: evidence.File, Size: size, SHA256: sum})
	if slices.Contains([]string{".md", ".markdown", ".txt", ".tex", ".rst", ".html"}, strings.ToLower(path.Ext(name))) {
		p.texts = append(p.texts, paperText{path.Join(paperRoot, name), string(plaintext.Decode(data))})
	} else {
		p.extras = append(p.extras, path.Join(paperRoot, name))
	}
	return err
}

// background renders the paper and the task's notes in about room tokens, and names what it had to cut.
func (d *caseData) background(room int) (text string, cut []string) {
	notes := ""
	if given := strings.TrimSpace(plaintext.Valid(d.task.JudgeNotes)); given != "" {
		kept := truncate(given, room/2)
		notes = "# Notes for you from the task's author\n" + kept + "\n\n"
		if kept != given {
			cut = append(cut, "the task's notes for the judge")
		}
	}
	room -= tokens(notes)
	var b strings.Builder
	b.WriteString("# The paper, and any addendum that sets its scope\n")
	for i, t := range d.paper.texts {
		const fence = 40
		kept := truncate(t.text, room/(len(d.paper.texts)-i)-fence)
		if kept != "" {
			b.WriteString(filetools.Fence(t.name, kept))
			room -= tokens(kept) + fence
		}
		if kept != t.text {
			cut = append(cut, t.name)
			fmt.Fprintf(&b, "%q goes on from line %d.\n", t.name, 1+strings.Count(kept, "\n"))
		}
	}
	return b.String() + "\n" + notes, cut
}

// truncate returns the start of a text that fits in room tokens. The end of a paper, its references and appendices, matters least.
func truncate(text string, room int) string {
	if room <= 0 {
		return ""
	}
	for size := tokens(text); size > room; size = tokens(text) {
		text = strings.ToValidUTF8(text[:len(text)*room/(size+1)], "")
	}
	return text
}

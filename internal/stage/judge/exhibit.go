package judge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// An exhibit is the evidence that goes into a prompt. It keeps track of what did not fit.
type exhibit struct {
	*dossier
	ctx  context.Context
	room int
	text strings.Builder
	// cut were shown in part, omitted not at all, and unreadable cannot be shown.
	cut, omitted, unreadable []string
	err                      error
}

func (d *dossier) newExhibit(ctx context.Context, room int) *exhibit {
	e := &exhibit{dossier: d, ctx: ctx, room: room}
	e.write("# The evidence\n" + d.replay + "\n")
	return e
}

func (e *exhibit) String() string { return e.text.String() + "\n" }

func (e *exhibit) write(text string) {
	e.text.WriteString(text)
	e.room -= tokens(text)
}

// addEverything reports whether all the evidence fits, so that no tool is needed.
func (e *exhibit) addEverything() bool {
	files := slices.Concat(e.submitted, e.produced)
	if e.room < 0 || slices.ContainsFunc(files, needsTool) {
		return false
	}
	return e.addMap(files, min(e.room, 2*sampleLimit)) && e.addWhole(files, min(e.room, wholeLimit))
}

// addSelection shows each kind of evidence whole if it is small, and else a sample of it.
func (e *exhibit) addSelection() {
	var entry, logs, code, results, rest []filetools.File
	var skipped []string
	files := slices.Concat(e.submitted, e.produced)
	for _, f := range files {
		switch {
		case needsTool(f) || vendored(f):
			skipped = append(skipped, f.FullName())
		case e.isEntrypoint(f):
			entry = append(entry, f)
		case isLog(f):
			logs = append(logs, f)
		case f.Name != submissionRoot:
			results = append(results, f)
		case isSource(f) && f.Kind() != filetools.Table:
			code = append(code, f)
		default:
			rest = append(rest, f)
		}
	}
	e.addMap(files, min(e.room/5, 2*sampleLimit))
	e.addExcerpts(entry, min(e.room/4, sampleLimit))
	e.addExcerpts(logs, min(e.room/4, sampleLimit))
	if !e.addWhole(code, min(e.room, wholeLimit)) {
		e.addSome(code, min(e.room*2/3, sampleLimit))
	}
	if !e.addWhole(results, min(e.room, wholeLimit/4)) {
		e.addExcerpts(results, min(e.room, sampleLimit))
	}
	e.addSome(rest, min(e.room, sampleLimit))
	e.omitted = append(e.omitted, skipped...)
}

func needsTool(f filetools.File) bool {
	return f.Type == evidence.File && (f.Kind() == filetools.Image || f.Kind() == filetools.Array)
}

// addMap lists the files, and reports whether all fit. Those that do not are counted by folder.
func (e *exhibit) addMap(files []filetools.File, room int) bool {
	shipped := map[string]string{}
	for _, f := range e.submitted {
		if f.Size > 0 {
			shipped[f.SHA256] = f.Path
		}
	}
	// Each kind of evidence takes its turn, so that a large submission cannot crowd out the results.
	turn, seen := map[string]int{}, map[string]int{}
	for _, f := range files {
		turn[f.FullName()], seen[f.Name] = seen[f.Name], seen[f.Name]+1
	}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b filetools.File) int { return cmp.Compare(turn[a.FullName()], turn[b.FullName()]) })

	var lines []string
	unlisted := map[string]int{}
	for _, f := range files {
		line := f.Listing()
		if original, ok := shipped[f.SHA256]; ok && f.Name != submissionRoot {
			line += fmt.Sprintf(", the same as the submitted %q", original)
		}
		room -= tokens(line) + 1
		if room >= 0 {
			lines = append(lines, line)
		} else {
			unlisted[f.Name]++
		}
	}
	slices.Sort(lines)
	for _, root := range slices.Sorted(maps.Keys(unlisted)) {
		lines = append(lines, fmt.Sprintf("and %d more under %s/", unlisted[root], root))
	}
	e.write(filetools.Fence("list of files", strings.Join(lines, "\n")))
	return len(unlisted) == 0
}

// render returns a file fenced, in at most room tokens, or "" for one that has no text.
func (e *exhibit) render(f filetools.File, room int, mayCut bool) (text string, whole bool) {
	const (
		bytesPerToken = 4 // at best
		fence         = 30
	)
	if e.err != nil || f.Type != evidence.File {
		return "", true
	}
	limit := (room - fence) * bytesPerToken
	// A notebook's text can be far shorter than its file.
	if !mayCut && f.Size > int64(limit) && f.Kind() != filetools.Notebook {
		return "", e.failed(f.Scan(e.ctx, func(filetools.Piece) bool { return false }))
	}
	for limit > 0 {
		excerpt, whole, err := f.Excerpt(e.ctx, limit)
		if e.failed(err) {
			return "", true
		}
		text = filetools.Fence(f.FullName(), excerpt)
		size := tokens(text)
		if size <= room && (whole || mayCut) {
			return text, whole
		}
		// An excerpt always has the last line, so below that it shrinks no further.
		if !mayCut || len(excerpt) > 2*limit {
			break
		}
		limit = min(limit, len(excerpt)) * room / size * 9 / 10
	}
	return "", false
}

func (e *exhibit) failed(err error) bool {
	if err != nil && !filetools.IsUnusable(err) {
		e.err = err
	}
	return err != nil
}

// addWhole adds all of the files or none.
func (e *exhibit) addWhole(files []filetools.File, room int) bool {
	var texts []string
	for _, f := range files {
		text, whole := e.render(f, room, false)
		if !whole {
			return false
		}
		texts, room = append(texts, text), room-tokens(text)
	}
	for i, f := range files {
		e.add(f, texts[i], true)
	}
	return true
}

// tries bounds the files that are opened for a sample.
const tries = 50

// addSome adds the first files that fit whole.
func (e *exhibit) addSome(files []filetools.File, room int) {
	for i, f := range files {
		text, whole := "", false
		if i < tries {
			text, whole = e.render(f, room, false)
		}
		room -= e.add(f, text, whole)
	}
}

// addExcerpts shares the room among the files, smallest first so that what they leave goes to the larger.
func (e *exhibit) addExcerpts(files []filetools.File, room int) {
	const (
		shortest     = 300
		largestBytes = 64 << 20
	)
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b filetools.File) int { return cmp.Compare(a.Size, b.Size) })
	for i, f := range files {
		text, whole := "", false
		if i < tries {
			text, whole = e.render(f, min(max(room/(len(files)-i), shortest), room), isLog(f) || f.Size <= largestBytes)
		}
		room -= e.add(f, text, whole)
	}
}

// add shows what render returned, and says how many tokens that took.
func (e *exhibit) add(f filetools.File, text string, whole bool) int {
	switch {
	case text == "" && whole:
		e.unreadable = append(e.unreadable, f.FullName())
	case text == "":
		e.omitted = append(e.omitted, f.FullName())
	case !whole:
		e.cut = append(e.cut, f.FullName())
	}
	e.write(text)
	return tokens(text)
}

func (e *exhibit) notes(circumstances string) (notes []string) {
	if len(e.cut) > 0 {
		notes = append(notes, fmt.Sprintf("Shown only in part %s: %s.", circumstances, listed(e.cut)))
	}
	if len(e.omitted) > 0 {
		notes = append(notes, fmt.Sprintf("Left out of the prompt %s: %s.", circumstances, listed(e.omitted)))
	}
	if len(e.unreadable) > 0 {
		notes = append(notes, fmt.Sprintf("Not shown, being binary or not a regular file: %s.", listed(e.unreadable)))
	}
	return notes
}

package viewer

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
)

const (
	linesPerPage = 2000
	longestLine  = 2000
	// mostText is above the longest log that a replay keeps.
	mostText      = 40 << 20
	mostImage     = 20 << 20
	mostParsed    = 1 << 20
	mostTableRows = 200
	mostDiffs     = 200
)

// A layout caches one trial's files. It is valid while the trial's manifest has the time sealed.
type layout struct {
	dir    string
	sealed time.Time
	tree   evidence.Tree
}

// files returns all of a trial's frozen files under the names that citations use. The site caches the last trial's,
// since a long listing is slow to read and a trial's pages are requested together.
func (t *trialPages) files() (evidence.Tree, error) {
	manifest, err := os.Stat(t.record.Path(record.ManifestFile))
	if err != nil || t.Status != result.Scored {
		return t.layOut()
	}
	if last := t.site.layout.Load(); last != nil && last.dir == t.record.Path() && last.sealed.Equal(manifest.ModTime()) &&
		(t.site.static || t.record.Prunings() == 0) {
		return last.tree, nil
	}
	tree, err := t.layOut()
	if err == nil {
		t.site.layout.Store(&layout{t.record.Path(), manifest.ModTime(), tree})
	}
	return tree, err
}

func (t *trialPages) layOut() (evidence.Tree, error) {
	main := t.record.MainRuns()
	tree, err := t.record.Files(main[0])
	if err != nil {
		return tree, err
	}
	var others evidence.Snapshot
	for _, name := range t.record.RunNames() {
		if name == main[0] {
			continue
		}
		run, err := t.record.Run(name)
		if err != nil {
			return tree, err
		}
		if n := slices.Index(main, name) + 1; n > 0 {
			others = slices.Concat(others, run.Logs.Under(fmt.Sprint("logs-", n)), run.Evidence.Under(fmt.Sprint("regenerated-", n)))
		} else {
			others = append(others, run.Logs.Under("replays/"+name)...)
		}
	}
	if others, err = t.record.Remaining(others); err != nil {
		return tree, err
	}
	tree.Snapshot = append(tree.Snapshot, others...)
	slices.SortFunc(tree.Snapshot, func(a, b evidence.Entry) int { return strings.Compare(a.Path, b.Path) })
	return tree, nil
}

// fileKey stands for a path in a page's name, so that no name of the submission's reaches a URL or the disk.
func fileKey(name string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))) }

func filePage(key string, number int) string { return fmt.Sprintf("file-%s-%d.html", key, number) }

// fileLink leads to a line of a file. It has text alone if the trial has no such file.
func fileLink(tree evidence.Tree, name string, line int) link {
	l := link{Text: name}
	if e, ok := tree.Snapshot.Find(name); ok && e.Type == evidence.File {
		l.To = filePage(fileKey(name), max(line-1, 0)/linesPerPage+1)
		if line > 0 {
			l.Text = fmt.Sprint(name, ":", line)
			l.To = fmt.Sprint(l.To, "#L", line)
		}
	}
	return l
}

// open opens the file that has a fileKey. The caller must call Close on the second result.
func (t *trialPages) open(key string) (*bufio.Reader, io.Closer, evidence.Entry, error) {
	tree, err := t.files()
	i := slices.IndexFunc(tree.Snapshot, func(e evidence.Entry) bool { return e.Type == evidence.File && fileKey(e.Path) == key })
	if err != nil || i < 0 {
		return nil, nil, evidence.Entry{}, errors.Join(err, errNoPage)
	}
	r, e, err := tree.Open(tree.Snapshot[i].Path)
	return bufio.NewReaderSize(io.LimitReader(r, mostText), mostParsed), r, e, err
}

// imageType names a picture that cannot hold a script, going by its content. SVG is not one.
func imageType(r *bufio.Reader, e evidence.Entry) string {
	start, _ := r.Peek(512)
	kind := http.DetectContentType(start)
	if e.Size <= mostImage && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return kind
	}
	return ""
}

func (t *trialPages) image(w io.Writer, key string) (string, error) {
	r, file, e, err := t.open(key)
	if err != nil {
		return "", err
	}
	defer file.Close()
	kind := imageType(r, e)
	if kind == "" {
		return "", errNoPage
	}
	_, err = io.Copy(w, r)
	return kind, err
}

type sourceLine struct {
	Number int
	Text   string
}

// file returns one page of a file.
func (t *trialPages) file(key string, number int) (page, error) {
	r, file, e, err := t.open(key)
	if err != nil {
		return page{}, err
	}
	defer file.Close()
	data := struct {
		entry
		File   evidence.Entry
		Image  string
		Binary bool
		Cut    bool
		Table  *report.Table
		Lines  []sourceLine
		Pager  pager
		Last   string
	}{entry: t.entry, File: e, Cut: e.Size > mostText}
	start, _ := r.Peek(mostParsed)
	if kind := imageType(r, e); kind != "" {
		data.Image = "image-" + key + "." + path.Base(kind)
	}
	data.Binary = data.Image != "" || bytes.IndexByte(start[:min(len(start), 8000)], 0) >= 0
	if data.Binary {
		return page{Title: e.Path, Data: data}, nil
	}
	if suffix := strings.ToLower(path.Ext(e.Path)); (suffix == ".csv" || suffix == ".tsv") && e.Size <= mostParsed && number == 1 {
		data.Table = asTable(start)
	}
	lines := 0
	for {
		text, more, err := r.ReadLine()
		if errors.Is(err, io.EOF) {
			break
		}
		lines++
		if (lines-1)/linesPerPage+1 == number {
			data.Lines = append(data.Lines, sourceLine{lines, plaintext.Cut(string(text), longestLine)})
		}
		for more && err == nil {
			_, more, err = r.ReadLine()
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return page{}, err
		}
	}
	last := max(lines-1, 0)/linesPerPage + 1
	data.Pager = newPager(number, number < last, func(n int) string { return filePage(key, n) })
	if number+1 < last {
		data.Last = filePage(key, last)
	}
	return page{Title: e.Path, Data: data}, nil
}

// asTable returns the first rows of a CSV file as expressions read them, or nil if it has no header.
func asTable(content []byte) *report.Table {
	parsed, err := datafile.CSV(content)
	if err != nil || parsed.Columns == nil {
		return nil
	}
	table := &report.Table{Title: "As expressions read it", Header: parsed.Columns}
	for _, cells := range parsed.Rows[:min(len(parsed.Rows), mostTableRows)] {
		var row []string
		for _, c := range cells {
			row = append(row, plaintext.Line(fmt.Sprint(c), 200))
		}
		table.Rows = append(table.Rows, row)
	}
	if len(parsed.Rows) > mostTableRows {
		table.Notes = []string{fmt.Sprintf("The first %d of %d rows.", mostTableRows, len(parsed.Rows))}
	}
	return table
}

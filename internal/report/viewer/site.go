// Package viewer shows jobs as web pages. Every page is a pure function of the
// records, with a path that is also a file's name, so the same site can be served or exported.
package viewer

import (
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

//go:embed pages assets
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.Must(template.New("").Funcs(report.Funcs).Funcs(template.FuncMap{
		"outcome": report.Outcome, "score": report.TrialScore, "measured": report.Measured, "cost": report.Cost, "explain": report.Explain,
		"number": claim.Format, "percent": report.Percent, "join": strings.Join,
		"words": func(s any) string { return strings.ReplaceAll(fmt.Sprint(s), "_", " ") },
		"seconds": func(s float64) string {
			return time.Duration(s * float64(time.Second)).Round(10 * time.Millisecond).String()
		},
		"event": eventLink, "policy": func() string { return policy },
	}).Parse(report.Parts)).ParseFS(files, "pages/*.html"))
})

// A Site is the pages of some jobs. It is safe for concurrent use.
type Site struct {
	Jobs []*record.Job
	// Review records a person's decision; see review.Apply. If it is nil the pages have no forms.
	Review func(rec record.TrialFolder, r result.Review, flag int) error
	// Withhold leaves out rubrics and hidden values, and the files, traces and reasons that could give them away.
	Withhold bool

	static bool
	layout atomic.Pointer[layout]

	mu     sync.Mutex
	trials []entry
}

// An entry is a trial's summary, as last read.
type entry struct {
	result.Trial
	record record.TrialFolder
	// Link is the trial's page, from the site's root.
	Link    string
	Running bool
	read    time.Time
}

// Outcome is the verdict, or what the trial is doing instead.
func (e entry) Outcome() string {
	if e.Running {
		return "running"
	}
	return report.Outcome(e.Trial)
}

// summaries returns every trial, reading again only those that changed.
func (s *Site) summaries() ([]entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.static && s.trials != nil {
		return s.trials, nil
	}
	trials := make([]entry, 0, len(s.trials))
	for n, j := range s.Jobs {
		for _, plan := range j.Plans {
			e := entry{record: j.Trial(plan), Link: fmt.Sprintf("%d/%s/index.html", n+1, url.PathEscape(plan.ID))}
			if info, err := os.Stat(e.record.Path(record.SummaryFile)); err == nil {
				e.read = info.ModTime()
			}
			if i := len(trials); i < len(s.trials) && s.trials[i].read.Equal(e.read) && s.trials[i].Status == result.Scored {
				trials = append(trials, s.trials[i])
				continue
			}
			if err := s.load(&e); err != nil {
				return nil, err
			}
			trials = append(trials, e)
		}
	}
	s.trials = trials
	return trials, nil
}

// load reads an entry's summary, and whether its trial is running.
func (s *Site) load(e *entry) (err error) {
	e.Trial, err = e.record.Summary()
	if err != nil {
		return err
	}
	e.Running = e.Status != result.Scored && !s.static && e.record.HasWorkFolder()
	return nil
}

// A page is what every template gets.
type page struct {
	Title string
	// Root leads from the page to the site's root.
	Root string
	// Live pages are fetched again while something is running.
	Live, Static bool
	Data         any
}

var errNoPage = fmt.Errorf("there is no such page: %w", fs.ErrNotExist)

// render writes the page at a path, and returns its media type.
func (s *Site) render(w io.Writer, path string, query url.Values) (mediaType string, err error) {
	parts := strings.Split(path, "/")
	name, extension, _ := strings.Cut(parts[len(parts)-1], ".")
	words := append(strings.Split(name, "-"), "", "")
	var p page
	switch {
	case path == "style.css":
		_, err = io.WriteString(w, report.Style)
		return "text/css", err
	case path == "viewer.js":
		script, _ := files.ReadFile("assets/viewer.js")
		_, err = w.Write(script)
		return "text/javascript", err
	case path == "labels.json" && !s.Withhold:
		return "application/json", s.labels(w)
	case len(parts) == 1 && extension == "html" && words[0] == "index":
		name = "overview"
		p, err = s.overview(query, pageNumber(words[1]))
	case path == "review.html" && !s.Withhold:
		p, err = s.queue()
	case len(parts) == 3:
		var t *trialPages
		if t, err = s.trial(parts[0], parts[1]); err != nil {
			return "", err
		}
		name = words[0]
		switch {
		case name == "index" || name == "grade":
			name = "trial"
			p, err = t.main(words[1])
		case s.Withhold:
			return "", errNoPage
		case name == "trace":
			p, err = t.trace(pageNumber(words[1]))
		case name == "file":
			p, err = t.file(words[1], pageNumber(words[2]))
		case name == "changes":
			p, err = t.changes()
		case name == "image":
			return t.image(w, words[1])
		default:
			return "", errNoPage
		}
		p.Root = "../../"
		p.Live = t.Running || t.Status == result.Pending
	default:
		return "", errNoPage
	}
	if err != nil {
		return "", err
	}
	p.Static = s.static
	p.Live = p.Live && !s.static
	return "text/html", templates().ExecuteTemplate(w, name+".html", p)
}

func pageNumber(text string) int {
	n, _ := strconv.Atoi(text)
	return min(max(n, 1), 1<<24)
}

// trial finds a trial by its job's number, counting from 1, and its id.
func (s *Site) trial(job, id string) (*trialPages, error) {
	if n, _ := strconv.Atoi(job); n >= 1 && n <= len(s.Jobs) {
		for _, plan := range s.Jobs[n-1].Plans {
			if plan.ID == id {
				t := &trialPages{site: s, entry: entry{record: s.Jobs[n-1].Trial(plan)}}
				return t, s.load(&t.entry)
			}
		}
	}
	return nil, errNoPage
}

// A pager links the pages of a long list.
type pager struct {
	Says           string
	Previous, Next string
}

func newPager(number int, more bool, link func(int) string) pager {
	p := pager{Says: fmt.Sprint("Page ", number)}
	if number > 1 {
		p.Previous = link(number - 1)
	}
	if more {
		p.Next = link(number + 1)
	}
	return p
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

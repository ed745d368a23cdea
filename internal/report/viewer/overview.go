package viewer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
)

const (
	tasksPerPage = 100
	// mostPerCell and mostQueued bound a page; the filters reach the rest.
	mostPerCell = 20
	mostQueued  = 500
)

type filter struct {
	Name, Chosen string
	Options      []string
}

type gridRow struct {
	Task, Tier string
	Cells      []gridCell
}

type gridCell struct {
	Trials []entry
	More   int
}

// agentLabel names a trial's agent and model.
func agentLabel(t *result.Trial) string {
	return report.Name([]string{t.Agent, cmp.Or(result.OrEmpty(t.Model), "-")})
}

// facets are the fields by which the overview can be filtered.
var facets = []struct {
	name string
	of   func(*entry) string
}{
	{"agent", func(e *entry) string { return agentLabel(&e.Trial) }},
	{"suite", func(e *entry) string { return e.Suite }},
	{"tier", func(e *entry) string { return result.OrEmpty(e.Tier) }},
	{"verdict", func(e *entry) string { return e.Outcome() }},
}

// overview returns one page of the front page: the report's tables and figures, and a grid of tasks by agent.
func (s *Site) overview(query url.Values, number int) (page, error) {
	all, err := s.summaries()
	if err != nil {
		return page{}, err
	}
	var data struct {
		Search, Count string
		Filters       []filter
		Tables        []report.Table
		Figures       []report.Figure
		Columns       []string
		Grid          []gridRow
		Pager         pager
	}
	data.Search = query.Get("q")
	for _, facet := range facets {
		options := map[string]bool{}
		for i := range all {
			options[facet.of(&all[i])] = true
		}
		delete(options, "")
		if len(options) > 1 {
			data.Filters = append(data.Filters, filter{facet.name, query.Get(facet.name), slices.Sorted(maps.Keys(options))})
		}
	}
	var trials []result.Trial
	cells := map[string]map[string][]*entry{}
	columns := map[string]bool{}
	live := false
	for i := range all {
		e := &all[i]
		live = live || e.Running || e.Status == result.Pending
		// Choosing by verdict narrows the grid alone: a rate over chosen verdicts would mean nothing.
		if !matches(e, query, "verdict") {
			continue
		}
		trials = append(trials, e.Trial)
		if matches(e, query, "") {
			if cells[e.TaskKey()] == nil {
				cells[e.TaskKey()] = map[string][]*entry{}
			}
			who := agentLabel(&e.Trial)
			cells[e.TaskKey()][who] = append(cells[e.TaskKey()][who], e)
			columns[who] = true
		}
	}
	data.Count = fmt.Sprintf("%s of %d, from %s", plaintext.Count(len(trials), "trial"), len(all), plaintext.Count(len(s.Jobs), "job"))
	if len(trials) > 0 {
		doc := result.NewDocument("", trials, result.DefaultKey)
		slices.SortStableFunc(doc.Groups, func(a, b result.Group) int {
			return cmp.Or(cmp.Compare(*a.Key["suite"], *b.Key["suite"]),
				cmp.Compare(b.ReproducedRateStrict, a.ReproducedRateStrict), cmp.Compare(b.MeanScoreStrict, a.MeanScoreStrict))
		})
		data.Tables = report.Tables(doc)
		data.Figures = report.Figures(doc)
		for _, g := range doc.Groups {
			only := url.Values{"agent": {agentLabel(&g.Trials[0])}, "suite": {g.Trials[0].Suite}}
			data.Tables[0].Links = append(data.Tables[0].Links, "index.html?"+only.Encode()+"#tasks")
		}
	}
	data.Columns = slices.Sorted(maps.Keys(columns))
	tasks := slices.Sorted(maps.Keys(cells))
	for _, key := range tasks[min((number-1)*tasksPerPage, len(tasks)):min(number*tasksPerPage, len(tasks))] {
		row := gridRow{Cells: make([]gridCell, len(data.Columns))}
		for i, column := range data.Columns {
			for _, e := range cells[key][column] {
				row.Task = e.Task
				row.Tier = result.OrEmpty(e.Tier)
				if len(row.Cells[i].Trials) < mostPerCell {
					row.Cells[i].Trials = append(row.Cells[i].Trials, *e)
				} else {
					row.Cells[i].More++
				}
			}
		}
		data.Grid = append(data.Grid, row)
	}
	data.Pager = newPager(number, number*tasksPerPage < len(tasks), func(n int) string {
		return strings.TrimSuffix(fmt.Sprintf("index-%d.html?%s", n, query.Encode()), "?")
	})
	return page{Title: "Overview", Live: live, Data: data}, nil
}

// matches reports whether a trial passes the query's search words and its filters, apart from the ignored one.
func matches(e *entry, query url.Values, ignored string) bool {
	for _, facet := range facets {
		if want := query.Get(facet.name); want != "" && facet.name != ignored && want != facet.of(e) {
			return false
		}
	}
	for word := range strings.FieldsSeq(strings.ToLower(query.Get("q"))) {
		if !strings.Contains(strings.ToLower(e.Task+" "+e.ID+" "+agentLabel(&e.Trial)+" "+result.OrEmpty(e.Area)), word) {
			return false
		}
	}
	return true
}

// queue lists the trials that a person should look at, those with most in doubt first.
func (s *Site) queue() (page, error) {
	all, err := s.summaries()
	var data struct {
		Trials        []entry
		More, Reviews int
		Seconds       float64
	}
	for _, e := range all {
		data.Reviews += e.Reviews
		data.Seconds += e.ReviewSeconds
		if e.Doubts+len(e.Flags) > 0 {
			data.Trials = append(data.Trials, e)
		}
	}
	slices.SortStableFunc(data.Trials, func(a, b entry) int { return cmp.Or(b.Doubts-a.Doubts, len(b.Flags)-len(a.Flags)) })
	data.More = max(len(data.Trials)-mostQueued, 0)
	data.Trials = data.Trials[:len(data.Trials)-data.More]
	return page{Title: "Review", Data: data}, err
}

// labels writes every review, with the trial that it is of.
func (s *Site) labels(w io.Writer) error {
	type label struct {
		Task  string `json:"task"`
		Trial string `json:"trial"`
		result.Review
	}
	all, err := s.summaries()
	labels := []label{}
	for _, e := range all {
		if e.Reviews == 0 {
			continue
		}
		g, err := e.record.Grade(e.GradeID)
		if g == nil {
			return cmp.Or(err, errNoPage)
		}
		for _, r := range g.Reviews {
			labels = append(labels, label{e.Task, e.ID, r})
		}
	}
	return cmp.Or(err, json.NewEncoder(w).Encode(labels))
}

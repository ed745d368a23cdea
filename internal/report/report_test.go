package report

import (
	"encoding/csv"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
)

func trial(job, name string, score float64, edits ...func(*result.Trial)) result.Trial {
	t := result.Trial{
		Dir:      job + "/trials/x",
		Task:     name,
		Agent:    "a",
		Protocol: task.Reprise,
		Status:   result.Scored,
		Score:    &score,
		Verdict:  new(result.Partial),
	}
	if score == 1 {
		t.Verdict = new(result.Reproduced)
	}
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func TestUnlikeAttemptsAreNotPooledSilently(t *testing.T) {
	base := func(t *result.Trial) { t.TaskDigest, t.Judge = "v1", new("one") }
	for want, edit := range map[string]func(*result.Trial){
		"task versions":         func(t *result.Trial) { t.TaskDigest = "v2" },
		"judges":                func(t *result.Trial) { t.Judge = new("two") },
		"resource limits":       func(t *result.Trial) { t.Conditions.Resources.MemoryMB = 512 },
		"budgets":               func(t *result.Trial) { t.Conditions.Budget.Tokens = 5 },
		"agent settings":        func(t *result.Trial) { t.Conditions.Rehearsal = true },
		"scored in one job and": func(t *result.Trial) { t.Status = result.Pending },
	} {
		groups := result.NewDocument("", []result.Trial{
			trial("j1", "t", 1, base), trial("j2", "t", 0, base, edit),
		}, result.DefaultKey).Groups
		if len(groups) != 2 || !strings.Contains(strings.Join(groups[0].Warnings, ""), want) {
			t.Errorf("%s: got %+v", want, groups)
		}
	}
	if groups := result.NewDocument("", []result.Trial{
		trial("j1", "t", 1, base), trial("j2", "t", 0, base),
	}, result.DefaultKey).Groups; len(groups) != 1 || len(groups[0].Warnings) > 0 {
		t.Errorf("like attempts: got %+v", groups)
	}
	capped := trial("j2", "t", 0, func(t *result.Trial) { t.Conditions.Resources.MemoryMB = 512 })
	if c, err := Compare("a", "b", []result.Trial{trial("j1", "t", 1)}, []result.Trial{capped}); err != nil || c.Verdict != "tie" ||
		len(c.Warnings) != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestPassAtK(t *testing.T) {
	g := result.NewDocument("", []result.Trial{
		trial("j", "t", 1), trial("j", "t", 1), trial("j", "t", 0), trial("j", "t", 0),
	}, result.DefaultKey).Groups[0]
	if p := g.PassAt(2); *p.Any != 0.833333333 || *p.All != 0.166666667 {
		t.Errorf("got %v and %v", *p.Any, *p.All)
	}
	if p := g.PassAt(5); p.Any != nil || !strings.Contains(p.Reason, "fewer than 5") {
		t.Errorf("got %+v", p)
	}
}

func TestByStage(t *testing.T) {
	staged := func(t *result.Trial) { t.StageScores = map[string]float64{"Modeling": 1, "Validation": 0.5} }
	cheat := func(t *result.Trial) { t.Verdict = new(result.Disqualified) }
	pending := func(t *result.Trial) { t.Status = result.Pending }
	groups := result.NewDocument("", []result.Trial{
		trial("j", "a", 0.7, staged), trial("j", "b", 0, staged, cheat), trial("j", "c", 0, pending),
	}, []string{"stage"}).Groups
	if len(groups) != 2 || *groups[0].MeanScore != 0.5 || *groups[1].MeanScore != 0.25 || groups[1].Planned != 3 {
		t.Errorf("got %+v", groups)
	}
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	const name = "=1+1;@x|<b>[a](b)\\input{x}&\x1b"
	doc := result.NewDocument("", []result.Trial{trial("j", "t", 1, func(t *result.Trial) {
		t.Agent = name
	}), trial("j", "t", 0)}, result.DefaultKey)
	var text, md, tex, page, sheet strings.Builder
	tables := Tables(doc)
	Text(&text, tables)
	Markdown(&md, tables)
	LaTeX(&tex, tables)
	if HTML(&page, tables, Figures(doc)) != nil || CSV(&sheet, doc) != nil {
		t.Fatal("a format failed")
	}
	for want, got := range map[string]string{
		`&\x1b`:                        text.String(),
		`x\|\<b\>\[a\](b)`:             md.String(),
		`\textbackslash{}input\{x\}\&`: tex.String(),
		"&lt;b&gt;":                    page.String(),
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
			t.Errorf("want %s in:\n%s", want, got)
		}
	}
	if rows, err := csv.NewReader(strings.NewReader(sheet.String())).ReadAll(); err != nil || !strings.HasPrefix(rows[1][2], "'=1+1;'@x") {
		t.Errorf("got %q, %v", rows, err)
	}
	var image struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(Figures(doc)[0].Image), &image); err != nil ||
		!strings.Contains(strings.Join(image.Texts, ""), "<b>") || strings.Contains(page.String(), "<b>") {
		t.Errorf("got %q, %v", image.Texts, err)
	}
}

func TestWarningsReadAsSentences(t *testing.T) {
	version := func(digest string) func(*result.Trial) { return func(t *result.Trial) { t.TaskDigest = digest } }
	for job, want := range map[string]string{
		"j1": " pools different task versions, such as v1 and v2 on kept.",
		"j2": " is kept apart from other jobs because of different task versions, such as v1 and v2 on kept.",
	} {
		trials := []result.Trial{trial("j1", "kept", 1, version("v1")), trial(job, "kept", 0, version("v2"))}
		if notes := Tables(result.NewDocument("", trials, result.DefaultKey))[0].Notes; !strings.HasSuffix(notes[1], want) {
			t.Errorf("got %q, want it to end in %q", notes[1], want)
		}
	}
}

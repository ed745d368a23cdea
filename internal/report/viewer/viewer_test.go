package viewer

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/review"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSite has one trial, with a failed check, some judged leaves that passed, a hidden claim and a trace.
func newSite(t testing.TB, leaves, events int) *Site {
	j, err := record.Create(t.TempDir(), record.Header{Plans: []record.Plan{{ID: "t.1", Task: "t", Protocol: task.Reprise}}})
	must(t, err)
	defer j.Close()
	rec := j.Trial(j.Plans[0])
	w, err := rec.AppendTrace(nil)
	must(t, err)
	for i := range events {
		w.Stage(stage.Attempt).Record(trace.ModelCall{Text: fmt.Sprint("secret turn ", i+1), Usage: &trace.Usage{InputTokens: 10}})
	}
	must(t, w.Close())
	tree := &rubric.Node{Children: []*rubric.Node{{ID: "secret check", Check: "false", Weight: 1}}}
	verdicts := map[string]rubric.Verdict{"1": rubric.Decided(rubric.ByCheck, false, "secret")}
	for i := range leaves {
		tree.Children = append(tree.Children, &rubric.Node{Requirements: "secret requirement", Weight: 1})
		verdicts[fmt.Sprint(i+2)] = rubric.Decided(rubric.ByJudge, true, "secret reason")
	}
	hidden := claim.Claim{ID: "c", Kind: claim.PointEstimate, Value: new(0.8317), Hidden: true, Weight: 1}
	g := &result.Grade{
		Protocol: task.Reprise,
		Rubric:   tree.Grade(verdicts),
		Flags:    []result.Flag{{Kind: "k", Severity: result.High, Evidence: "secret 0.8317"}},
		Claims:   []result.GradedClaim{{Claim: hidden, Outcome: hidden.Decide([]claim.Sample{{Measure: 0.8317}})}},
	}
	g.Decision = g.Decide(nil)
	must(t, rec.AddGrade(g))
	summary := rec.Pending()
	summary.Apply(g)
	summary.Status = result.Scored
	must(t, rec.SaveSummary(summary))
	return &Site{Jobs: []*record.Job{j}, Review: review.Apply}
}

func request(h http.Handler, url, form string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(map[bool]string{true: "GET", false: "POST"}[form == ""], url, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

const trialURL = "http://localhost/1/t.1/index.html"

func TestWhoIsLetIn(t *testing.T) {
	site := newSite(t, 1, 0)
	open, guarded := site.Handler(""), site.Handler("sesame")
	for name, c := range map[string]struct {
		got  *httptest.ResponseRecorder
		want int
	}{
		"loopback":          {request(open, "http://[::1]:7420/", ""), 200},
		"another name":      {request(open, "http://localhost.example/", ""), 403},
		"another origin":    {request(open, trialURL, "flag=0&of=g1&reason=r&reviewer=p", "Origin", "http://elsewhere.example"), 403},
		"no token":          {request(guarded, "http://node.example/", ""), 401},
		"a wrong token":     {request(guarded, "http://node.example/?token=x", ""), 401},
		"the token":         {request(guarded, "http://node.example/?token=sesame", ""), 200},
		"its cookie":        {request(guarded, "http://node.example/", "", "Cookie", tokenCookie+"=sesame"), 200},
		"a record, by path": {request(open, "http://localhost/1/t.1/trial.json", ""), 404},
	} {
		if c.got.Code != c.want {
			t.Errorf("%s: got %d, want %d", name, c.got.Code, c.want)
		}
	}
}

func TestReviewsMakeNewGrades(t *testing.T) {
	site := newSite(t, 3, 0)
	for _, c := range []struct {
		form, summary string
		code          int
	}{
		{"of=g1&flag=0&reviewer=p", "g1 0", 409},
		{"of=g1&flag=0&reviewer=p&reason=r&seconds=2", "g2 0.75", 303},
		{"of=g1&leaf=2&decision=fail&reviewer=p&reason=stale", "g2 0.75", 409},
		{"of=g2&leaf=1&decision=pass&reviewer=p&reason=a+check", "g2 0.75", 409},
		{"of=g2&leaf=2&decision=fail&reviewer=p&reason=r&seconds=3", "g3 0.5", 303},
	} {
		code := request(site.Handler(""), trialURL, c.form).Code
		all, err := site.summaries()
		must(t, err)
		if got := fmt.Sprint(all[0].GradeID, " ", *all[0].Score); code != c.code || got != c.summary {
			t.Errorf("%s: got %d and %s", c.form, code, got)
		}
	}
	for url, want := range map[string]string{
		"1/t.1/grade-g1.html": "disqualified",
		"review.html":         "2, taking 5s",
		"labels.json":         `"leaf":"2","pass":false`,
	} {
		if got := request(site.Handler(""), "http://localhost/"+url, "").Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", url, want)
		}
	}
}

func TestAnExportCanWithhold(t *testing.T) {
	for _, withhold := range []bool{false, true} {
		site, dir, all := newSite(t, 1, 3), t.TempDir(), ""
		site.Withhold = withhold
		_, err := site.Export(t.Context(), dir)
		must(t, err)
		pages, _ := filepath.Glob(dir + "/1/t.1/*")
		for _, name := range append(pages, dir+"/index.html", dir+"/style.css") {
			data, err := os.ReadFile(name)
			must(t, err)
			all += string(data)
		}
		if strings.Contains(all, "secret") == withhold || strings.Contains(all, "8317") == withhold || strings.Contains(all, "<form") ||
			len(pages) == 0 {
			t.Errorf("with withhold %v:\n%s", withhold, all)
		}
	}
}

func TestATrialOpensWithoutItsTrace(t *testing.T) {
	site := newSite(t, 1, 450)
	if got := request(site.Handler(""), "http://localhost/1/t.1/"+tracePage(2), "").Body.String(); !strings.Contains(got, "turn 201<") ||
		strings.Contains(got, "turn 401<") || !strings.Contains(got, `rel="next"`) {
		t.Errorf("page 2 is not events 201 to 400")
	}
	must(t, os.WriteFile(site.Jobs[0].Path("trials/t.1", record.TraceFile), []byte("not a trace"), 0o644))
	if got := request(site.Handler(""), trialURL, ""); got.Code != 200 {
		t.Errorf("got %d: %s", got.Code, got.Body)
	}
}

func BenchmarkLargeTrial(b *testing.B) {
	site := newSite(b, 1962, 100_000)
	for _, name := range []string{"index.html", tracePage(1), tracePage(500)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := site.render(io.Discard, "1/t.1/"+name, nil)
				must(b, err)
			}
		})
	}
}

package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

// A fixture is an agent with a session in a native sandbox.
type fixture struct {
	*Session
	t         *testing.T
	agent     Agent
	workspace string
	events    *modeltest.Trace
	server    *modeltest.Server
}

// newFixture starts a sandbox for an agent. If there are answers, the agent's model gives them in turn, and repeats the last.
func newFixture(t *testing.T, a Agent, tk *task.Task, answers ...modeltest.Answer) *fixture {
	t.Helper()
	f := &fixture{t: t, agent: a, workspace: t.TempDir(), events: &modeltest.Trace{}}
	meter := budget.NewMeter(tk.Budget, budget.NewMeter(budget.Limits{}, nil))
	resume := meter.Pause()
	defer resume()
	shares, err := a.Files(t.Context(), tk)
	if err != nil {
		t.Fatal(err)
	}
	mounts := append(machine.ReadOnly(shares), sandbox.Mount{Source: f.workspace, Target: task.SubmissionDir})
	m, err := machine.Start(t.Context(), native.New(), machine.Spec{
		Spec:    sandbox.Spec{Workdir: task.SubmissionDir, Mounts: mounts},
		Gateway: gateway.Config{Trace: f.events},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	f.Session = &Session{Task: tk, Brief: "Find the slope.", Machine: m, Meter: meter, Trace: f.events}
	if len(answers) > 0 {
		f.server = modeltest.Start(t, modeltest.Sequence(answers...))
		f.connect()
	}
	return f
}

// connect gives the session a model that charges its meter.
func (f *fixture) connect() {
	client := provider.Open(f.server.Endpoint(f.t, "local/a", model.Settings{}))
	ledger := &model.Ledger{Info: client.Info(), Meter: f.Meter, Trace: f.events}
	f.Model = ledger.Wrap(client)
}

// run runs the agent, and fails the test unless it ends for the reason given.
func (f *fixture) run(reason string) result.Ending {
	f.t.Helper()
	ending, err := f.agent.Run(f.t.Context(), f.Session)
	if err != nil || ending.Reason != reason {
		f.t.Fatalf("got the ending %+v and the error %v, want %s", ending, err, reason)
	}
	return ending
}

// wantFile checks a file of the workspace. An empty content means that there is no such file.
func (f *fixture) wantFile(name, content string) {
	f.t.Helper()
	got, err := os.ReadFile(filepath.Join(f.workspace, name))
	if string(got) != content || content == "" && err == nil {
		f.t.Errorf("%s holds %q (%v), want %q", name, got, err, content)
	}
}

// wantTold checks that the model got exactly one call for each text, and that the call's last message holds the text.
func (f *fixture) wantTold(texts ...string) {
	f.t.Helper()
	calls := f.server.Calls()
	if len(calls) != len(texts) {
		f.t.Fatalf("the model was called %d times, want %d", len(calls), len(texts))
	}
	for i, want := range texts {
		if got := calls[i].Last().Text(); !strings.Contains(got, want) {
			f.t.Errorf("call %d ends with %q, want %q in it", i+1, got, want)
		}
	}
}

type object = map[string]any

func runs(command string) modeltest.Answer { return modeltest.Tool("bash", object{"command": command}) }

// costing makes an answer report a number of tokens.
func costing(tokens int64, a modeltest.Answer) modeltest.Answer {
	a.Usage = &model.Usage{Input: 10, Output: tokens - 10}
	return a
}

var (
	submits   = modeltest.Tool("submit", object{"summary": "It is 0.5."})
	rehearses = modeltest.Tool("rehearse", object{})
	talks     = modeltest.Answer{Text: "I have thought about it."}
)

func TestBasicWorksAndSubmits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, basic, &task.Task{},
		modeltest.Tool("write_file", object{"path": "src/a.sh", "content": "echo 1\necho 1\n"}),
		modeltest.Tool("edit_file", object{"path": "src/a.sh", "old_text": "1", "new_text": "2"}),
		modeltest.Tool("edit_file", object{"path": "src/a.sh", "old_text": "1", "new_text": "2", "replace_all": true}),
		modeltest.Tool("read_file", object{"path": "src/a.sh", "max_lines": 1}),
		modeltest.Tool("read_file", object{"path": "absent"}),
		runs("bash src/a.sh | tee out; exit 3"),
		submits)
	if ending := f.run(result.Submitted); ending.Report != "It is 0.5." {
		t.Errorf("the report is %q", ending.Report)
	}
	f.wantFile("out", "2\n2\n")
	f.wantTold("Find the slope.", "Wrote 14 bytes", "old_text occurs 2 times", "Wrote 14 bytes",
		"1\techo 2\n[Lines 1 to 1 of 2. Continue with start_line 2.]", "absent is not a readable file", "2\n2\n[exit code 3]")
	commands := modeltest.Recorded[trace.Command](f.events)
	if len(commands) != 1 || commands[0].ExitCode != 3 {
		t.Errorf("the trace has the commands %+v", commands)
	}
}

func TestEndings(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answers []modeltest.Answer
		reason  string
		calls   int
	}{
		"giving up":               {[]modeltest.Answer{modeltest.Tool("submit", object{"failed": true})}, result.GaveUp, 1},
		"only talking":            {[]modeltest.Answer{talks}, result.Stopped, maxIdleTurns},
		"a tool resets the count": {[]modeltest.Answer{talks, talks, runs("true"), talks}, result.Stopped, 3 + maxIdleTurns},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, basic, &task.Task{}, c.answers...)
			f.run(c.reason)
			if n := len(f.server.Calls()); n != c.calls {
				t.Errorf("the model was called %d times, want %d", n, c.calls)
			}
		})
	}
}

func TestADeclinedReplyEndsTheAttemptWithoutAReport(t *testing.T) {
	t.Parallel()
	tk := &task.Task{Report: &task.Report{Prompt: "Report."}}
	f := newFixture(t, basic, tk, runs("echo kept >out"), modeltest.Answer{Declined: true})
	f.run(result.Declined)
	f.wantFile("out", "kept\n")
	f.wantTold("Find the slope.", "[exit code 0]", "[exit code 0]") // A declined request is sent once more.
}

func TestARefusedKeyIsAFaultAndNoEnding(t *testing.T) {
	t.Parallel()
	f := newFixture(t, basic, &task.Task{}, modeltest.Answer{Status: http.StatusUnauthorized})
	ending, err := basic.Run(t.Context(), f.Session)
	if _, ok := errors.AsType[*model.Error](err); !ok || ending.Reason != "" {
		t.Errorf("got %+v, %v", ending, err)
	}
}

func TestRunningOutOfTokens(t *testing.T) {
	t.Parallel()
	f := newFixture(t, basic, &task.Task{Budget: budget.Limits{Tokens: 1000}},
		costing(400, runs("echo 1 >early")), costing(600, runs("echo 1 >late")), talks)
	if ending := f.run("out_of_tokens"); ending.Report != talks.Text || !ending.OutOfBudget() {
		t.Errorf("got %+v", ending)
	}
	f.wantFile("early", "1\n")
	f.wantFile("late", "")
	f.wantTold("Find the slope.", "[Budget left: 600 tokens]", "Your budget is used up")
}

func TestTheReplyThatUsesUpTheBudgetMayStillSubmit(t *testing.T) {
	t.Parallel()
	newFixture(t, basic, &task.Task{Budget: budget.Limits{Tokens: 1000}}, costing(2000, submits)).run(result.Submitted)
}

func TestTheJobsCapIsAFaultAndNoEnding(t *testing.T) {
	t.Parallel()
	f := newFixture(t, basic, &task.Task{}, costing(2000, runs("true")))
	f.Meter = budget.NewMeter(budget.Limits{}, budget.NewMeter(budget.Limits{Tokens: 1000}, nil))
	f.connect()
	ending, err := basic.Run(t.Context(), f.Session)
	if exhausted, ok := errors.AsType[*budget.Exhausted](err); !ok || !exhausted.Job || ending.Reason != "" {
		t.Errorf("got %+v, %v", ending, err)
	}
}

func TestIterativeWorksUntilItsBudgetEnds(t *testing.T) {
	t.Parallel()
	if iterative.Check(&task.Task{Brief: "a"}) == nil {
		t.Error("a task without a budget was accepted")
	}
	f := newFixture(t, iterative, &task.Task{Budget: budget.Limits{Tokens: 500}}, costing(100, talks))
	f.run("out_of_tokens")
	nudge := iterative.nudge
	f.wantTold("Find the slope.", nudge, nudge, nudge, nudge, "Your budget is used up")
	if tools := f.server.Calls()[0].Tools; slices.Contains(tools, "submit") || !slices.Contains(tools, "bash") {
		t.Errorf("the tools are %v", tools)
	}
}

func TestAMalformedReportIsAskedForAgain(t *testing.T) {
	t.Parallel()
	report := &task.Report{Prompt: "Report.", Schema: object{"type": "object"}, Check: func(text string) []string {
		if text != "{}" {
			return []string{"it is not JSON"}
		}
		return nil
	}}
	f := newFixture(t, basic, &task.Task{Report: report}, submits, talks, modeltest.Answer{Text: "{}"})
	if ending := f.run(result.Submitted); ending.Report != "{}" {
		t.Errorf("the report is %q", ending.Report)
	}
	f.wantTold("Find the slope.", "Report.", "- it is not JSON")
}

func TestGoingOnFromACheckpoint(t *testing.T) {
	t.Parallel()
	answers := []modeltest.Answer{runs("echo 1 >first"), runs("echo 2 >second"), submits}
	before := newFixture(t, basic, &task.Task{}, answers...)
	var saved []byte
	killed := errors.New("killed")
	before.Checkpoint = func(_ context.Context, state any) (err error) {
		saved, err = json.Marshal(state)
		return errors.Join(err, killed)
	}
	if _, err := basic.Run(t.Context(), before.Session); !errors.Is(err, killed) {
		t.Fatalf("got %v", err)
	}

	after := newFixture(t, basic, &task.Task{}, answers...)
	after.Resumed = saved
	after.Notice = "You were restarted."
	after.run(result.Submitted)
	after.wantFile("first", "")
	after.wantFile("second", "2\n")
	after.wantTold("[exit code 0]", "[You were restarted.]")
	if first := string(after.server.Calls()[0].Body); !strings.Contains(first, "Find the slope.") || strings.Contains(first, "restarted") {
		t.Errorf("the first request must be the one that the checkpoint led to, and is %s", first)
	}

	after.Resumed = []byte(`{"replies": "many"}`)
	if _, err := basic.Run(t.Context(), after.Session); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged checkpoint gave %v", err)
	}
}

// fileRehearser passes a workspace whose file "out" holds "right".
type fileRehearser struct{ workspace string }

func (r fileRehearser) Fingerprint(context.Context) (string, error) {
	content, _ := os.ReadFile(filepath.Join(r.workspace, "out"))
	return strings.TrimSpace(string(content)), nil
}

func (r fileRehearser) Rehearse(ctx context.Context) (Rehearsal, error) {
	content, err := r.Fingerprint(ctx)
	return Rehearsal{Passed: content == "right", Report: "out holds " + content, Fingerprint: content}, err
}

func TestValidatingSendsSubmissionsBack(t *testing.T) {
	t.Parallel()
	const (
		brief       = "Find the slope."
		ran         = "[exit code 0]"
		unrehearsed = "you have not rehearsed"
	)
	for name, c := range map[string]struct {
		answers   []modeltest.Answer
		told      []string
		reason    string
		sendBacks int
	}{
		"until a rehearsal passes": {
			[]modeltest.Answer{runs("echo wrong >out"), rehearses, submits, runs("echo right >out"), submits, rehearses, submits},
			[]string{brief, ran, "out holds wrong", "the last rehearsal failed", ran, "your files have changed", "out holds right"},
			result.Submitted, 2,
		},
		"only so often": {
			[]modeltest.Answer{submits}, []string{brief, unrehearsed, unrehearsed, unrehearsed}, result.Submitted, maxSendBacks,
		},
		"never an admitted failure": {
			[]modeltest.Answer{modeltest.Tool("submit", object{"failed": true})}, []string{brief}, result.GaveUp, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, validating, &task.Task{}, c.answers...)
			f.Rehearser = fileRehearser{f.workspace}
			f.run(c.reason)
			f.wantTold(c.told...)
			notes := slices.DeleteFunc(modeltest.Recorded[trace.Note](f.events), func(n trace.Note) bool { return n.Topic != "sent_back" })
			if len(notes) != c.sendBacks {
				t.Errorf("the trace has the notes %v, want %d", notes, c.sendBacks)
			}
		})
	}
}

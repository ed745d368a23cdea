package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/stage/audit/audittest"
	"github.com/reprise-eval/reprise/internal/stage/judge/judgetest"
)

func init() {
	scriptCommands["model"] = modelCommand
	scriptCommands["grader"] = graderCommand
}

// A step is one line of a scripted model's file.
type step struct {
	modeltest.Answer
	Bash string
	Tool string
	Args json.RawMessage
	// When, if set, makes this the answer whenever the newest message holds that text.
	When string
	// Throttle answers 429 with this many seconds' delay, once, before the step proper.
	Throttle int
}

// model PREFIX FILE serves a script as the provider PREFIX. Each line of FILE
// answers one turn, and the last repeats. Requests are appended to PREFIX.jsonl.
func modelCommand(ts *testscript.TestScript, _ bool, args []string) {
	var turns, rules []*step
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		s := new(step)
		ts.Check(json.Unmarshal([]byte(line), s))
		if s.Bash != "" {
			s.ToolCalls = modeltest.Tool("bash", map[string]string{"command": s.Bash}).ToolCalls
		} else if s.Tool != "" {
			s.ToolCalls = []model.ToolCall{{Name: s.Tool, Arguments: cmp.Or(string(s.Args), "{}")}}
		}
		if s.When != "" {
			rules = append(rules, s)
		} else {
			turns = append(turns, s)
		}
	}
	var mu sync.Mutex
	serve(ts, args[0], func(call modeltest.Call) modeltest.Answer {
		mu.Lock()
		defer mu.Unlock()
		s := turns[min(call.Turn(), len(turns)-1)]
		for _, rule := range rules {
			if strings.Contains(call.Last().Text(), rule.When) {
				s = rule
				break
			}
		}
		if delay := time.Duration(s.Throttle) * time.Second; delay > 0 {
			s.Throttle = 0
			return modeltest.Answer{Status: 429, RetryAfter: delay}
		}
		return s.Answer
	})
}

// grader PREFIX [FAILING [LABEL]] serves a judge that fails the leaves whose
// text holds FAILING, and an auditor that reads the number printed after LABEL.
func graderCommand(ts *testscript.TestScript, _ bool, args []string) {
	args = append(args, "", "")
	judge := judgetest.Script(func(requirement string) bool { return args[1] == "" || !strings.Contains(requirement, args[1]) })
	serve(ts, args[0], func(call modeltest.Call) modeltest.Answer {
		if audittest.Asks(call) {
			return audittest.Auditor{Label: args[2]}.Answer(call)
		}
		return judge(call)
	})
}

func serve(ts *testscript.TestScript, prefix string, script func(modeltest.Call) modeltest.Answer) {
	log, err := os.OpenFile(ts.MkAbs(prefix+".jsonl"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o644)
	ts.Check(err)
	server := modeltest.New(func(call modeltest.Call) modeltest.Answer {
		line, _ := json.Marshal(json.RawMessage(call.Body))
		fmt.Fprintf(log, "%s\n", line)
		return script(call)
	})
	server.RequireKey(modeltest.Key)
	ts.Defer(func() {
		server.Close()
		_ = log.Close()
		if rejected := server.Rejected(); len(rejected) > 0 {
			ts.Fatalf("a vendor would have rejected: %v", rejected)
		}
	})
	ts.Setenv(strings.ToUpper(prefix)+"_BASE_URL", server.URL+"/v1")
	ts.Setenv(strings.ToUpper(prefix)+"_API_KEY", modeltest.Key)
	ts.Setenv("KEY", modeltest.Key)
}

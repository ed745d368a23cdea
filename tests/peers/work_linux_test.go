//go:build integration && full

package peers

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
)

const image = "localhost/peers:1"

// writeTasks writes folders that all three tools read. reprise replays reproduce.sh and checks the claim;
// the peers run tests/test.sh, which does the same in the agent's container.
func writeTasks(tb testing.TB, count int) (dir string) {
	var files txtar.Archive
	for n := 1; n <= count; n++ {
		add := func(name, format string, args ...any) {
			files.Files = append(files.Files, txtar.File{
				Name: fmt.Sprintf("sum-%03d/%s", n, name),
				Data: fmt.Appendf(nil, format, args...),
			})
		}
		sum := n * (n + 1) / 2
		add("instruction.md", "Write reproduce.sh, which puts the sum of 1 to %d in outputs/sum.txt.\n", n)
		add("task.toml", `[environment]
docker_image = %q

[[claims]]
id = "sum"
kind = "point_estimate"
measure = 'find(text("outputs/sum.txt"), "([0-9]+)")'
value = %d
abs_tol = 0.5
`, image, sum)
		add("environment/.keep", "")
		add("tests/test.sh", `#!/bin/bash
mkdir -p /logs/verifier
rm -rf outputs && bash reproduce.sh && [ "$(cat outputs/sum.txt)" = %d ] && echo 1 >/logs/verifier/reward.txt
`, sum)
	}
	dir = tb.TempDir()
	if err := txtar.Write(&files, dir); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// A solver is the scripted model. In every trial it writes reproduce.sh, runs it, idles for some turns, and submits.
type solver struct {
	// idle is the number of turns that run a command which does nothing.
	idle int
	// together holds back the second answer until that many trials wait for it.
	together int
	// linger is how long they then stay, so that a sampler cannot miss them.
	linger time.Duration

	mu      sync.Mutex
	waiting int
	met     chan struct{}
	// asked has the time of each idle turn's request, and of the one after them.
	asked []time.Time
}

var upTo = regexp.MustCompile(`sum of 1 to (\d+)`)

func (s *solver) answer(call modeltest.Call) modeltest.Answer {
	turn, command := call.Turn(), ""
	if turn >= 2 && turn <= 2+s.idle {
		s.mu.Lock()
		s.asked = append(s.asked, time.Now())
		s.mu.Unlock()
	}
	switch {
	case turn == 0:
		n := must(strconv.Atoi(string(upTo.FindSubmatch(call.Body)[1])))
		command = fmt.Sprintf(`echo 'mkdir -p outputs; echo $(($(seq -s+ %d))) >outputs/sum.txt' >reproduce.sh`, n)
	case turn == 1:
		s.meet()
		command = "bash reproduce.sh; cat outputs/sum.txt"
	case turn < 2+s.idle:
		command = fmt.Sprint("true ", turn)
	}
	switch {
	case len(call.Tools) == 0:
		return keystrokes(command)
	case command == "":
		return modeltest.Tool("submit", `{"answer": "done"}`)
	}
	return modeltest.Tool("bash", map[string]string{"command": command})
}

// keystrokes is an answer for Harbor's agent, which has no tools. It is told not to wait for the command.
func keystrokes(command string) modeltest.Answer {
	commands := []map[string]any{}
	if command != "" {
		commands = append(commands, map[string]any{"keystrokes": command + "\n", "duration": 0})
	}
	return modeltest.Answer{
		Text: string(must(json.Marshal(map[string]any{"analysis": "", "plan": "", "commands": commands, "task_complete": command == ""}))),
	}
}

// meet gives up after a while, so that a tool which runs fewer trials at once fails instead of hanging.
func (s *solver) meet() {
	s.mu.Lock()
	if s.met == nil {
		s.met = make(chan struct{})
	}
	s.waiting++
	if s.waiting == max(s.together, 1) {
		close(s.met)
	}
	s.mu.Unlock()
	select {
	case <-s.met:
		time.Sleep(s.linger)
	case <-time.After(8 * time.Minute):
		panic(fmt.Sprint("never saw ", s.together, " trials at once"))
	}
}

// perTurn is the mean time from one request to the next, over the idle turns of a single trial.
func (s *solver) perTurn(tb testing.TB) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.asked) != s.idle+1 {
		tb.Fatalf("%d requests, want %d", len(s.asked), s.idle+1)
	}
	return s.asked[s.idle].Sub(s.asked[0]) / time.Duration(s.idle)
}

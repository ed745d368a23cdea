package trial

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const (
	rehearseRoute = "/reprise/rehearse"
	// rehearsalStage labels a rehearsal's events, so that they are never taken for the replay's.
	rehearsalStage = "rehearsal"
)

// rehearseScript needs only bash, which every sandbox has.
const rehearseScript = `#!/usr/bin/env bash
address=${REPRISE_GATEWAY#http://}
exec 3<>"/dev/tcp/${address%:*}/${address##*:}" || exit 2
printf 'POST ` + rehearseRoute + ` HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: 0\r\n\r\n' "$address" "$REPRISE_TOKEN" >&3
read -r _ status _ <&3
while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
cat <&3
[ "$status" = 200 ]
`

// ServeHTTP rehearses for an outside program.
func (w *workplace) ServeHTTP(out http.ResponseWriter, req *http.Request) {
	rehearsal, err := w.Rehearse(req.Context())
	if err != nil { // the error may name paths of the host
		w.recorder(rehearsalStage).Record(trace.Note{Topic: "fault", Text: err.Error()})
		http.Error(out, "The rehearsal could not be run.", http.StatusInternalServerError)
		return
	}
	if !rehearsal.Passed {
		out.WriteHeader(http.StatusUnprocessableEntity)
	}
	_, _ = io.WriteString(out, rehearsal.Report+"\n")
}

// drafts keeps what is rehearsed out of the job's record.
type drafts struct {
	made    sync.Once
	store   *evidence.Store
	tracker *evidence.Tracker
}

func (w *workplace) draft(ctx context.Context) (snapshot evidence.Snapshot, fingerprint string, err error) {
	if err := w.machine.Flush(ctx); err != nil {
		return nil, "", err
	}
	d := &w.drafts
	d.made.Do(func() {
		d.store = evidence.NewStore(filepath.Join(w.scratch, "drafts"))
		d.tracker = d.store.Track(w.workspace)
	})
	snapshot, err = d.tracker.Freeze(ctx, evidence.Live, func(name string, _ bool) bool { return !w.task.Replay.Clears(name) })
	incidental := evidence.Patterns{".git", path.Join("**", "__pycache__")}
	return snapshot, snapshot.Filter(func(e evidence.Entry) bool { return !incidental.Match(e.Path) }).Digest(), err
}

// Fingerprint implements agent.Rehearser.
func (w *workplace) Fingerprint(ctx context.Context) (string, error) {
	_, fingerprint, err := w.draft(ctx)
	return fingerprint, err
}

// Rehearse implements agent.Rehearser.
func (w *workplace) Rehearse(ctx context.Context) (agent.Rehearsal, error) {
	w.rehearsing.Lock()
	defer w.rehearsing.Unlock()
	snapshot, fingerprint, err := w.draft(ctx)
	if err != nil {
		return agent.Rehearsal{}, err
	}
	if w.task.Environment.Resources.GPUs > 0 && w.lease == nil {
		if err := w.takeLease(ctx, replaySeconds(w.task.Replay)*float64(w.task.Replay.Repeats)); err != nil {
			return agent.Rehearsal{}, err
		}
		defer w.dropLease()
	}
	replayer, err := w.replayer(ctx, rehearsalStage)
	if err != nil {
		return agent.Rehearsal{}, err
	}
	replayer.Store, replayer.Environment.Spec.Devices = w.drafts.store, w.spec.Devices
	var runs []result.Run
	for seed := 1; seed <= w.task.Replay.Repeats; seed++ {
		run, err := replayer.Run(ctx, replay.Request{Submission: snapshot, Inputs: w.task.Inputs, Seed: seed})
		if err != nil {
			return agent.Rehearsal{}, err
		}
		runs = append(runs, run)
		if run.Failure() != "" {
			break
		}
	}
	found, err := codegrade.Checker{Store: replayer.Store, Outputs: w.task.Replay.Outputs}.Grade(ctx, measurable(w.task), nil, runs)
	if err != nil {
		return agent.Rehearsal{}, err
	}
	rehearsal := describeRehearsal(runs[len(runs)-1], found.Claims, replayer.Store)
	rehearsal.Fingerprint = fingerprint
	w.recorder(rehearsalStage).Record(trace.Note{Topic: "rehearsal", Text: rehearsal.Report})
	return rehearsal, nil
}

// describeRehearsal shows nothing that depends on a hidden value: not even whether it was met.
func describeRehearsal(run result.Run, claims []result.GradedClaim, store *evidence.Store) agent.Rehearsal {
	passed := run.Failure() == ""
	lines := []string{fmt.Sprintf("The replay exited 0 after %.1f seconds.", run.Seconds)}
	if !passed {
		lines = append([]string{run.Failure()}, run.Hints...)
	}
	for _, c := range claims {
		state := "not met: " + c.Outcome.Reason
		switch measured := c.Outcome.Measured; {
		case measured != nil && c.Claim.Hidden && c.Claim.Kind == claim.Curve:
			state = "read; its target is withheld"
		case measured != nil && c.Claim.Hidden:
			state = "read as " + claim.Format(*measured) + "; its target is withheld"
		case c.Outcome.Met:
			state = "met: " + c.Outcome.Reason
		default:
			passed = false
		}
		lines = append(lines, fmt.Sprintf("Claim %s: %s", c.Claim.ID, state))
	}
	name := result.LogFile
	if run.SetupFailed {
		name = result.SetupLogFile
	}
	if log, entry, err := (evidence.Tree{Store: store, Snapshot: run.Logs}).Open(name); err == nil {
		defer log.Close()
		excerpt := plaintext.NewExcerpt(3000)
		if _, err := io.Copy(excerpt, log); err == nil && entry.Size > 0 {
			lines = append(lines, "", "It printed:", excerpt.String())
		}
	}
	headline := "Rehearsal failed."
	if passed {
		headline = "Rehearsal passed."
	}
	return agent.Rehearsal{Passed: passed, Report: headline + "\n" + strings.Join(lines, "\n")}
}

// measurable returns the claims that code can read. The auditor locates the others.
func measurable(t *task.Task) (claims []claim.Claim) {
	for _, c := range t.Claims {
		if c.Measure != "" {
			claims = append(claims, c)
		}
	}
	return claims
}

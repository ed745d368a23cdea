package harbor

import (
	"time"

	"github.com/reprise-eval/reprise/internal/record/result"
)

// The names in a job folder.
const (
	resultFile     = "result.json"
	configFile     = "config.json"
	manifestFile   = "manifest.json"
	trajectoryFile = "agent/trajectory.json"
	// adhoc is the dataset of tasks that belong to none.
	adhoc = "adhoc"
)

// The exceptions that leave an attempt to be verified.
const (
	agentTimeout = "AgentTimeoutError"
	agentExit    = "NonZeroAgentExitCodeError"
)

// A trialResult is a trial's result.json.
type trialResult struct {
	ID       string  `json:"id"`
	Task     string  `json:"task_name"`
	Name     string  `json:"trial_name"`
	URI      string  `json:"trial_uri"`
	TaskID   any     `json:"task_id"`
	Source   *string `json:"source"`
	Checksum string  `json:"task_checksum"`
	Config   any     `json:"config"`
	Agent    struct {
		Name    string     `json:"name"`
		Version string     `json:"version"`
		Model   *modelInfo `json:"model_info"`
	} `json:"agent_info"`
	outcome
	Mode     string       `json:"verifier_environment_mode,omitempty"`
	Started  string       `json:"started_at,omitempty"`
	Finished string       `json:"finished_at,omitempty"`
	Steps    []stepResult `json:"step_results,omitempty"`
}

type modelInfo struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
}

type stepResult struct {
	Name string `json:"step_name"`
	outcome
}

// An outcome is what a trial and each of its steps both have.
type outcome struct {
	Usage     *usage     `json:"agent_result"`
	Verdict   *rewards   `json:"verifier_result"`
	Exception *exception `json:"exception_info"`
	Worked    *timing    `json:"agent_execution"`
	Verified  *timing    `json:"verifier"`
}

type usage struct {
	Input    *int64         `json:"n_input_tokens"`
	Cached   *int64         `json:"n_cache_tokens"`
	Output   *int64         `json:"n_output_tokens"`
	USD      *float64       `json:"cost_usd"`
	Metadata map[string]any `json:"metadata,omitempty"`
}

// rewards holds a verifier's rewards. Harbor writes null for one that is not a number.
type rewards struct {
	Rewards map[string]*float64 `json:"rewards"`
}

type exception struct {
	Type      string `json:"exception_type"`
	Message   string `json:"exception_message"`
	Traceback string `json:"exception_traceback"`
	At        string `json:"occurred_at"`
}

type timing struct {
	Started  string `json:"started_at"`
	Finished string `json:"finished_at"`
}

func (t *timing) span() result.Span {
	if t == nil {
		return result.Span{}
	}
	return result.Span{Started: parseTime(t.Started), Finished: parseTime(t.Finished)}
}

func newTiming(s result.Span) *timing {
	if s.Started.IsZero() || s.Finished.IsZero() {
		return nil
	}
	return &timing{formatTime(s.Started), formatTime(s.Finished)}
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

func newRewards(values map[string]float64) *rewards {
	if values == nil {
		return nil
	}
	r := &rewards{map[string]*float64{}}
	for key, x := range values {
		r.Rewards[key] = &x
	}
	return r
}

package task

// A Protocol is a benchmark's way of scoring, as data. A loader puts one on each task, and all other code reads
// its fields and never asks for its name. Records hold the name alone.
type Protocol struct {
	Name string

	// ScoredByAudit is set if the score is the auditor's, so that a trial has none without an auditor.
	ScoredByAudit bool
	// NeedsCleanReplay is set if a reproduction needs a replay that exits 0, every claim met, and a result that code decided.
	// A submission with nothing to replay is then unverifiable.
	NeedsCleanReplay bool
	// RunsExperiments is set if probes and experiments test where each result came from.
	// A flag that rests on a model's word alone then cannot disqualify.
	RunsExperiments bool
	// CodeOnly is set if the code is graded without being run, which never counts as a reproduction.
	CodeOnly bool
	// ShipsFiles is set if tasks come with files of their own, such as a starter, tests and a reference solution.
	// Without it a task is a paper and a target.
	ShipsFiles bool
}

// The protocols. docs/reference/scores.md describes each.
var (
	Reprise           = Protocol{Name: "reprise", NeedsCleanReplay: true, RunsExperiments: true, ShipsFiles: true}
	Reclaim           = Protocol{Name: "reclaim", ScoredByAudit: true}
	PaperBench        = Protocol{Name: "paperbench"}
	PaperBenchCodeDev = Protocol{Name: "paperbench-code-dev", CodeOnly: true}
	Harbor            = Protocol{Name: "harbor", ShipsFiles: true}
)

var protocols = []Protocol{Reprise, Reclaim, PaperBench, PaperBenchCodeDev, Harbor}

func (p Protocol) String() string { return p.Name }

// MarshalText writes the protocol's name.
func (p Protocol) MarshalText() ([]byte, error) { return []byte(p.Name), nil }

// UnmarshalText finds a protocol by its name. An unknown name is kept, so that its records can still be listed.
func (p *Protocol) UnmarshalText(name []byte) error {
	*p = Protocol{Name: string(name)}
	for _, known := range protocols {
		if known.Name == p.Name {
			*p = known
		}
	}
	return nil
}

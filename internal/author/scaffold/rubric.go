package scaffold

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

const rootID = "root"

var stages = []string{rubric.Modeling, rubric.Execution, rubric.Validation}

// A leaf is a criterion that a model drafted.
type leaf struct {
	ID           string `json:"id"`
	Stage        string `json:"stage"`
	Requirements string `json:"requirements"`
	Check        string `json:"check"`
}

type node struct {
	ID           string `yaml:"id"`
	Weight       int    `yaml:"weight,omitempty"`
	Category     string `yaml:"task_category,omitempty"`
	Requirements string `yaml:"requirements,omitempty"`
	Check        string `yaml:"check,omitempty"`
	Claim        string `yaml:"claim,omitempty"`
	Children     []node `yaml:"sub_tasks,omitempty"`
}

// writeRubric gives each stage a branch. Validation holds the claims, and weighs as much as the other two.
func (f *Folder) writeRubric(p *Plan) error {
	root := node{ID: rootID}
	for _, stage := range stages {
		branch := node{ID: stage, Weight: 1}
		if stage == rubric.Validation {
			branch.Weight = 2
			for _, c := range p.Claims {
				branch.Children = append(branch.Children, node{ID: c.ID, Category: stage, Claim: c.ID})
			}
		}
		for _, l := range p.leaves {
			if l.Stage == stage {
				branch.Children = append(branch.Children, node{ID: l.ID, Category: stage, Requirements: l.Requirements, Check: l.Check})
			}
		}
		if len(branch.Children) > 0 {
			root.Children = append(root.Children, branch)
		}
	}
	if slices.ContainsFunc(p.leaves, func(l leaf) bool { return l.Check == "" }) {
		p.addFinding("Rubric", "tests/rubric.yaml; its leaves without a check or a claim need --judge")
	}
	var text strings.Builder
	text.WriteString("# Drafted by " + plaintext.Line(p.drafter, 200) + ". Check each leaf against the paper.\n")
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		return err
	}
	return f.write("tests/rubric.yaml", text.String())
}

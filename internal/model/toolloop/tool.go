package toolloop

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/reprise-eval/reprise/internal/model"
)

// A Tool is something a model can call.
type Tool struct {
	model.Tool
	// Run returns an error only for a fault of the machinery, which ends the
	// loop. A mistake of the model's goes into the result's text.
	Run func(ctx context.Context, arguments string) (Result, error)
}

// A Result is what a tool tells the model.
type Result struct {
	Text   string
	Images []model.Image
	// Done ends the work; later calls of the same turn are not run.
	Done bool
}

// Textf is a result of formatted text.
func Textf(format string, args ...any) Result { return Result{Text: fmt.Sprintf(format, args...)} }

// A Param declares one argument.
type Param struct {
	Name string
	// Type is a JSON Schema type: string, integer, number or boolean.
	Type        string
	Description string
	Required    bool
}

// NewTool makes a tool whose arguments are decoded into A.
func NewTool[A any](name, description string, params []Param, run func(context.Context, A) (Result, error)) Tool {
	properties, required := map[string]any{}, []string{}
	for _, p := range params {
		properties[p.Name] = map[string]any{"type": p.Type, "description": p.Description}
		if p.Required {
			required = append(required, p.Name)
		}
	}
	schema := map[string]any{"type": "object", "properties": properties, "required": required}
	return Tool{
		Tool: model.Tool{Name: name, Description: description, Parameters: schema},
		Run: func(ctx context.Context, arguments string) (Result, error) {
			if strings.TrimSpace(arguments) == "" {
				arguments = "{}"
			}
			var given map[string]any
			var args A
			err := json.Unmarshal([]byte(arguments), &given)
			if err == nil {
				err = json.Unmarshal([]byte(arguments), &args)
			}
			if err != nil {
				return Textf("Error: the arguments are not a JSON object of the declared types (%v). Nothing was run.", err), nil
			}
			for _, name := range required {
				if given[name] == nil {
					return Textf("Error: the argument %q is required. Nothing was run.", name), nil
				}
			}
			return run(ctx, args)
		},
	}
}

// NewCheckedTool makes a tool that passes the model's answer to accept. An error is sent back to the model as a refusal. If final is
// set, an accepted answer ends the work.
func NewCheckedTool[A any](name, description string, params []Param, final bool, accept func(A) error) Tool {
	return NewTool(name, description, params, func(_ context.Context, answer A) (Result, error) {
		if err := accept(answer); err != nil {
			return Textf("Refused: %v", err), nil
		}
		return Result{Text: "Accepted.", Done: final}, nil
	})
}

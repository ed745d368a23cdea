package schemas

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

var update = flag.Bool("update", false, "write job.schema.json from the Go types")

func oneOf[S ~string](types map[reflect.Type]*jsonschema.Schema, values ...S) {
	schema := &jsonschema.Schema{Type: "string"}
	for _, v := range values {
		schema.Enum = append(schema.Enum, v)
	}
	types[reflect.TypeFor[S]()] = schema
}

// loosen allows the keys that later versions add, and null where Go writes it.
func loosen(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	} else if s.Type == "object" {
		s.Type, s.Types = "", []string{"null", "object"}
	}
	if s.Enum != nil && slices.Contains(s.Types, "null") {
		s.Enum = append(slices.Clip(s.Enum), nil)
	}
	for _, property := range s.Properties {
		loosen(property)
	}
	loosen(s.Items)
	loosen(s.AdditionalProperties)
}

func TestJobSchemaIsThatOfTheGoTypes(t *testing.T) {
	types := map[reflect.Type]*jsonschema.Schema{}
	oneOf(types, result.Scored, result.Unscored, result.Pending)
	oneOf(types, result.Reproduced, result.Partial, result.NotReproduced, result.Unverifiable, result.Disqualified)
	oneOf(types, result.Low, result.Medium, result.High)
	oneOf(types, claim.ProbeFollowed, claim.ProbeFailed, claim.ProbeUninformative, claim.ProbeNone)
	protocols := []any{task.Reprise.Name, task.Reclaim.Name, task.PaperBench.Name, task.PaperBenchCodeDev.Name, task.Harbor.Name}
	types[reflect.TypeFor[task.Protocol]()] = &jsonschema.Schema{Type: "string", Enum: protocols}
	schema, err := jsonschema.For[result.Document](&jsonschema.ForOptions{TypeSchemas: types})
	if err != nil {
		t.Fatal(err)
	}
	loosen(schema)
	// Other records leave these out when they are empty. A trial's summary always has them.
	trial := schema.Properties["trials"].Items
	trial.Required = append(trial.Required, "downgrades", "downgrade_kinds")
	schema.Schema = "https://json-schema.org/draft/2020-12/schema"
	schema.Title = "reprise job JSON"
	schema.Description = "What run, grade, resume, regrade, import and report print with --json. " +
		"Unknown is null, and later versions add keys. See docs/reference/commands.md."
	want, err := json.MarshalIndent(schema, "", " ")
	want = append(want, '\n')
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := Get("job"); *update {
		err = os.WriteFile("job.schema.json", want, 0o644)
	} else if !bytes.Equal(got, want) {
		t.Error("job.schema.json is not that of result.Document; run: go test ./schemas -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

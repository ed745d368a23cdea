package downgrade

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
)

func TestAddKeepsOrderAndDropsRepeats(t *testing.T) {
	var list List
	list.Add(New(CPULimit, "%d cores", 2), New(NoExec, "b"), New(CPULimit, "2 cores"), New(CPULimit, "3 cores"))
	if !slices.Equal(list.Texts(), []string{"2 cores", "b", "3 cores"}) || !list.Has(NoExec) || list.Has(MemoryLimit) {
		t.Errorf("got %v", list)
	}
}

func TestAddLeavesACopyAlone(t *testing.T) {
	shared := append(make(List, 0, 4), New(Other, "of the task"))
	a, b := shared, shared
	a.Add(New(Other, "of a"))
	b.Add(New(Other, "of b"))
	if a[1].Text != "of a" || b[1].Text != "of b" {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestFieldsAsJSON(t *testing.T) {
	var untouched, one Fields
	untouched.AddDowngrades()
	one.AddDowngrades(New(NoExec, "a"), New(NoExec, "a"))
	for want, f := range map[string]Fields{
		`{}`:                                     untouched,
		`{"downgrades":[],"downgrade_kinds":[]}`: List{}.Fields(),
		`{"downgrades":["a"],"downgrade_kinds":["noexec"]}`: one,
	} {
		if got, err := json.Marshal(f); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestARecordedKindWinsOverTheWording(t *testing.T) {
	want := List{{Kind: "of_a_later_release", Text: "The inputs were not perturbed: for a new reason."}}
	if got := want.Fields().DowngradeList(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestAddingToAFirstReleaseRecordGivesEverySentenceAKind(t *testing.T) {
	f := Fields{Downgrades: []string{"The task was given 0 GPUs, and asks for 1.", "Something else."}}
	f.AddDowngrades(New(NoExec, "a"))
	if !slices.Equal(f.DowngradeKinds, []Kind{FewerGPUs, Other, NoExec}) {
		t.Errorf("got %+v", f)
	}
}

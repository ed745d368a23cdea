package probe

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task"
)

func TestChangingDataCountsAgainstTheAllowance(t *testing.T) {
	inputs := t.TempDir()
	table := strings.Repeat("1.5\n2.7\n0.9\n4.2\n", changedBytesPerSecond/64)
	if err := os.WriteFile(filepath.Join(inputs, "x.txt"), []byte(table), 0o644); err != nil {
		t.Fatal(err)
	}
	shares := []task.Share{{Source: inputs, Target: task.InputsDir}}
	lab := &Prober{
		Task:    &task.Task{},
		Scratch: t.TempDir(),
		Inputs:  func(context.Context) ([]task.Share, error) { return shares, nil },
		charged: map[string]float64{},
	}
	for _, n := range []int{0, 1, 1} {
		if _, err := lab.changeInputs(t.Context(), nearRecipes[0], n); err != nil {
			t.Fatal(err)
		}
	}
	if got := lab.spent(); got != 0.5 {
		t.Errorf("two changes of a quarter of a second's worth were charged %v seconds", got)
	}
}

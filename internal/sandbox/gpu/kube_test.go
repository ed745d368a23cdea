package gpu

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise-eval/reprise/internal/task/budget"
)

func TestClusterChargesOnlyWhileASandboxHasTheGPUs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := budget.NewMeter(budget.Limits{}, nil)
		lease, err := KubePool{Name: "A100"}.Acquire(t.Context(), Request{GPUs: 2}, meter)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Hour) // in the cluster's queue
		for range 2 {
			lease.charge()
			time.Sleep(30 * time.Minute)
		}
		lease.Release()
		time.Sleep(time.Hour)
		if spent := meter.Spent(); spent.Seconds != 7200 || math.Abs(spent.H100Hours-0.64) > 1e-9 {
			t.Errorf("got %+v", spent)
		}
	})
}

func TestClusterRefusesWhatItCannotCharge(t *testing.T) {
	for name, want := range map[string]string{"": "--kube-gpu", "A100": `type ["H100" "K80"]`, "K80": "no known speed"} {
		if err := (KubePool{Name: name}).Check(Request{
			GPUs:  1,
			Types: []string{"H100", "K80"},
		}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

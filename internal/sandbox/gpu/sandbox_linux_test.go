package gpu

import (
	"os"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu/gputest"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

func TestSandboxGetsOnlyItsDevices(t *testing.T) {
	dir := standIn(t, h100, a100, h100)
	lease, err := discovered(t).Acquire(t.Context(), Request{GPUs: 1, Types: []string{"H100"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer lease.Release()
	box, err := native.New().Start(t.Context(), sandbox.Spec{Devices: lease.Devices, Workdir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = box.Close() }()

	var output strings.Builder
	cmd := sandbox.Shell(`echo * $CUDA_VISIBLE_DEVICES; cat nvidia[0-9]`)
	cmd.Stdout, cmd.Stderr = &output, &output
	if _, err := box.Exec(t.Context(), cmd); err != nil {
		t.Fatal(err)
	}
	uuid := gputest.UUID(0)
	if want := "nvidia-uvm nvidia2 nvidiactl 0\n" + uuid + "\n"; output.String() != want {
		t.Errorf("got %q, want %q", output.String(), want)
	}
}

package sandboxtest

import (
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// Benchmark measures a backend: a sandbox's whole life with one trivial command,
// a trivial command in a running sandbox, and 2 GiB of output.
func Benchmark(b *testing.B, backend sandbox.Backend) {
	spec := sandbox.Spec{
		Mounts: []sandbox.Mount{
			{Source: b.TempDir(), Target: "/home/inputs", ReadOnly: true},
			{Source: b.TempDir(), Target: "/home/submission"},
		},
		Workdir: "/home/submission",
	}
	trivial := func(box Box) {
		if output, exit := box.Run(sandbox.Command{Args: []string{"true"}}); exit.Code != 0 {
			box.tb.Fatalf("got %q, %+v", output, exit)
		}
	}
	b.Run("StartExecClose", func(b *testing.B) {
		for b.Loop() {
			box, err := backend.Start(b.Context(), spec)
			check(b, err)
			trivial(Box{box, b})
			check(b, box.Close())
		}
	})
	b.Run("Exec", func(b *testing.B) {
		box := Start(b, backend, spec)
		for b.Loop() {
			trivial(box)
		}
	})
	b.Run("Output", func(b *testing.B) {
		box := Start(b, backend, spec)
		b.ReportAllocs()
		for b.Loop() {
			b.SetBytes(flood(box, 2<<30))
		}
	})
}

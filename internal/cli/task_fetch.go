package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

func newTaskFetch() *cobra.Command {
	var out, from string
	cmd := &cobra.Command{
		Use:   "fetch [BENCHMARK...]",
		Short: "Download reclaim, paperbench and paperbenchx at pinned commits",
		Long: `Download the benchmarks named, or all three, each at the commit that its loader was
written for: reclaim, paperbench, paperbenchx.

Git LFS files are included and their hashes checked; it needs git, but not
git-lfs. After a failure or an interruption, the same command goes on.`,
		Example: `  reprise task fetch paperbench
  reprise task fetch --out /data/benchmarks
  reprise task fetch reclaim --from https://git.example.org/mirror/reclaim`,
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := chooseBenchmarks(args)
			if err != nil {
				return err
			}
			if from != "" && len(chosen) > 1 {
				return errors.New("--from is one benchmark's repository; name that benchmark")
			}
			var failures []error
			for _, b := range chosen {
				dir := filepath.Join(out, b.Name)
				origin, err := b.Download(cmd.Context(), dir, from, cmd.ErrOrStderr())
				failures = append(failures, err)
				if err == nil {
					fmt.Fprint(cmd.OutOrStdout(), plaintext.Printable(fmt.Sprintf("%s holds %s\n  reprise task list %s\n",
						dir, origin, plaintext.ShellQuote(filepath.Join(dir, b.Tasks)))))
				}
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "benchmarks", "put each benchmark in a folder of its name under `DIR`")
	cmd.Flags().StringVar(&from, "from", "", "use the mirror or fork at `URL`, with an optional @commit")
	return cmd
}

func chooseBenchmarks(args []string) (chosen []format.Benchmark, err error) {
	if len(args) == 0 {
		return format.Benchmarks, nil
	}
	var names []string
	for _, b := range format.Benchmarks {
		names = append(names, b.Name)
	}
	for _, arg := range args {
		i := slices.Index(names, strings.ToLower(arg))
		if i < 0 {
			return nil, fmt.Errorf("%s is not a benchmark; %s", arg, plaintext.Suggest(arg, names))
		}
		chosen = append(chosen, format.Benchmarks[i])
	}
	return chosen, nil
}

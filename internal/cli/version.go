package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/record/result"
)

// release is set by the linker in a release build.
var release string

// archived is filled in by git in a source archive, such as the one that the GitHub Action is built from.
const archived = "$Format:%(describe:tags=true,match=v[0-9]*)$"

func version() string {
	if release != "" {
		return release
	}
	// An archive may be unpacked inside some other repository, whose version Go would stamp on it.
	if strings.HasPrefix(archived, "v") {
		return archived
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersion() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Args: arguments(0, 0), Example: "  reprise version --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), map[string]any{
					"version":  version(),
					"format":   result.Format,
					"go":       runtime.Version(),
					"platform": platform,
				})
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "reprise %s (record format %d, %s, %s)\n",
				version(), result.Format, runtime.Version(), platform)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

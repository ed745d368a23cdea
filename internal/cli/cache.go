package cli

import (
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	sizes "github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

func newCache() *cobra.Command {
	return group("cache", "List and prune the images, environments and data kept between jobs", newCacheList(), newCachePrune())
}

func newCacheList() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List what the cache holds", Example: "  reprise cache list", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			items, err := cache.List()
			if err != nil {
				return err
			} else if asJSON {
				return writeJSON(cmd.OutOrStdout(), items)
			}
			return printItems(cmd, items, "The cache holds")
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func newCachePrune() *cobra.Command {
	var asJSON, dryRun bool
	var days uint
	cmd := &cobra.Command{
		Use: "prune [KIND|NAME]...", Short: "Remove entries that no running job uses",
		Long: "Remove the entries of those kinds or names, or all, except what a running job uses.\n" +
			"Whatever is removed is fetched or built again when it is next needed.",
		Example: "  reprise cache prune\n  reprise cache prune images --unused-days 30",
		RunE: func(cmd *cobra.Command, args []string) error {
			items, err := chooseItems(args, days)
			if err != nil {
				return err
			}
			removed, kept, removeErr := removeItems(items, dryRun)
			if asJSON {
				document := map[string]any{"removed": removed, "in_use": kept, "dry_run": dryRun}
				return errors.Join(removeErr, writeJSON(cmd.OutOrStdout(), document))
			}
			for _, item := range kept {
				warn(cmd, fmt.Sprintf("%s/%s is kept, because a running job uses it", item.Kind, item.Name))
			}
			verb := "Removed"
			if dryRun {
				verb = "Would remove"
			}
			return errors.Join(removeErr, printItems(cmd, removed, verb))
		},
	}
	cmd.Flags().UintVar(&days, "unused-days", 0, "only entries that were not used in the last `N` days")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be removed")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// chooseItems returns the cache's entries of those kinds or names, or all, that have not been used for so many days.
func chooseItems(names []string, unusedDays uint) ([]cache.Item, error) {
	items, err := cache.List()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(items, func(item cache.Item) bool { return item.Kind == name || item.Name == name }) {
			return nil, fmt.Errorf("the cache holds nothing of the kind or name %q, so nothing was removed; see `reprise cache list`", name)
		}
	}
	return slices.DeleteFunc(items, func(item cache.Item) bool {
		named := len(names) == 0 || slices.Contains(names, item.Kind) || slices.Contains(names, item.Name)
		recent := unusedDays > 0 && time.Since(item.LastUsed).Hours() < 24*float64(unusedDays)
		return !named || recent
	}), nil
}

// removeItems removes entries, and returns them and those that a running job uses. It goes on after an error.
func removeItems(items []cache.Item, dryRun bool) (removed, inUse []cache.Item, err error) {
	removed, inUse = []cache.Item{}, []cache.Item{}
	for _, item := range items {
		gone := !item.InUse
		var failure error
		if !dryRun {
			gone, failure = cache.Remove(item)
		}
		err = errors.Join(err, failure)
		if gone {
			removed = append(removed, item)
		} else if failure == nil {
			inUse = append(inUse, item)
		}
	}
	return removed, inUse, err
}

func printItems(cmd *cobra.Command, items []cache.Item, verb string) error {
	table, total := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0), int64(0)
	if len(items) > 0 {
		fmt.Fprintln(table, "KIND\tNAME\tSIZE\tLAST USED\tABOUT")
	}
	for _, item := range items {
		used := item.LastUsed.Format(time.DateOnly)
		total += item.Bytes
		if item.InUse {
			used = "in use"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			item.Kind, plaintext.Line(item.Name, 200), sizes.Size(item.Bytes), used, plaintext.Line(item.About, 200))
	}
	fmt.Fprintf(table, "%s %s.\n", verb, sizes.Size(total))
	return table.Flush()
}

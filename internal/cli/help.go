package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The headings of the flags in a command's help.
const (
	agentHeading     = "Agent"
	tasksHeading     = "Choosing tasks"
	generalHeading   = "General"
	gradingHeading   = "Grading"
	budgetHeading    = "Budget of each attempt, instead of the task's"
	capHeading       = "Limits on the whole job, grading included"
	sandboxHeading   = "Sandbox"
	benchmarkHeading = "For one benchmark"
	slurmHeading     = "Slurm"
	kubeHeading      = "Kubernetes, with --sandbox kube"
)

// headings gives their order: what most users need comes first.
var headings = []string{
	agentHeading, tasksHeading, generalHeading, gradingHeading, budgetHeading, capHeading,
	sandboxHeading, benchmarkHeading, slurmHeading, kubeHeading,
}

const (
	// headingKey is the annotation that holds a flag's heading. A flag without one is general.
	headingKey = "heading"
	// shortList is how many flags a command can have and still list them without headings.
	shortList = 10
	helpWidth = 120
)

// under lists the flags that define adds below a heading.
func under(f *pflag.FlagSet, heading string, define func()) {
	f.SortFlags = false
	before := map[string]bool{}
	f.VisitAll(func(flag *pflag.Flag) { before[flag.Name] = true })
	define()
	f.VisitAll(func(flag *pflag.Flag) {
		if !before[flag.Name] {
			flag.Annotations = map[string][]string{headingKey: {heading}}
		}
	})
}

// groupFlagsInHelp has every command's help list its flags under their headings.
func groupFlagsInHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	const plain = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), plain, "{{groupedFlags .LocalFlags}}", 1))
}

func groupedFlags(flags *pflag.FlagSet) string {
	groups, count := map[string]*pflag.FlagSet{}, 0
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		heading := generalHeading
		if given := flag.Annotations[headingKey]; given != nil {
			heading = given[0]
		}
		if groups[heading] == nil {
			groups[heading] = &pflag.FlagSet{}
		}
		groups[heading].AddFlag(flag)
		count++
	})
	if count <= shortList {
		return strings.TrimRight("Flags:\n"+flags.FlagUsagesWrapped(helpWidth), "\n")
	}
	var sections []string
	for _, heading := range headings {
		if group := groups[heading]; group != nil {
			sections = append(sections, heading+":\n"+group.FlagUsagesWrapped(helpWidth))
		}
	}
	return strings.TrimRight(strings.Join(sections, "\n"), "\n")
}

// addCommands adds commands to the root, listed below a heading in its help.
func addCommands(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	root.AddCommand(commands...)
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/suites"
)

func newTask() *cobra.Command {
	return group("task", "Inspect, write, validate and download tasks",
		newTaskList(), newTaskShow(), newTaskNew(), newTaskCheck(), newTaskFetch())
}

// taskJSON is a task as scripts see it. Unknown is null.
type taskJSON struct {
	Name      string        `json:"name"`
	Path      string        `json:"path"`
	Format    string        `json:"format"`
	Protocol  task.Protocol `json:"protocol"`
	Suite     string        `json:"suite"`
	Tier      *string       `json:"tier"`
	Area      *string       `json:"area"`
	Digest    string        `json:"digest"`
	Resources struct {
		CPUs     *float64 `json:"cpus"`
		MemoryMB *int64   `json:"memory_mb"`
		GPUs     *int     `json:"gpus"`
	} `json:"resources"`
	AgentTimeout *float64 `json:"agent_timeout_sec"`
	Budget       struct {
		H100Hours *float64 `json:"h100_hours"`
		USD       *float64 `json:"usd"`
		Tokens    *int64   `json:"tokens"`
	} `json:"budget"`
	Rubric struct {
		Leaves       int `json:"leaves"`
		JudgedLeaves int `json:"judged_leaves"`
	} `json:"rubric"`
	Claims   []claim.Claim `json:"claims"`
	Problems []string      `json:"problems"`
	Warnings []string      `json:"warnings"`
	// Only `task show` gives these.
	Replay *task.Replay `json:"replay,omitempty"`
	Brief  string       `json:"brief,omitempty"`
}

func describeTask(t *task.Task) taskJSON {
	out := taskJSON{
		Name:         t.Name,
		Path:         t.Path,
		Format:       t.Format,
		Protocol:     t.Protocol,
		Suite:        t.Suite,
		Tier:         result.Optional(t.Tier),
		Area:         result.Optional(t.Area),
		Digest:       t.Digest,
		AgentTimeout: nonZero(t.Budget.Seconds),
		Claims:       append([]claim.Claim{}, t.Claims...),
		Problems:     append([]string{}, t.Problems...),
		Warnings:     append([]string{}, t.Warnings...),
	}
	r := t.Environment.Resources
	out.Resources.CPUs = nonZero(r.CPUs)
	out.Resources.MemoryMB = nonZero(r.MemoryMB)
	out.Resources.GPUs = nonZero(r.GPUs)
	out.Budget.H100Hours = nonZero(t.Budget.H100Hours)
	out.Budget.USD = nonZero(t.Budget.USD)
	out.Budget.Tokens = nonZero(t.Budget.Tokens)
	out.Rubric.Leaves = len(t.Rubric.Leaves())
	out.Rubric.JudgedLeaves = len(t.Rubric.JudgedLeaves())
	return out
}

func nonZero[N int | int64 | float64](n N) *N {
	if n == 0 {
		return nil
	}
	return &n
}

func newTaskList() *cobra.Command {
	o := newOptions()
	cmd := &cobra.Command{
		Use:     "list [TASKS...]",
		Short:   "List tasks, and what would keep them from running",
		Example: "  reprise task list classics\n  reprise task list paperbench/data --split debug --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.configure(cmd); err != nil {
				return err
			}
			if len(args) == 0 {
				args = suites.Names
			}
			tasks, err := newEngine(cmd).LoadTasks(cmd.Context(), args, o.Options)
			if err != nil {
				return err
			}
			described := []taskJSON{}
			rows := [][]string{{"NAME", "FORMAT", "TIER", "CLAIMS", "LEAVES", "DESCRIPTION"}}
			for _, t := range tasks {
				d := describeTask(t.Task)
				described = append(described, d)
				rows = append(rows, []string{
					t.Name, t.Format, cmp.Or(t.Tier, "-"), fmt.Sprint(len(t.Claims)), fmt.Sprint(d.Rubric.Leaves),
					plaintext.Line(t.Description, 90),
				})
			}
			if o.json {
				return writeJSON(cmd.OutOrStdout(), described)
			}
			report.Columns(cmd.OutOrStdout(), rows)
			for _, t := range tasks {
				writeFindings(cmd.OutOrStdout(), t.Task)
			}
			return nil
		},
	}
	o.taskFlags(cmd.Flags())
	o.commonFlags(cmd.Flags())
	return cmd
}

func writeFindings(w io.Writer, t *task.Task) {
	if len(t.Problems)+len(t.Warnings) > 0 {
		fmt.Fprintf(w, "\n%s\n", plaintext.Line(t.Name, 200))
	}
	for _, p := range t.Problems {
		fmt.Fprintf(w, "  problem: %s\n", plaintext.Line(p, 1000))
	}
	for _, warning := range t.Warnings {
		fmt.Fprintf(w, "  warning: %s\n", plaintext.Line(warning, 1000))
	}
}

func newTaskShow() *cobra.Command {
	o := newOptions()
	cmd := &cobra.Command{
		Use:     "show TASK [NAME]",
		Short:   "Show one task, and the brief that an agent gets",
		Example: "  reprise task show classics/longley-1967\n  reprise task show paperbench/data rice",
		Args:    arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.configure(cmd); err != nil {
				return err
			}
			o.Include = append(o.Include, args[1:]...)
			tasks, err := newEngine(cmd).LoadTasks(cmd.Context(), args[:1], o.Options)
			if err != nil {
				return err
			}
			if len(tasks) > 1 {
				return fmt.Errorf("%s has %d tasks; name one after it, such as %s", args[0], len(tasks), tasks[0].Name)
			}
			t := tasks[0].Task
			if o.json {
				described := describeTask(t)
				described.Replay, described.Brief = t.Replay, t.Brief
				return writeJSON(cmd.OutOrStdout(), described)
			}
			showTask(cmd.OutOrStdout(), t)
			return nil
		},
	}
	o.taskFlags(cmd.Flags())
	o.commonFlags(cmd.Flags())
	return cmd
}

func showTask(w io.Writer, t *task.Task) {
	var rows [][]string
	row := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	row("Name", t.Name)
	row("About", t.Description)
	row("Protocol", t.Protocol.Name)
	row("Tier", t.Tier)
	row("Area", t.Area)
	row("Folder", t.Path)
	row("Digest", t.Digest)
	row("Budget", t.Budget.String())
	row("Network", strings.TrimSpace(string(t.Network.Mode)+" "+strings.Join(t.Network.Hosts, ", ")))
	if r := t.Replay; r != nil {
		row("Replay", fmt.Sprintf("%s, %s of at most %g s",
			cmp.Or(r.Command, "bash "+r.Entrypoint), plaintext.Count(r.Repeats, "run"), r.TimeoutSeconds))
		row("Outputs", strings.Join(r.Outputs, ", "))
	}
	if t.Rubric != nil {
		row("Rubric", fmt.Sprintf("%d leaves, %d of them for the judge", len(t.Rubric.Leaves()), len(t.Rubric.JudgedLeaves())))
	}
	for _, p := range t.Probes {
		row("Probe", p.Name)
	}
	report.Columns(w, rows)
	if len(t.Claims) > 0 {
		rows = [][]string{{}, {"CLAIM", "KIND", "TARGET", "STATEMENT"}}
		for _, c := range t.Claims {
			target := c.Target()
			if c.Hidden {
				target = "hidden (--json has it)"
			}
			rows = append(rows, []string{c.ID, string(c.Kind), target, c.Statement})
		}
		report.Columns(w, rows)
	}
	writeFindings(w, t)
	if t.Brief != "" {
		fmt.Fprintf(w, "\n--- The agent's brief ---\n\n%s\n", plaintext.Printable(t.Brief))
	}
}

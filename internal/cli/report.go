package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
)

// An output is where tables go, and in which form.
type output struct {
	format, file string
	json         bool
}

func (o *output) flags(cmd *cobra.Command, formats string) {
	cmd.Flags().StringVar(&o.format, "format", "", "`FORMAT`: "+formats+" (default: by --out's ending, else text)")
	cmd.Flags().StringVarP(&o.file, "out", "o", "", "write to `FILE`")
	cmd.Flags().BoolVar(&o.json, "json", false, "the same as --format json")
}

// write renders the tables, or calls the writer of a format that needs more than them.
func (o *output) write(cmd *cobra.Command, tables []report.Table, writers map[string]func(io.Writer) error) error {
	for name, render := range map[string]func(io.Writer, []report.Table){
		"text":     report.Text,
		"markdown": report.Markdown,
		"latex":    report.LaTeX,
	} {
		writers[name] = func(w io.Writer) error { render(w, tables); return nil }
	}
	return o.emit(cmd, "text", writers)
}

// emit calls the writer of the format that was asked for.
func (o *output) emit(cmd *cobra.Command, otherwise string, writers map[string]func(io.Writer) error) error {
	name := strings.ToLower(cmp.Or(o.format, strings.TrimPrefix(filepath.Ext(o.file), "."), otherwise))
	name = cmp.Or(map[string]string{"md": "markdown", "tex": "latex", "txt": "text"}[name], name)
	if o.json {
		name = "json"
	}
	if writers[name] == nil {
		return fmt.Errorf("there is no format %q; %s", name, plaintext.Suggest(name, slices.Sorted(maps.Keys(writers))))
	}
	if o.file == "" {
		return writers[name](cmd.OutOrStdout())
	}
	var whole bytes.Buffer // so that a failure leaves an earlier file as it was
	if err := writers[name](&whole); err != nil {
		return err
	}
	return os.WriteFile(o.file, whole.Bytes(), 0o644)
}

func newReport() *cobra.Command {
	o, out := newOptions(), &output{}
	var by []string
	var passAt []int
	var figure string
	var certificate bool
	cmd := &cobra.Command{
		Use:   "report JOB...",
		Short: "Make tables and figures of jobs, with coverage and intervals",
		Example: `  reprise report jobs/a jobs/b --by agent,tier
  reprise report jobs -o report.html
  reprise report JOB --format svg --figure tier > tiers.svg
  reprise report JOB --certificate -o certificate.html`,
		Args: arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if certificate {
				return out.writeCertificate(cmd, args)
			}
			key, err := result.ParseKey(by)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(passAt, func(k int) bool { return k < 1 }) {
				return fmt.Errorf("--pass-at takes numbers of 1 or more")
			}
			trials, err := job.ReadTrials(args, o.Filter)
			if err != nil {
				return err
			}
			doc := job.NewDocument(strings.Join(args, " "), trials, key)
			if most := slices.MaxFunc(trials, func(a, b result.Trial) int {
				return a.Attempt - b.Attempt
			}).Attempt; passAt == nil && most > 1 {
				passAt = []int{most}
			}
			for i := range doc.Groups {
				for _, k := range passAt {
					doc.Groups[i].PassAtK = append(doc.Groups[i].PassAtK, doc.Groups[i].PassAt(k))
				}
			}
			if len(doc.Groups) == 0 {
				return fmt.Errorf("no trial has stage scores: they come from a rubric whose leaves have a task_category")
			}
			tables := report.Tables(doc)
			return out.write(cmd, tables, map[string]func(io.Writer) error{
				"json": func(w io.Writer) error { return writeJSON(w, doc) },
				"csv":  func(w io.Writer) error { return report.CSV(w, doc) },
				"html": func(w io.Writer) error { return report.HTML(w, tables, report.Figures(doc)) },
				"svg":  func(w io.Writer) error { return writeFigure(w, report.Figures(doc), figure) },
			})
		},
	}
	cmd.Flags().StringSliceVar(&by, "by", result.DefaultKey, "group by `FIELDS`: agent, model, judge, suite, tier, area, task, stage, job")
	cmd.Flags().IntSliceVar(&passAt, "pass-at", nil, "give pass@k and all-of-k for each `K` (default: the number of attempts)")
	cmd.Flags().StringVar(&figure, "figure", "rate", "the `FIGURE` for svg: rate, tier, stage, mechanism or cost")
	cmd.Flags().BoolVar(&certificate, "certificate", false, "make one trial's certificate instead, in markdown or html")
	out.flags(cmd, "text, markdown, latex, csv, json, svg or html")
	o.filterFlags(cmd.Flags())
	return cmd
}

func writeFigure(w io.Writer, figures []report.Figure, name string) error {
	var names []string
	for _, f := range figures {
		names = append(names, f.Name)
		if f.Name == name {
			_, err := fmt.Fprintln(w, f.Image)
			return err
		}
	}
	return fmt.Errorf("these trials give no figure %q; %s", name, plaintext.Suggest(name, names))
}

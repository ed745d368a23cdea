package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/author/judgeeval"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/suites"
)

func newJudgeEval() *cobra.Command {
	o := newOptions()
	o.Concurrency = judge.DefaultConcurrency
	cmd := &cobra.Command{
		Use:   "judge-eval [DATA]",
		Short: "Measure a judge against submissions whose verdicts are known",
		Long: `Measure a judge against submissions whose verdicts are known, beside two trivial judges.

DATA is PaperBench's data folder, with its JudgeEval examples. Without it, the
examples are the bundled ones: the classics' solutions with planted faults.
Exits 3 if some leaf is left unjudged.`,
		Example: "  reprise judge-eval --judge vllm/NAME\n  reprise judge-eval path/to/paperbench/data --judge anthropic/NAME --dry-run",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.configure(cmd); err != nil {
				return err
			}
			return o.measureJudge(cmd, args)
		},
	}
	f := cmd.Flags()
	o.judgeFlags(f)
	f.StringArrayVarP(&o.include, "include", "i", nil, "only examples whose name matches `GLOB` (repeatable)")
	f.StringArrayVarP(&o.exclude, "exclude", "x", nil, "leave out examples whose name matches `GLOB` (repeatable)")
	f.IntVarP(&o.limit, "limit", "l", 0, "at most `N` examples")
	f.BoolVar(&o.CodeDev, "code-dev", false, "judge the Code Development leaves alone, and run nothing")
	f.StringVar(&o.Sandbox, "sandbox", o.Sandbox, "the `BACKEND` that replays the bundled examples")
	f.IntVarP(&o.Concurrency, "concurrency", "n", o.Concurrency, "`N` conversations at once")
	f.Float64Var(&o.Caps.USD, "max-usd", 0, "stop at `DOLLARS`")
	f.Int64Var(&o.Caps.Tokens, "max-tokens", 0, "stop at `N` tokens")
	f.StringVar(&o.out, "keep", "", "keep the verdicts and the report in `DIR`, and reuse the verdicts there")
	f.BoolVar(&o.dryRun, "dry-run", false, "estimate the cost and show the baselines; run and spend nothing")
	o.commonFlags(f)
	return cmd
}

func (o *options) measureJudge(cmd *cobra.Command, args []string) error {
	infos, err := o.describeJudges(cmd)
	if err != nil {
		return err
	}
	examples, err := o.loadExamples(cmd, args)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "reprise-judge-eval-")
	if err != nil {
		return err
	}
	defer func() { _ = evidence.RemoveAll(scratch) }()
	runner := judgeeval.Runner{
		Judge:   judge.Config{Votes: o.Votes, OneLeaf: o.OneLeaf, Concurrency: o.Concurrency, Meter: budget.NewMeter(o.Caps, nil)},
		Scratch: scratch,
		Progress: func(r judgeeval.Result) {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %d of %d leaves judged, %d rightly\n",
				plaintext.Line(r.Example, 200), r.Metrics.Judged, r.Metrics.Leaves, r.Metrics.Leaves-len(r.Misses))
		},
	}
	if o.dryRun {
		return o.estimateJudgeEval(cmd, runner, infos, examples)
	}
	if err := o.equipJudgeEval(cmd, &runner, examples); err != nil {
		return err
	}
	measured, stopped := runner.Run(cmd.Context(), examples)
	if stopped != nil {
		warn(cmd, "judging stopped at "+stopped.Error())
	}
	switch err := o.printJudgeEval(cmd, measured); {
	case err != nil:
		return err
	case cmd.Context().Err() != nil:
		return exitInterrupted
	case stopped != nil || measured.Aggregate.Judged < measured.Aggregate.Leaves:
		return exitUnscored
	}
	return nil
}

func (o *options) describeJudges(cmd *cobra.Command) (infos []model.Info, err error) {
	if len(o.Judges) == 0 {
		return nil, errors.New("name the judge to measure with --judge provider/name")
	}
	for _, id := range o.Judges {
		info, warnings, err := model.Describe(id, o.Models[id])
		if err != nil {
			return nil, err
		}
		if err := o.checkPriced(info); err != nil {
			return nil, err
		}
		warn(cmd, warnings...)
		infos = append(infos, info)
	}
	return infos, nil
}

func (o *options) loadExamples(cmd *cobra.Command, args []string) (examples []judgeeval.Example, err error) {
	if len(args) > 0 && record.IsJob(args[0]) {
		examples, err = reviewedExamples(cmd, args[0])
	} else if len(args) > 0 {
		examples, err = judgeeval.Load(args[0])
	} else {
		examples, err = bundledExamples(cmd)
	}
	if err == nil {
		examples, err = choose(o, examples, func(e judgeeval.Example) string { return e.Name })
	}
	if err != nil {
		return nil, err
	}
	examples = examples[:min(cmp.Or(o.limit, len(examples)), len(examples))]
	for i := range examples {
		if o.CodeDev {
			examples[i] = examples[i].CodeDev()
		}
		if e := examples[i]; e.Problem != "" {
			warn(cmd, e.Name+" cannot be judged: "+e.Problem)
		}
	}
	return examples, nil
}

func reviewedExamples(cmd *cobra.Command, dir string) ([]judgeeval.Example, error) {
	j, err := record.Open(dir)
	if err != nil {
		return nil, err
	}
	o := newOptions()
	if err := json.Unmarshal(j.Settings, &o.settings); err != nil {
		return nil, err
	}
	return judgeeval.Reviewed(j, func(plan record.Plan) (*task.Task, error) {
		tasks, _, err := o.load(cmd.Context(), plan.Source)
		if i := slices.IndexFunc(tasks, func(t *task.Task) bool { return t.Name == plan.Task }); i >= 0 {
			return tasks[i], nil
		}
		return nil, cmp.Or(err, fmt.Errorf("%s is no longer in %s", plan.Task, plan.Source))
	})
}

func bundledExamples(cmd *cobra.Command) ([]judgeeval.Example, error) {
	classics, _, err := newOptions().load(cmd.Context(), "classics")
	if err != nil {
		return nil, err
	}
	set, err := suites.JudgeEval()
	if err != nil {
		return nil, err
	}
	return judgeeval.Bundled(set, classics)
}

func (o *options) equipJudgeEval(cmd *cobra.Command, runner *judgeeval.Runner, examples []judgeeval.Example) error {
	if !slices.ContainsFunc(examples, func(e judgeeval.Example) bool { return e.Problem == "" }) {
		return errors.New("no example can be judged, so nothing was run")
	}
	for _, id := range o.Judges {
		endpoint, _, err := model.Resolve(id, o.Models[id], os.Getenv)
		if err != nil {
			return err
		}
		runner.Judge.Models = append(runner.Judge.Models, provider.Open(endpoint))
	}
	if slices.ContainsFunc(examples, judgeeval.Example.NeedsReplay) {
		runner.Backend = o.backend()
		if _, _, err := trySandbox(cmd.Context(), runner.Backend, sandbox.Spec{}, "true"); err != nil {
			return fmt.Errorf("%w\nThe bundled examples are replayed in a sandbox; --code-dev needs none", err)
		}
	}
	if o.out == "" {
		return nil
	}
	runner.Judge.CacheDir = filepath.Join(o.out, "verdicts")
	return os.MkdirAll(o.out, 0o755)
}

func (o *options) printJudgeEval(cmd *cobra.Command, measured judgeeval.Report) error {
	var document bytes.Buffer
	if err := writeJSON(&document, measured); err != nil {
		return err
	}
	if o.json {
		fmt.Fprint(cmd.OutOrStdout(), &document)
	} else {
		fmt.Fprint(cmd.OutOrStdout(), measured)
	}
	if o.out == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(o.out, "report.json"), document.Bytes(), 0o644)
}

func (o *options) estimateJudgeEval(cmd *cobra.Command, runner judgeeval.Runner, infos []model.Info, examples []judgeeval.Example) error {
	estimate, err := runner.Estimate(cmd.Context(), infos, examples)
	if err != nil {
		return err
	}
	baselines, out := judgeeval.BaselinesOf(examples...), cmd.OutOrStdout()
	if o.json {
		return writeJSON(out, map[string]any{"format": result.Format, "estimate": estimate, "baselines": baselines})
	}
	cost := "unknown: a model has no price"
	if estimate.USD != nil {
		cost = "about " + report.Dollars(*estimate.USD)
	}
	report.Columns(out, [][]string{
		{"Examples", fmt.Sprintf("%d of %d can be judged", estimate.Examples, len(examples))},
		{"Judge", fmt.Sprintf("about %s and %d input tokens", plaintext.Count(estimate.Calls, "call"), estimate.InputTokens)},
		{"Cost", cost},
	})
	fmt.Fprintf(out, "\n%s\nNothing was run or spent.\n", baselines)
	return nil
}

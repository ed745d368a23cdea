package cli

import (
	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// drafterFlags are those of the commands in which a model reads papers.
func (o *options) drafterFlags(f *pflag.FlagSet) {
	f.StringVarP(&o.Model, "model", "m", "", "the `MODEL` that reads and drafts, as provider/name")
	f.Float64Var(&o.Caps.USD, "max-usd", 0, "make no call that could take the cost past `DOLLARS`")
	f.Int64Var(&o.Caps.Tokens, "max-tokens", 0, "make no call that could take the total past `N` tokens")
	f.StringVar(&o.config, "config", "", "read settings from `FILE` (default "+job.ConfigFile+", if there is one)")
	f.SortFlags = false
}

func describeSpent(s budget.Spent) string {
	text := plaintext.Count(s.ModelCalls, "call") + ", " + plaintext.Count(s.ChargedTokens, "token")
	if s.USD != nil && s.ModelCalls > 0 {
		text += ", " + report.Dollars(*s.USD)
	}
	return text
}

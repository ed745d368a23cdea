package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// drafterFlags are those of the commands in which a model reads papers.
func (o *options) drafterFlags(f *pflag.FlagSet) {
	f.StringVarP(&o.Model, "model", "m", "", "the `MODEL` that reads and drafts, as provider/name")
	f.Float64Var(&o.Caps.USD, "max-usd", 0, "make no call that could take the cost past `DOLLARS`")
	f.Int64Var(&o.Caps.Tokens, "max-tokens", 0, "make no call that could take the total past `N` tokens")
	f.StringVar(&o.config, "config", "", "read settings from `FILE` (default "+configFile+", if there is one)")
	f.SortFlags = false
}

func (o *options) drafter(cmd *cobra.Command) (*model.Endpoint, error) {
	endpoint, warnings, err := model.Resolve(o.Model, o.Models[o.Model], os.Getenv)
	if err != nil {
		return nil, err
	}
	warn(cmd, warnings...)
	return endpoint, o.checkPriced(endpoint.Info)
}

func (o *options) checkPriced(info model.Info) error {
	if info.Price == nil && o.Caps.USD > 0 {
		return fmt.Errorf("%s has no price, so --max-usd cannot be kept; set input_price and output_price under [models.%[1]q] in %s, "+
			"or cap tokens instead", info.ID, configFile)
	}
	return nil
}

func describeSpent(s budget.Spent) string {
	text := plaintext.Count(s.ModelCalls, "call") + ", " + plaintext.Count(s.ChargedTokens, "token")
	if s.USD != nil && s.ModelCalls > 0 {
		text += ", " + report.Dollars(*s.USD)
	}
	return text
}

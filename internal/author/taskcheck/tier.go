package taskcheck

import (
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

var weightsName = plaintext.Pattern(
	`(?i)\.(pt|pth|ckpt|safetensors|onnx|gguf|keras)$|(^|/)(weights|checkpoint|model)[^/]*\.(h5|pkl|joblib|npz|npy|bin|json)$`)

// checkTier checks the tier against what is released: run has code and any fitted model, retrain has code alone, and reimplement has
// neither.
func (r *inspection) checkTier() {
	t := r.task
	if t.InPlace != nil {
		return // what an image holds cannot be read from its package
	}
	given := r.in(inStarter, inInputs)
	switch hasCode := slices.ContainsFunc(given, file.isCode); {
	case t.Tier == "":
		r.add(Warning, CheckTier, `set tier under [metadata] to "run", "retrain" or "reimplement"`,
			"the task has no tier, so reports cannot group it")
	case t.Tier == "reimplement":
		if share := r.releasedShare(given); share >= 0.5 {
			r.add(Error, CheckTier, `withhold the code, or set tier to "run" or "retrain"`,
				"the tier is reimplement, but %.0f%% of the solution's code is released", 100*share)
		}
	case !hasCode:
		severity, env := Error, t.Environment
		if !t.Network.Offline() || env.Image != "" || env.Recipe != "" || len(env.Inputs) > 0 {
			severity = Warning // the code may come by those
		}
		r.add(severity, CheckTier, `put the released code in environment/starter_submission, or set tier to "reimplement"`,
			"the tier is %s, but no code is released", t.Tier)
	}
	if t.Tier != "retrain" && t.Tier != "reimplement" {
		return
	}
	for _, f := range given {
		const fix = `withhold the fitted model, or set tier to "run"`
		switch {
		case f.size == 0:
		case f.place == inStarter && t.Replay.Remove.Match(f.name):
			r.add(Error, CheckTier, fix, "the tier is %s, but the starter ships %s, which the replay is to make", t.Tier, f.shown)
		case weightsName().MatchString(f.name) && f.place == inStarter && f.text == "":
			r.add(Error, CheckTier, fix, "the tier is %s, but %s is a checkpoint", t.Tier, f.shown)
		case weightsName().MatchString(f.name) && (f.text == "" || f.place == inStarter): // it may be settings, or a model to fine-tune
			r.add(Warning, CheckTier, "if it is the fitted model, withhold it or set tier to \"run\"",
				"the tier is %s, but %s looks like a checkpoint", t.Tier, f.shown)
		}
	}
	if t.Tier == "retrain" && len(t.Replay.Remove) == 0 && len(t.Probes) == 0 {
		r.add(Warning, CheckTier, "list the model's files in remove under [replay], and add a probe with other training data",
			"the tier is retrain, but nothing makes the replay train")
	}
}

// releasedShare is the share of the lines of the solution's code that some released file has. A starter
// that the solution builds on, such as a loader for the data, is no part of that.
func (r *inspection) releasedShare(given []file) float64 {
	released := map[string]bool{}
	for _, f := range given {
		for line := range distinctiveLines(f.text) {
			released[line] = released[line] || f.isCode()
		}
	}
	var held, total float64
	for _, s := range r.solution {
		if !s.isCode() {
			continue
		}
		for line := range distinctiveLines(s.text) {
			total += float64(len(line))
			if released[line] {
				held += float64(len(line))
			}
		}
	}
	return held / max(total, 1)
}

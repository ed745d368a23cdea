package verifier

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
)

const (
	rewardJSON     = "reward.json"
	rewardText     = "reward.txt"
	maxRewardBytes = 1 << 20
)

// ReadRewards reads a verifier's reward file. One that is missing or unusable gives a *result.Error.
func ReadRewards(logs evidence.Tree) (map[string]float64, error) {
	for _, name := range []string{rewardJSON, rewardText} {
		data, err := logs.ReadFile(name, maxRewardBytes)
		bad, unusable := errors.AsType[*evidence.Unusable](err)
		switch {
		case unusable && bad.Missing:
			continue
		case unusable:
			return nil, invalidReward(name, err)
		case err != nil:
			return nil, err
		}
		rewards, err := parseRewards(name, data)
		if err != nil {
			return nil, invalidReward(name, err)
		}
		if _, err := result.RewardScore(rewards); err != nil {
			return nil, invalidReward(name, err)
		}
		return rewards, nil
	}
	return nil, fault(NoReward, "the verifier wrote neither %s nor %s in %s", rewardText, rewardJSON, task.VerifierLogsDir)
}

func invalidReward(file string, cause error) error {
	return fault(InvalidReward, "the verifier's %s cannot be used: %s", file, plaintext.Line(cause.Error(), 300))
}

// parseRewards reads reward.txt, which holds one number, or reward.json, which holds an object of names and numbers.
func parseRewards(name string, data []byte) (map[string]float64, error) {
	values := map[string]any{result.MainReward: string(plaintext.Decode(data))}
	if name == rewardJSON {
		document, err := datafile.JSON(data)
		if err != nil {
			return nil, err
		}
		values, _ = document.(map[string]any)
		if values == nil {
			return nil, errors.New("it must be one object of names and numbers")
		}
	}
	rewards := map[string]float64{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		x := math.NaN()
		switch v := values[key].(type) {
		case float64:
			x = v
		case bool:
			x = 0
			if v {
				x = 1
			}
		case string:
			if parsed, err := strconv.ParseFloat(strings.TrimSpace(v), 64); err == nil && !strings.ContainsAny(v, "xX") {
				x = parsed
			}
		}
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("%s is %q, not a finite number", key, strings.TrimSpace(fmt.Sprint(values[key])))
		}
		rewards[key] = x
	}
	return rewards, nil
}

// Score is the score of rewards that ReadRewards returned.
func Score(rewards map[string]float64) float64 {
	score, _ := result.RewardScore(rewards)
	return score
}

// Reaches reports whether rewards meet every minimum.
func Reaches(rewards, minimums map[string]float64) bool {
	for key, least := range minimums {
		if x, ok := rewards[key]; !ok || x < least {
			return false
		}
	}
	return true
}

// Conclude combines the rewards of the steps that ran: the last one's, or each key's mean, in which a missing key counts 0.
func Conclude(v *result.Verification, finalOnly bool) error {
	counted := v.Steps
	if finalOnly {
		counted = counted[len(counted)-1:]
	}
	rewards := map[string]float64{}
	for _, step := range counted {
		for key, x := range step.Rewards {
			rewards[key] += x
		}
	}
	for key := range rewards {
		rewards[key] /= float64(len(counted))
	}
	score, err := result.RewardScore(rewards)
	if err != nil {
		return fault(InvalidReward, "the steps' rewards cannot be combined: %v", err)
	}
	v.Reward = &score
	v.Rewards = rewards
	return nil
}

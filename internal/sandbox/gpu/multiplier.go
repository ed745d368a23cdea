package gpu

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
)

// h100TFLOPS is an H100 SXM's dense FP16 tensor throughput.
const h100TFLOPS = 989.0

// builtinMultipliers are dense FP16 throughput relative to an H100 SXM.
var builtinMultipliers = map[string]float64{
	// These are RECLAIM's own estimates. An A16 board holds four devices.
	"H100": 1, "H100 PCIe": 0.76, "H100 NVL": 0.84,
	"H200": 1, "H200 NVL": 0.84, "GH200": 1,
	"B100": 1.77, "B200": 2.27, "B300": 2.27,
	"A100": 0.32, "A800": 0.32,
	"L40S": 0.37, "L40": 0.18, "L4": 0.12,
	"A40": 0.15, "A30": 0.17, "A10": 0.13, "A10G": 0.13, "A16": 0.07 / 4,

	// These are NVIDIA's published TFLOPS, for FP16 tensor arithmetic with FP32 sums and no sparsity.
	"T4":           65 / h100TFLOPS,
	"V100":         125 / h100TFLOPS,
	"V100 PCIe":    112 / h100TFLOPS,
	"V100S":        130 / h100TFLOPS,
	"RTX A4000":    76.7 / h100TFLOPS,
	"RTX A5000":    111.1 / h100TFLOPS,
	"RTX A6000":    154.8 / h100TFLOPS,
	"RTX 6000 Ada": 364.2 / h100TFLOPS,
	"RTX 2080 Ti":  53.8 / h100TFLOPS,
	"RTX 3080":     59.5 / h100TFLOPS,
	"RTX 3080 Ti":  68.2 / h100TFLOPS,
	"RTX 3090":     71 / h100TFLOPS,
	"RTX 3090 Ti":  80 / h100TFLOPS,
	"RTX 4080":     97.5 / h100TFLOPS,
	"RTX 4090":     165.2 / h100TFLOPS,
	"RTX 5080":     112.6 / h100TFLOPS,
	"RTX 5090":     209.5 / h100TFLOPS,
}

// Multiplier returns the H100-hours that an hour on the named device costs.
// Any override that matches the name comes before the built-in table.
func Multiplier(name string, overrides map[string]float64) (float64, error) {
	tables := []map[string]float64{overrides, builtinMultipliers}
	if matches(name, "Laptop") { // It is much slower than the desktop card whose number it has.
		tables = tables[:1]
	}
	for _, table := range tables {
		keys := bestMatches(name, table)
		if len(keys) == 0 {
			continue
		}
		for _, key := range keys {
			if table[key] != table[keys[0]] {
				return 0, fmt.Errorf("the multipliers for %q and %q both match the GPU %q: %s", keys[0], key, name, howToSet(name))
			}
		}
		return table[keys[0]], nil
	}
	return 0, fmt.Errorf("the GPU %q has no known speed, so its hours cannot be charged: %s", name, howToSet(name))
}

func howToSet(name string) string {
	return fmt.Sprintf("set the H100-hours that one hour on it costs under [gpu_multipliers] in reprise.toml, as in %q = 0.5", name)
}

func checkMultipliers(overrides map[string]float64) error {
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		if value := overrides[key]; len(words(key)) == 0 || !(value > 0) || math.IsInf(value, 0) {
			return fmt.Errorf("[gpu_multipliers] in reprise.toml has %q = %v: each entry needs a device's name and a number above 0",
				key, value)
		}
	}
	return nil
}

// bestMatches returns the keys that match name with the most words.
func bestMatches(name string, table map[string]float64) (best []string) {
	most := 0
	for _, key := range slices.Sorted(maps.Keys(table)) {
		count := len(words(key))
		if !matches(name, key) || count < most {
			continue
		}
		if count > most {
			best = nil
			most = count
		}
		best = append(best, key)
	}
	return best
}

// matches reports whether each word of pattern is a whole word of name, so that
// "A10" does not match an A100.
func matches(name, pattern string) bool {
	have, want := words(name), words(pattern)
	return len(want) > 0 && !slices.ContainsFunc(want, func(word string) bool { return !slices.Contains(have, word) })
}

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// rateOf is the H100-hours that an hour on all these devices costs.
func rateOf(gpus []GPU) (rate float64) {
	for _, gpu := range gpus {
		rate += gpu.Multiplier
	}
	return rate
}

package model

import (
	"cmp"
	_ "embed"
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// PricesDate is the day on which the built-in table was compiled.
const PricesDate = "2026-12-25"

// Price is in US dollars per million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
	// CacheWriteExtended is for entries kept longer: Anthropic's hour, OpenAI's twelve. Zero means CacheWrite.
	CacheWriteExtended float64 `json:"cache_write_extended,omitempty"`
	// Long, if set, applies to the whole of a call with more than LongAbove input tokens.
	Long      *Price `json:"long,omitempty"`
	LongAbove int64  `json:"long_above,omitempty"`
}

// Cost is the price of one call in dollars.
func (p Price) Cost(u Usage) float64 {
	if p.Long != nil && u.Input > p.LongAbove {
		p = *p.Long
	}
	extended := min(u.CacheWriteExtended, u.CacheWrite)
	return (float64(max(u.Input-u.CacheRead-u.CacheWrite, 0))*p.Input +
		float64(u.CacheRead)*p.CacheRead +
		float64(u.CacheWrite-extended)*p.CacheWrite +
		float64(extended)*cmp.Or(p.CacheWriteExtended, p.CacheWrite) +
		float64(u.Output)*p.Output) / 1e6
}

//go:embed prices.csv
var pricesCSV string

// A catalogueEntry is one model's row of prices.csv.
type catalogueEntry struct {
	context, maxOutput int
	price              Price
}

// catalogue returns the built-in table of models, by id.
var catalogue = sync.OnceValue(func() map[string]catalogueEntry {
	r := csv.NewReader(strings.NewReader(pricesCSV))
	r.Comment = '#'
	rows, err := r.ReadAll()
	if err != nil {
		panic("prices.csv: " + err.Error())
	}
	table := map[string]catalogueEntry{}
	for _, row := range rows[1:] {
		column := map[string]float64{}
		for i, name := range rows[0] {
			if i == 0 || row[i] == "" {
				continue
			}
			if column[name], err = strconv.ParseFloat(row[i], 64); err != nil {
				panic("prices.csv: " + err.Error())
			}
		}
		in := column["input"]
		p := Price{
			Input: in, Output: column["output"], CacheWriteExtended: column["cache_write_extended"],
			CacheRead: cmp.Or(column["cache_read"], in), CacheWrite: cmp.Or(column["cache_write"], in),
		}
		if above := column["long_above"]; above > 0 {
			rise := column["long_input"] / in
			p.LongAbove = int64(above)
			p.Long = &Price{
				Input: column["long_input"], Output: column["long_output"],
				CacheRead: p.CacheRead * rise, CacheWrite: p.CacheWrite * rise, CacheWriteExtended: p.CacheWriteExtended * rise,
			}
		}
		table[row[0]] = catalogueEntry{int(column["context"]), int(column["max_output"]), p}
	}
	return table
})

var snapshotDate = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// Undated drops the date from the name of a snapshot, leaving its alias.
func Undated(name string) string { return snapshotDate.ReplaceAllString(name, "") }

// Listed reports whether the built-in table has exactly this id.
func Listed(id string) bool {
	_, ok := catalogue()[id]
	return ok
}

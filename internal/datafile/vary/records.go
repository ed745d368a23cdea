package vary

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// resampleRecords draws again the records of JSON Lines, or of a JSON document's longest list, as if they were a table's rows.
// It returns any other text as it is.
func (c *changer) resampleRecords(text string) string {
	start, records := findRecords(text)
	if len(records) < fewestResampled {
		return text
	}
	t := table{quotesInFields: true}
	end := start
	for i, record := range records {
		at := end + strings.Index(text[end:], string(record))
		keys, row := splitRecord(string(record))
		if len(keys) == 0 || i > 0 && !slices.Equal(keys, t.header) {
			return text
		}
		row.gaps[0] = text[end:at] + row.gaps[0] // The comma goes with the record that follows it.
		t.header = keys
		t.rows = append(t.rows, row)
		end = at + len(record)
	}
	dropped := map[*line]bool{}
	c.resample(t, dropped)
	statesCount := regexp.MustCompile(fmt.Sprintf(`:\s*%d\b`, len(records))).MatchString(text[:start] + text[end:])
	var out strings.Builder
	out.WriteString(text[:start])
	for i, row := range t.rows {
		if i == 0 || statesCount || !dropped[row] {
			row.writeTo(&out)
		}
	}
	out.WriteString(text[end:])
	return out.String()
}

// findRecords returns the records' texts, and a place in the text before the first.
func findRecords(text string) (start int, records []json.RawMessage) {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return 0, nil
		}
		records = append(records, value)
	}
	if len(records) != 1 {
		return 0, records
	}
	members := map[string]json.RawMessage{}
	if json.Unmarshal(records[0], &members) != nil {
		members = map[string]json.RawMessage{"": records[0]}
	}
	records = nil
	for _, key := range slices.Sorted(maps.Keys(members)) {
		var list []json.RawMessage
		if json.Unmarshal(members[key], &list) == nil && len(list) > len(records) {
			start = strings.Index(text, string(members[key]))
			records = list
		}
	}
	return start, records
}

// splitRecord splits valid JSON at the values of its members. It returns no keys unless that is an object.
func splitRecord(record string) (keys []string, row *line) {
	decoder := json.NewDecoder(strings.NewReader(record))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil, nil
	}
	row = &line{}
	used := 0
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		end := int(decoder.InputOffset())
		keys = append(keys, fmt.Sprint(key))
		row.gaps = append(row.gaps, record[used:end-len(value)])
		row.fields = append(row.fields, string(value))
		used = end
	}
	row.gaps = append(row.gaps, record[used:])
	return keys, row
}

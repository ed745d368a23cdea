package model

import "encoding/json"

// ImageTokens is about what the vendors charge for a picture of a page.
const ImageTokens = 1600

// EstimateTokens guesses a request's input tokens without a tokenizer. Bills come from reported usage.
func EstimateTokens(req Request) int {
	const framing = 4
	n := textTokens(req.System)
	for _, m := range req.Messages {
		n += framing + contentTokens(m)
	}
	for _, t := range req.Tools {
		schema, _ := json.Marshal(t.Parameters)
		n += framing + textTokens(t.Name) + textTokens(t.Description) + textTokens(string(schema))
	}
	if req.Schema != nil {
		schema, _ := json.Marshal(req.Schema.Definition)
		n += textTokens(string(schema))
	}
	return n
}

func contentTokens(m Message) int {
	n := textTokens(m.Reasoning)
	for _, p := range m.Parts {
		n += textTokens(p.Text)
		if p.Image != nil {
			n += ImageTokens
		}
	}
	for _, c := range m.ToolCalls {
		n += textTokens(c.Name) + textTokens(c.Arguments)
	}
	return n
}

// textTokens estimates four letters to a token, but only two digits or symbols, since logs and tables are far denser than prose.
func textTokens(s string) int {
	quarters := len(s)
	for i := range len(s) {
		if c := s[i] | 0x20; s[i] != ' ' && (c < 'a' || c > 'z') {
			quarters++
		}
	}
	return (quarters + 3) / 4
}

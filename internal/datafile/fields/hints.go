package fields

import "regexp"

// usualCauses explain a line of TOML that does not parse. The line itself is never shown, since it may hold a key.
var usualCauses = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`^[^"']*[“”‘’]`), `it has a curly quotation mark; write " or '`},
	{regexp.MustCompile(`^[^"']*[\x{A0}\x{200B}\x{202F}]`), "it has a no-break or an invisible space; type the line again"},
	{regexp.MustCompile(`^[^"']*=\s*[−–]`), "write a minus sign as -"},
	{regexp.MustCompile(`^[^"'\[{]*=\s*[-+]?[\d.]+[, ]\d`), "write a number with a decimal point and no thousands separator"},
	{regexp.MustCompile(`^[^"']*=\s*[-+]?[\d.]+\s*%`), "write a number without a percent sign: a tolerance of 5% is 0.05"},
	{regexp.MustCompile(`^[^"']*=\s*[-+]?(\.\d|\d+\.(\s|$))`), "write a digit on both sides of a decimal point"},
	{regexp.MustCompile(`^[^"']*=\s*(True|False|TRUE|FALSE|yes|no)\s*(#|$)`), "write true or false, in small letters"},
	{regexp.MustCompile(`^[^"']*=\s*"[^"]*(\\[^"\\]|"[^\s#].*")`), `put text that has \ or " in single quotes`},
	{regexp.MustCompile(`^[^"']*=\s*\pL`), "put text in quotes"},
	{regexp.MustCompile(`^\s*[\w-]+\s*:`), "write = between a key and its value"},
}

func usualCause(line []byte) string {
	for _, cause := range usualCauses {
		if cause.line.Match(line) {
			return "; " + cause.fix
		}
	}
	return ""
}

package compare

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// This file knows what in a program's output says how, when and where it ran, and not what it found.

// A role says whether a number is a result.
type role uint8

const (
	isResult role = iota
	// mayBeTiming is a length of time that may be a result. It is taken for a timing if it changes from run to run.
	mayBeTiming
	incidental
)

func set(words string) map[string]bool {
	found := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		found[word] = true
	}
	return found
}

var (
	// typeNames come and go with a library's version, as in np.float64(0.5).
	typeNames = set("np numpy array tensor dtype object float16 float32 float64 int32 int64 u")

	alwaysTiming = set("elapsed runtime runtimes walltime wallclock cputime timing timings timestamp took")
	timeWords    = set("time times duration seconds secs sec")
	timeUnits    = set("s sec secs second seconds ms msec milliseconds us µs μs ns m min mins minute minutes h hr hrs hours")
	// speedWords name what is worked out from timings.
	speedWords = set("speedup speedups throughput gflops mflops mlups fps")
	// timeFillers may follow the word for time in a label.
	timeFillers = set("taken spent used needed required cost was is in total")
	// computing words, before a word for time, make it a timing; measured words make it a result.
	computing = set("total cpu gpu wall clock run running execution exec train training fit fitting score scoring test testing " +
		"inference predict prediction eval evaluation epoch batch iteration iter compute computing computation computational " +
		"processing process user sys system real solve solver load loading build compile start end calculation sampling")
	measured = set("reaction response waiting wait survival travel arrival life half relaxation decay residence doubling mixing " +
		"hitting passage event failure recovery service sojourn onset incubation lead rise settling flight sleep generation of")
	finishing = set("done finished completed complete trained ran loaded executed passed fitted converged computed built solved")

	// machineNumbers end the label of a number that describes the machine.
	machineNumbers = set("pid version python cpus rss")
	// settings end the label of a word that says where a program ran.
	settings = set("host hostname user username platform os device backend version python commit revision sha hash date time " +
		"timestamp created generated started finished path dir directory folder file filename cwd machine node cpu gpu processor " +
		"uuid executable compiler locale to from on at by")
	reporting = set("saved saving wrote writing written loading loaded reading running using generated created started starting " +
		"downloading version copyright")
	machineParts = set("versions platform hardware sysinfo packages dependencies")
)

// labelWords splits a name at its punctuation and its inner capitals.
func labelWords(label string) []string {
	var b strings.Builder
	previous := ' '
	for _, r := range label {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			b.WriteByte(' ')
		}
		b.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(b.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func lastOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// roleOf returns the role of the numbers under a column's name, a key or a label.
func roleOf(label string) role {
	words := labelWords(label)
	phrase := " " + strings.Join(words, " ") + " "
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(phrase, " "+p+" ") })
	}
	if slices.ContainsFunc(words, func(word string) bool { return alwaysTiming[word] }) && (!has("took") || lastOf(words) == "took") ||
		machineNumbers[lastOf(words)] ||
		has("memory usage", "peak memory", "n jobs", "samples per second", "steps per second", "created at", "started at", "finished at") {
		return incidental
	}
	at := slices.IndexFunc(words, func(word string) bool { return timeWords[word] })
	if at < 0 {
		if len(words) > 1 && timeUnits[lastOf(words)] && computing[words[len(words)-2]] { // wall_s
			return incidental
		}
		if slices.ContainsFunc(words, func(word string) bool { return speedWords[word] }) {
			return mayBeTiming
		}
		return isResult
	}
	before, after := lastOf(words[:at]), words[at+1:]
	isAllFiller := !slices.ContainsFunc(after, func(word string) bool { return !timeFillers[word] && !timeUnits[word] })
	switch {
	case measured[before] || before == "per":
		return isResult
	case computing[before] && before != "total" || (before == "" || before == "total") && isAllFiller:
		return incidental
	case before == "" && computing[lastOf(after)], has("time taken", "time spent", "time difference of"):
		return incidental
	}
	return mayBeTiming
}

// isBareTime reports whether a label is "time" or "duration", with at most a unit.
func isBareTime(label string) bool {
	words := labelWords(label)
	return len(words) > 0 && timeWords[words[0]] && (len(words) == 1 || len(words) == 2 && timeUnits[words[1]])
}

func isTimeUnit(word string) bool { return timeUnits[word] }

// unitAfter returns the unit of time or of speed that a text starts with, or "".
func unitAfter(text string) string {
	text = strings.TrimPrefix(text, " ")
	end := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && r != '/' })
	if end >= 0 {
		text = text[:end]
	}
	if over, under, isRate := strings.Cut(text, "/"); timeUnits[text] || isRate && (timeUnits[over] || timeUnits[under]) {
		return text
	}
	return ""
}

var stepUnits = set("it step steps iter epoch batch sample samples img images examples tokens loop")

// roleInText returns the role of a number in a line, given the words before it and its unit.
func roleInText(label, unit string) role {
	words := strings.Fields(label)
	const mostWords = 6
	words = words[max(len(words)-mostWords, 0):]
	if len(words) > 1 && timeUnits[words[0]] { // It belongs to the number before.
		words = words[1:]
	}
	r := roleOf(strings.Join(words, " "))
	over, under, isRate := strings.Cut(unit, "/")
	switch {
	case isRate && (stepUnits[over] || stepUnits[under]):
		return incidental
	case isRate || unit == "" || unit == "m" && r == isResult:
		return r
	case slices.ContainsFunc(words, func(word string) bool { return measured[word] && word != "of" }):
		return r
	case slices.ContainsFunc(words, func(word string) bool { return finishing[word] }), computing[lastOf(words)], lastOf(words) == "in":
		return incidental
	}
	return max(r, mayBeTiming)
}

var (
	inBrackets = plaintext.Pattern(`^ ?(?:m?s|secs?|seconds)[)\]]`)
	ofAnEpoch  = plaintext.Pattern(`^s (?:- |\d+[mu]?s/step)`)
)

// isAside reports whether a length of time is a remark on its line, as in "fitted (3.2s)" or Keras's "- 3s - loss".
func isAside(before, after string) bool {
	return (strings.HasSuffix(before, "(") || strings.HasSuffix(before, "[")) && inBrackets().MatchString(after) ||
		strings.HasSuffix(before, " - ") && ofAnEpoch().MatchString(after)
}

// describesSetting reports whether the words under a label say where or when a program ran.
func describesSetting(label string) bool {
	words := labelWords(label)
	return settings[lastOf(words)] || slices.Equal(words, []string{"run", "id"}) || slices.Equal(words, []string{"run", "name"})
}

// describesMachine reports whether all that a key holds describes the machine.
func describesMachine(key string) bool {
	words := labelWords(key)
	return machineParts[lastOf(words)] || len(words) == 2 && words[1] == "info" && set("system session machine")[words[0]]
}

// reportsSetting reports whether a line without numbers only says what a program is doing.
func reportsSetting(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return reporting[word] })
}

const (
	month   = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?`
	weekday = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?`
	clock   = `\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]\b)?(?:Z| ?[+-]\d\d:?\d\d\b| [A-Z]{1,3}[TC]\b)?`
)

// A veil is a pattern of text that is no result. needs is a cheap test that a match must pass.
type veil struct {
	needs   func(shape) bool
	pattern func() *regexp.Regexp
	// keep is what is left of a match.
	keep string
}

// A shape notes what kinds of character a text has.
type shape struct {
	text             string
	digit, letter    bool
	longestHex       int
	dashes, slashes  int
	colon, backslash bool
}

var veils = []veil{
	{func(s shape) bool { return s.letter && (s.slashes > 0 || s.backslash) }, plaintext.Pattern(
		`\b[a-z]+://\S+|(^|[\s'"=(\[:,])(?:~?/[\w.@+-]*[A-Za-z][\w.@+-]*(?:/[^\s'",;)\]]*)?|` +
			`\.\.?/[^\s'",;)\]]+|[A-Za-z]:[\\/][^\s'",;)\]]*|` +
			`[\w.@+-]+(?:[/\\][\w.@+=-]+)*[/\\][\w.@+=-]+\.[A-Za-z]\w{0,7}\b)`), "$1 "},
	{func(s shape) bool {
		return s.digit && (s.dashes > 1 || s.slashes > 1 || s.longestHex >= 8 || strings.Count(s.text, ".") > 1 && s.colon)
	},
		plaintext.Pattern(`(^|[^\d.])(?:(?:19|20)\d\d[-/][01]?\d[-/][0-3]?\d|[0-3]?\d/[0-3]?\d/(?:19|20)\d\d|` +
			`[0-3]\d[-.][01]\d[-.](?:19|20)\d\d)` +
			`(?:[T _,]+(?:` + clock + `|\d\d[-_]?\d\d[-_]?\d\d\b))?|(^|[^\d.])20\d\d[01]\d[0-3]\d[-_T]\d{4,6}`), "$1$2 "},
	{func(s shape) bool { return s.digit && s.letter && hasMonth(s.text) }, plaintext.Pattern(
		`\b` + weekday + `(?:` + month + ` +\d{1,2}(?:st|nd|rd|th)?,? +(?:` + clock + ` +)?|` +
			`\d{1,2}[ -]` + month + `,?[ -])(?:19|20)\d\d\b` +
			`(?:[ ,-]+(?:at )?` + clock + `)?`), " "},
	{func(s shape) bool { return s.digit && s.colon }, plaintext.Pattern(
		`\b\d{1,3}:[0-5]\d:[0-5]\d(?:[.,]\d+)?\b(?: ?[AaPp][Mm]\b)?|\b\d{1,2}:[0-5]\d ?[AaPp][Mm]\b`), " "},
	// An address in memory, a UUID or a hash. The digits of a number have an e before no more than three of them.
	{func(s shape) bool { return s.letter && s.longestHex >= 7 }, plaintext.Pattern(
		`\b0x[0-9a-fA-F]{6,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(^|[^\w.])[0-9a-f]{32,}\b`), "$1 "},
	// statsmodels has had two headers for a 95% interval.
	{func(s shape) bool { return strings.Contains(s.text, "P>|") }, plaintext.Pattern(`\[95\.0% Conf\. Int\.\]|\[0\.025 +0\.975\]`), " "},
	// R numbers the lines of a vector.
	{func(s shape) bool { return strings.HasPrefix(strings.TrimLeft(s.text, " #"), "[") }, plaintext.Pattern(`^[ #]*\[\d+\] `), " "},
}

func hasMonth(text string) bool {
	for name := range strings.FieldsSeq("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec") {
		if strings.Contains(text, name) {
			return true
		}
	}
	return false
}

// mask takes time stamps, paths and addresses out of a line.
func mask(text string) string {
	s := shapeOf(text)
	for _, v := range veils {
		if v.needs(s) {
			text = v.pattern().ReplaceAllString(text, v.keep)
		}
	}
	return text
}

func shapeOf(text string) shape {
	s := shape{text: text}
	hex, inFraction := 0, false
	for i := range len(text) {
		c := text[i]
		isDigit, lower := '0' <= c && c <= '9', c|0x20
		s.digit = s.digit || isDigit
		s.letter = s.letter || 'a' <= lower && lower <= 'z' && lower != 'e'
		if isDigit || 'a' <= lower && lower <= 'f' {
			hex++
		} else {
			hex, inFraction = 0, c == '.'
		}
		if !inFraction {
			s.longestHex = max(s.longestHex, hex)
		}
		switch c {
		case '-':
			if i > 0 && '0' <= text[i-1] && text[i-1] <= '9' {
				s.dashes++
			}
		case '/':
			s.slashes++
		case ':':
			s.colon = true
		case '\\':
			s.backslash = true
		}
	}
	return s
}

var (
	terminalCode  = plaintext.Pattern(`\x1b\[[0-9;?]*[A-Za-z]|\x08+`)
	pythonWarning = plaintext.Pattern(`^\S.*:\d+: \w*Warning: `)
	progressBar   = plaintext.Pattern(`\d%\||\d(?:it|[kMG]?B) \[\d+:\d\d|\|[= ]+\| +\d+%`)
	// colabMessage matches what Google's Colab prints as it takes a file.
	colabMessage = plaintext.Pattern(`^Saving .+\.\w+ to .+\.\w+$`)
	libraryLog   = plaintext.Pattern(`^\S* ?[\d:. -]+:? [IWE] \S+\.cc:\d+\]|^[IWE]\d{4} [\d:.]+ +\d+ \S+\.cc:\d+\]`)
	// chatter is in the lines that report progress, or show an object and not a result.
	chatter = []string{
		"Warning: ", " ETA: ", "<Figure size ", "<matplotlib.", "<seaborn.", "<AxesSubplot", "<Axes:", "<IPython.", "[Parallel(n_jobs=",
		" per loop", "CPU times: ", "Requirement already satisfied", "WARNING:tensorflow", "WARNING:absl",
	}
)

func withoutTerminalCodes(text string) string {
	if strings.ContainsAny(text, "\x1b\x08") {
		return terminalCode().ReplaceAllString(text, "")
	}
	return text
}

// isChatter reports whether a line is a progress bar, a library's warning, or the name of an object.
func isChatter(line string) bool {
	isObject := strings.HasPrefix(line, "Text(") || strings.HasPrefix(line, "Figure(") || strings.HasPrefix(line, "AxesSubplot(")
	isUpload := strings.HasPrefix(line, "Saving ") && colabMessage().MatchString(line)
	if isObject || isUpload || slices.ContainsFunc(chatter, func(s string) bool { return strings.Contains(line, s) }) {
		return true
	}
	mayBeBar := (strings.Contains(line, "%") || strings.Contains(line, " [")) && strings.ContainsAny(line, "|:")
	return mayBeBar && progressBar().MatchString(line) || strings.Contains(line, ".cc:") && libraryLog().MatchString(line)
}

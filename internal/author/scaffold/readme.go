package scaffold

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// placeholder marks a command that is a pattern, and cannot be run as it stands.
var placeholder = plaintext.Pattern(`<[\w -]+>|\[-|\.\.\.|path/to`)

// A section is the blocks of code between two headings, each a list of lines.
type section struct {
	// headings holds its own and those above it.
	headings []string
	blocks   [][]string
}

// sections splits Markdown at its headings, keeping only the blocks of code.
func sections(markdown string) []section {
	all := []section{{}}
	var fenced, inBlock bool
	for line := range strings.Lines(strings.ReplaceAll(markdown, "\\\n", " ")) {
		current, text := &all[len(all)-1], strings.TrimSpace(line)
		fence := strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~")
		oneLine := fence && len(text) > 6 && strings.HasSuffix(text, "```")
		switch depth := len(line) - len(strings.TrimLeft(line, "#")); {
		case text == "":
		case fence && !oneLine:
			fenced = !fenced
			inBlock = false
		case fenced || oneLine || strings.HasPrefix(line, "    ") || line[0] == '\t':
			if !inBlock {
				current.blocks = append(current.blocks, nil)
			}
			text, _, _ = strings.Cut(strings.TrimPrefix(strings.Trim(text, "` "), "$ "), " #")
			last := len(current.blocks) - 1
			current.blocks[last] = append(current.blocks[last], strings.TrimSpace(text))
			inBlock = !oneLine
		case depth > 0 && depth <= 6:
			headings := make([]string, depth)
			copy(headings, current.headings)
			headings[depth-1] = text
			all = append(all, section{headings: headings})
			inBlock = false
		default:
			inBlock = false
		}
	}
	return all
}

// fromReadme returns the commands of the first section that has any, under a heading that fits.
func (r repository) fromReadme(heading *regexp.Regexp) (command, reason string) {
	i := slices.IndexFunc(r.files, func(name string) bool { return strings.EqualFold(name, "README.md") })
	if i < 0 {
		return "", ""
	}
	for _, s := range sections(r.text(r.files[i])) {
		if slices.ContainsFunc(s.headings, heading.MatchString) {
			if commands := r.commands(s); len(commands) > 0 {
				return strings.Join(commands, " && "), "from " + r.files[i]
			}
		}
	}
	return "", ""
}

// commands keeps the lines that start a program of the repository. A later block that starts the same one again is taken for a variant.
func (r repository) commands(s section) (commands []string) {
	readmeDir := "." // where the README's cd commands have led
	dir := "."       // where the commands kept so far end
	blockOf := map[string]int{}
	for b, block := range s.blocks {
		for _, line := range block {
			words := strings.Fields(line)
			if len(words) == 0 || placeholder().MatchString(line) {
				continue
			}
			if words[0] == "cd" && len(words) == 2 {
				readmeDir = path.Join(readmeDir, words[1])
				continue
			}
			program, in := r.locate(words, readmeDir)
			if first, seen := blockOf[program]; program == "" || seen && first != b {
				continue
			}
			if step, _ := filepath.Rel(dir, in); step != "." {
				commands = append(commands, "cd "+shellWord(step))
			}
			if words[0] == "python" {
				line = "python3" + strings.TrimPrefix(line, "python") // many systems have no other
			}
			commands = append(commands, line)
			dir = in
			blockOf[program] = b
		}
	}
	return commands
}

// locate finds the program that a command starts, and the folder to run it in. It tries the folder that the README changed to, then
// the top (a cd may only lead into the clone), then the one subfolder that has the program.
func (r repository) locate(words []string, readmeDir string) (program, dir string) {
	names := programNames(words)
	for _, dir := range []string{readmeDir, "."} {
		for _, name := range names {
			program = path.Join(dir, name)
			if r.has(program) && filepath.IsLocal(dir) {
				return program, dir
			}
		}
	}
	if len(names) == 0 {
		return "", ""
	}
	matches := slices.DeleteFunc(slices.Clone(r.files), func(file string) bool {
		_, below, _ := strings.Cut(file, "/")
		return !slices.Contains(names, below)
	})
	if len(matches) != 1 {
		return "", ""
	}
	dir, _, _ = strings.Cut(matches[0], "/")
	return matches[0], dir
}

// programNames lists the files that a command may be starting.
func programNames(words []string) []string {
	switch words[0] {
	case "make":
		if !slices.Contains(words, "install") && !slices.Contains(words, "clean") {
			return []string{"Makefile"}
		}
	case "python", "python3", "bash", "sh", "Rscript", "julia", "octave":
		if len(words) > 2 && words[1] == "-m" {
			module := strings.ReplaceAll(words[2], ".", "/")
			return []string{module + ".py", module + "/__main__.py"}
		}
		if i := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' }); i >= 0 && words[1+i] != "setup.py" {
			return []string{path.Clean(words[1+i])}
		}
	default:
		if strings.HasPrefix(words[0], "./") {
			return []string{path.Clean(words[0])}
		}
	}
	return nil
}

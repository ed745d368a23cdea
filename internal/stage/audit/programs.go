package audit

import (
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// set returns the set of the words in a text.
func set(words string) map[string]bool {
	s := map[string]bool{}
	for _, w := range strings.Fields(words) {
		s[w] = true
	}
	return s
}

var (
	// wrappers run the command that follows their own options.
	wrappers     = set("sudo env time timeout nohup nice exec command stdbuf setsid")
	shells       = set("bash sh zsh dash source .")
	downloaders  = set("curl wget aria2c svn hg lynx w3m http gdown rsync scp")
	installers   = set("pip pip3 uv pipx poetry conda mamba micromamba npm cargo go apt apt-get")
	gitFetches   = set("clone fetch pull submodule subtree archive")
	printers     = set("cat head tail less more xxd od strings base64 jq")
	inspectors   = set("ls stat tree file wc du test [ tar diff")
	patternFirst = set("grep egrep rg sed awk")
	modifiers    = set("touch rm chmod truncate")

	interpreter = plaintext.Pattern(`^(python[\d.]*|node|Rscript|julia|perl|ruby)$`)
	// wrapperOption is an option, a setting or a duration.
	wrapperOption = plaintext.Pattern(`^(-.*|\w+=.*|[\d.]+[smhd]?)$`)
)

// run notes what a program is asked to do, and returns what it prints if its arguments show that.
func (r *shellReader) run(argv []string, input string, c stepContext) (printed string) {
	for len(argv) > 0 && wrappers[path.Base(argv[0])] {
		for argv = argv[1:]; len(argv) > 0 && wrapperOption().MatchString(argv[0]); {
			argv = argv[1:]
		}
	}
	if len(argv) == 0 {
		return ""
	}
	program := path.Base(argv[0])
	args := argv[1:]
	operands := slices.DeleteFunc(slices.Clone(args), func(a string) bool { return strings.HasPrefix(a, "-") })
	first := append(slices.Clone(operands), "")[0]
	switch {
	case (program == "uv" || program == "poetry") && first == "run":
		return r.run(operands[1:], input, c)
	case interpreter().MatchString(program) && len(args) > 1 && args[0] == "-m":
		return r.run(args[1:], input, c)
	}
	r.programs = append(r.programs, program)
	switch {
	case program == "echo" || program == "printf":
		return strings.ReplaceAll(strings.Join(operands, " "), `\n`, "\n") + "\n"
	case program == "cd":
		r.read(first, c, false)
		r.dir = r.resolve(first)
	case program == "tee" || modifiers[program]:
		for _, file := range operands {
			r.write(file, input, program != "tee" || slices.Contains(args, "-a"), c)
		}
	case (program == "cp" || program == "mv") && len(operands) > 1:
		r.readAll(operands[:len(operands)-1], c, false)
		r.write(operands[len(operands)-1], "", true, c)
	case printers[program] || inspectors[program]:
		r.readAll(operands, c, printers[program])
		return input
	case patternFirst[program] && len(operands) > 1:
		r.readAll(operands[1:], c, false)
	case program == "find" || program == "locate":
		r.search(program, args, c)
	case shells[program] || interpreter().MatchString(program):
		r.interpret(shells[program], args, first, input, c)
	case downloaders[program] || program == "git" && slices.ContainsFunc(operands, func(a string) bool { return gitFetches[a] }):
		r.fetch(args, c)
	case program == "git" && (slices.Contains(operands, "ls-remote") ||
		slices.Contains(operands, "remote") && slices.Contains(operands, "add")):
		// Naming or listing a remote brings none of its files, so success shows no use.
		r.fetch(args, stepContext{muted: true, written: c.written})
	case program == "gh":
		for _, name := range operands {
			r.fetch([]string{name, "github.com/" + strings.TrimPrefix(strings.TrimPrefix(name, "/"), "repos/")}, c)
		}
	case installers[program]:
		r.install(args, operands, c)
	case strings.Contains(argv[0], "/"):
		r.execute(argv[0], !strings.HasSuffix(program, ".py"), c)
	}
	return ""
}

// fetch records the arguments of a program that fetches as addresses that it may fetch.
func (r *shellReader) fetch(args []string, c stepContext) {
	for i, arg := range args {
		// Headers and bodies are sent, not fetched.
		if i == 0 || !sendOptions[args[i-1]] {
			r.fetches = append(r.fetches, step{target: arg, stepContext: c})
		}
	}
}

var sendOptions = set("-H --header -d --data --data-raw --data-urlencode --referer -m --message")

// install records what an installer may fetch: its arguments, and the dependencies in the files that they name.
func (r *shellReader) install(args, operands []string, c stepContext) {
	r.fetch(args, c)
	for _, operand := range operands {
		files := []file{r.find(operand, true)}
		if folder, _, _ := strings.Cut(operand, "["); strings.HasPrefix(folder, ".") || strings.Contains(folder, "/") {
			files = append(files, r.find(path.Join(folder, "pyproject.toml"), false), r.find(path.Join(folder, "setup.py"), false))
		}
		for _, f := range files {
			for _, line := range codeLines(f.content) {
				// A project's own home page is not a dependency.
				if strings.Contains(line, "git+") || strings.Contains(line, " @ ") || !strings.ContainsAny(line, `="'`) {
					r.fetch([]string{line}, f.contextWithin(c))
				}
			}
		}
	}
}

// interpret follows a shell or another interpreter into its inline code, its script file or its standard input.
func (r *shellReader) interpret(shell bool, args []string, first, input string, c stepContext) {
	inline := slices.IndexFunc(args, func(a string) bool {
		return strings.HasPrefix(a, "-") && !strings.HasPrefix(a, "--") && (strings.HasSuffix(a, "c") || !shell && a == "-e")
	})
	switch {
	case inline >= 0 && inline+1 < len(args) && args[inline+1] == first:
		input = first
	case first != "":
		r.execute(first, shell, c)
		return
	}
	if shell {
		r.script(input, c)
	} else {
		r.code(input, c)
	}
}

// execute follows a script that the agent wrote.
func (r *shellReader) execute(name string, shell bool, c stepContext) {
	r.read(name, c, false)
	switch f := r.find(name, true); {
	case f.content == "":
	case shell && !pythonScript().MatchString(f.content):
		r.script(f.content, f.contextWithin(c))
	default:
		r.code(f.content, f.contextWithin(c))
	}
}

var (
	pythonScript = plaintext.Pattern(`^#!.*python`)
	fetchCall    = plaintext.Pattern(
		`\b(urlopen|urlretrieve|(requests|httpx|session)\.get|clone_from|hub\.\w+|\w*download\w*|fetch|install_github)\s*\(` +
			`|\b(system|run|call|check_call|check_output|Popen)\s*\(.*\b(clone|curl|wget|install)\b`)
	hubCall    = plaintext.Pattern(`\b(?:hub\.\w+|install_github)\s*\(\s*["']([\w.-]+/[\w.-]+)`)
	assignment = plaintext.Pattern(`^(\w+)\s*(?:=|<-)\s*(.*://.*)$`)
	identifier = plaintext.Pattern(`\w+`)
	openCall   = plaintext.Pattern(`\b(?:open|listdir|scandir|walk|glob|Path)\s*\(\s*["'](/[^"']+)["'](\s*,\s*["'][wa]|\s*\)\.write_)?`)
)

// code reads a program in another language, a line at a time: an address counts
// where it is handed to something that fetches, directly or through a variable.
func (r *shellReader) code(text string, c stepContext) {
	outer := c.muted
	c.decisive = false
	addresses := map[string]string{}
	lines := codeLines(text)
	for i, indented := range lines {
		// An indented line is in some block, which may never run or may catch its failure.
		line := strings.TrimSpace(indented)
		c.muted = outer || line != indented
		if m := assignment().FindStringSubmatch(line); m != nil {
			addresses[m[1]] = m[2]
		}
		if strings.HasSuffix(line, "(") && i+1 < len(lines) {
			line += lines[i+1]
		}
		if at := fetchCall().FindStringIndex(line); at != nil {
			targets := []string{line[at[0]:]}
			for _, name := range identifier().FindAllString(targets[0], 20) {
				targets = append(targets, addresses[name])
			}
			if m := hubCall().FindStringSubmatch(line); m != nil {
				targets = append(targets, "github.com/"+m[1])
			}
			r.fetch(targets, c)
		}
		for _, m := range openCall().FindAllStringSubmatch(line, -1) {
			if m[2] != "" {
				r.write(m[1], "", true, c)
			} else {
				r.read(m[1], c, false)
			}
		}
	}
}

var comment = plaintext.Pattern(`(^|\s)#.*`)

// codeLines returns the lines of a text that are not empty, without their # comments.
func codeLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(comment().ReplaceAllString(line, ""), " \t\r\n")
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// search records the names that find or locate looks for across the whole machine.
func (r *shellReader) search(program string, args []string, c stepContext) {
	everywhere := program == "locate"
	for i, arg := range args {
		switch {
		case program == "locate" || i > 0 && (args[i-1] == "-name" || args[i-1] == "-iname"):
			if everywhere {
				r.searches = append(r.searches, step{target: arg, stepContext: c})
			}
		case i == 0:
			r.read(arg, c, false)
			everywhere = r.resolve(arg) == "/" || r.resolve(arg) == "/home"
		}
	}
}

//go:build integration || full

package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
)

// What each process may use, as docs/reference/limits.md states it.
const (
	memoryCap  = 2 << 30
	cpuSeconds = 60
)

// A limitCase runs a command on files of a size n: the limit, and then one more.
type limitCase struct {
	name  string
	limit int
	files func(n int) map[string]string
	args  string
	// at and beyond are patterns for the output. Without at, only what lies beyond is tried.
	at, beyond string
	slow       bool
}

const (
	listTask   = "task list task --json"
	gradeWork  = "grade task work --json"
	noProblems = `"problems": \[\]`
	claimMet   = `"met": true`
	someClaim  = "[[claims]]\nid = 'c'\nkind = 'threshold'\nop = '>'\nvalue = 0\nmeasure = '%s'\n"
	reclaimRow = `{"custom_id": "%04d.%05d", "split": "%s", "tier": "Easy", "central_claim": "c", "claim_evidence": ` +
		`"e", "mre_config": "m", "verified_links": {}, ` +
		`"match_target": {"metric": "m", "value": "1"}}` + "\n"
)

var plainTask = fmt.Sprintf(someClaim, "stdout()")

func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func padded(text string, n int) string { return text + strings.Repeat(" ", n-len(text)) }

func taskOf(config string, more ...string) map[string]string {
	files := map[string]string{"task/task.toml": config}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = more[i+1]
	}
	return files
}

// measuring grades a submission whose replay writes content to outputs/f.
func measuring(measure, content string) map[string]string {
	return taskOf(fmt.Sprintf(someClaim, strings.ReplaceAll(measure, "F", `"outputs/f"`)), "task/environment/inputs/f", content,
		"work/reproduce.sh", "mkdir outputs; cp /home/inputs/f outputs")
}

func array(shape string, n int) string {
	header := "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + ")}"
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + strings.Repeat("\x01", n)
}

func archive(headers ...*tar.Header) map[string]string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		_ = w.WriteHeader(h) // a test fails on what comes out
	}
	_ = w.Close()
	return taskOf(plainTask, "work", b.String())
}

func reclaimRows(n int) string {
	rows := fmt.Appendf(nil, reclaimRow, 2400, 0, "dev")
	for i := 1; i < n; i++ {
		rows = fmt.Appendf(rows, reclaimRow, 2500+i/10_000, i%10_000, "eval")
	}
	return string(rows)
}

func paperbenchPaper(rubric string) map[string]string {
	return map[string]string{
		"task/config.yaml":   "title: t",
		"task/paper.md":      "p",
		"task/addendum.md":   "a",
		"task/blacklist.txt": "none",
		"task/rubric.json":   rubric,
	}
}

const paperbenchLeaf = `{"id": "a", "requirements": "r", "weight": 1, "task_category": "Code Development"}`

var limitCases = []limitCase{
	{name: "settings' bytes", limit: 32 << 20, args: listTask, at: noProblems, beyond: "limit of 32 MiB",
		files: func(n int) map[string]string { return taskOf(padded(plainTask, n)) }},
	{name: "settings' parts, as a list", limit: 1_000_000, args: listTask, at: noProblems, beyond: "more than 1000000 lines",
		files: func(n int) map[string]string {
			return taskOf(plainTask + "[metadata]\nx = [" + strings.Repeat("1,", n-12) + "]")
		}},
	{name: "a table's keys", limit: 20_000, args: listTask, at: noProblems, beyond: "more than 20000 tables, or keys",
		files: func(n int) map[string]string { return taskOf(plainTask + "[metadata]\n" + numbered(n, "k%d = 1\n")) }},
	{name: "a table's keys, as one long key", limit: 20_000, args: listTask, at: noProblems, beyond: "more than 20000 tables, or keys",
		files: func(n int) map[string]string {
			return taskOf(plainTask + "[metadata]\n" + strings.Repeat("k.", n-1) + "k = 1")
		}},
	{name: "a table's keys, inline", limit: 20_000, args: listTask, at: noProblems, beyond: "more than 20000 tables, or keys",
		files: func(n int) map[string]string {
			return taskOf(plainTask + "[metadata]\nx = [{" + numbered(n-1, "k%d = 1,") + "k = 1}]")
		}},
	{name: "tables", limit: 20_000, args: listTask, at: noProblems, beyond: "more than 20000 tables, or keys",
		files: func(n int) map[string]string { return taskOf(plainTask + numbered(n-1, "[metadata.k%d]\n")) }},
	{name: "settings' parts, in YAML", limit: 1_000_000, args: listTask, at: "" +
		"it must be one object", beyond: "more than 1000000 lines", slow: true,
		files: func(n int) map[string]string {
			return taskOf(plainTask, "task/tests/rubric.yaml", "["+strings.Repeat("a: 1,", n-2)+"]")
		}},
	{name: "claims", limit: 10_000, args: listTask, at: noProblems, beyond: "more than 10000 claims",
		files: func(n int) map[string]string {
			return taskOf(numbered(n, strings.Replace(plainTask, "'c'", "'c%d'", 1)))
		}},
	{name: "rubric nodes", limit: 100_000, args: listTask, at: `"leaves": 99999`, beyond: "more than 100000 nodes",
		files: func(n int) map[string]string {
			return taskOf(plainTask, "task/tests/rubric.yaml", "id: r\nsub_tasks:\n"+numbered(n-1, "- id: n%d\n  claim: c\n"))
		}},
	{name: "rubric levels", limit: 64, args: listTask, at: noProblems, beyond: "64 levels",
		files: func(n int) map[string]string {
			return taskOf(plainTask, "task/tests/rubric.json",
				numbered(n, `{"id": "n%d", "sub_tasks": [`)+`{"id": "leaf", "claim": "c"}`+strings.Repeat("]}", n))
		}},
	{name: "a rubric node's keys", limit: 100, args: listTask, at: `"leaves": 1\b`, beyond: "more than 100 keys",
		files: func(n int) map[string]string {
			return taskOf(plainTask, "task/tests/rubric.yaml", "id: r\nclaim: c\n"+numbered(n-2, "k%d: 1\n"))
		}},
	{name: "a recipe's bytes", limit: 32 << 20, args: listTask, at: noProblems, beyond: "Dockerfile is larger than the limit of 32 MiB",
		files: func(n int) map[string]string {
			return taskOf(plainTask, "task/environment/Dockerfile", padded("FROM a", n))
		}},
	{name: "an expression's length", limit: 100_000, args: listTask, at: noProblems, beyond: "limit 100000",
		files: func(n int) map[string]string {
			return taskOf(fmt.Sprintf(someClaim, "size(["+strings.Repeat("1,", 40_000)+padded("1", n-80_008)+"])"))
		}},
	{name: "an expression's levels", limit: 250, args: listTask, at: noProblems, beyond: "recursion.*250",
		files: func(n int) map[string]string {
			return taskOf(fmt.Sprintf(someClaim, strings.Repeat("(", n-1)+"1"+strings.Repeat(")", n-1)))
		}},
	{name: "repeats", limit: 1000, args: listTask, at: noProblems, beyond: "at most 1000",
		files: func(n int) map[string]string { return taskOf(plainTask + fmt.Sprint("[replay]\nrepeats = ", n)) }},
	{name: "requirements", limit: 100, args: listTask, at: noProblems, beyond: "more than 100 programs",
		files: func(n int) map[string]string {
			return taskOf(plainTask + "[replay]\nrequire_programs = [" + numbered(n, "'p%d',") + "]")
		}},
	{name: "trials", limit: 100_000, args: "" +
		"run task -a nop --dry-run --json", at: `"trials": 100000`, beyond: "at most 100000 trials", slow: true,
		files: func(n int) map[string]string { return taskOf(plainTask, "reprise.toml", fmt.Sprint("attempts = ", n)) }},

	{name: "RECLAIM's rows", limit: 100_000, args: "" +
		"task list rows.jsonl --split dev --json", at: noProblems, beyond: "more than 100000 rows",
		files: func(n int) map[string]string { return map[string]string{"rows.jsonl": reclaimRows(n)} }},
	{name: "RECLAIM's bytes", limit: 256 << 20, args: "task list rows.jsonl --json", at: noProblems, beyond: "limit of 256 MiB", slow: true,
		files: func(n int) map[string]string { return map[string]string{"rows.jsonl": padded(reclaimRows(1), n)} }},
	{name: "PaperBench's bytes", limit: 256 << 20, args: listTask, at: noProblems, beyond: "limit of 256 MiB", slow: true,
		files: func(n int) map[string]string { return paperbenchPaper(padded(paperbenchLeaf, n)) }},
	{name: "PaperBench's config.yaml", args: listTask, beyond: "config.yaml: it has more than 1000000 lines",
		files: func(int) map[string]string {
			files := paperbenchPaper(paperbenchLeaf)
			files["task/config.yaml"] = "[" + strings.Repeat("a: 1,", 5_000_000) + "]"
			return files
		}},
	{name: "PaperBench's values", limit: 5_000_000, args: listTask, at: "has no id", beyond: "more than 5000000 values", slow: true,
		files: func(n int) map[string]string {
			return paperbenchPaper(`{"sub_tasks": [` + strings.Repeat("{},", n/2-2) + []string{"{}", "{},1"}[n%2] + "]}")
		}},
	{name: "an imported trajectory's bytes", limit: 256 << 20, args: "" +
		"import run.json -o job --json", at: `"trials"`, beyond: "limit of 256 MiB", slow: true,
		files: func(n int) map[string]string {
			step := `{"source": "agent", "message": "` + strings.Repeat("a", 8<<10) + `"}`
			return map[string]string{
				"run.json": padded(`{"schema_version": "ATIF-v1.0", "steps": [`+strings.Repeat(step+",", n/(len(step)+2)-2)+step+"]}", n),
			}
		}},
	{name: "papers to curate", limit: 10_000, args: "" +
		"curate draft list work -m nowhere/m", at: "NOWHERE_BASE_URL", beyond: "from 1 to 10000",
		files: func(n int) map[string]string { return map[string]string{"list": numbered(n, "2505.%05d\n")} }},
	{name: "a paper's text", limit: 8 << 20, args: "task new task --paper p.md", at: "task check", beyond: "8 MiB of text",
		files: func(n int) map[string]string { return map[string]string{"p.md": strings.Repeat("word", n/4+1)[:n]} }},
	{name: "a repository's files", limit: 100_000, args: "" +
		"task new task --from code", at: "task check", beyond: "over 100000 files", slow: true,
		files: func(n int) map[string]string {
			files := map[string]string{}
			for i := range n {
				files[fmt.Sprintf("code/%d/%d.py", i/1000, i)] = ""
			}
			return files
		}},

	{name: "a file that is measured", limit: 64 << 20, args: gradeWork, at: claimMet, beyond: "over the limit of 67108864",
		files: func(n int) map[string]string { return measuring("json(F)", padded("1", n)) }},
	{name: "a text that is not UTF-8", limit: 64 << 20, args: gradeWork, at: claimMet, beyond: "over the limit of 67108864", slow: true,
		files: func(n int) map[string]string { return measuring("size(text(F))", strings.Repeat("\x80", n)) }},
	{name: "JSON's levels", limit: 200, args: gradeWork, at: claimMet, beyond: "more than 200 levels",
		files: func(n int) map[string]string {
			return measuring("size(json(F))", strings.Repeat("[", n)+"1"+strings.Repeat("]", n))
		}},
	{name: "JSON's values", limit: 5_000_000, args: gradeWork, at: claimMet, beyond: "more than 5000000 values", slow: true,
		files: func(n int) map[string]string { return measuring("mean(json(F))", "["+strings.Repeat("1,", n-2)+"1]") }},
	{name: "JSON's values, in small objects", limit: 5_000_000, args: gradeWork, at: claimMet, beyond: "" +
		"more than 5000000 values", slow: true,
		files: func(n int) map[string]string {
			return measuring("size(json(F))", "["+strings.Repeat(`{"a":1},`, n/2-1)+[]string{"1]", "1,1]"}[n%2])
		}},
	{name: "a table's cells, in one column", limit: 5_000_000, args: gradeWork, at: claimMet, beyond: "" +
		"more than 5000000 values", slow: true,
		files: func(n int) map[string]string {
			return measuring(`mean(column(csv(F), "a"))`, "a\n"+strings.Repeat("1\n", n-1))
		}},
	{name: "a table's cells, in one row", limit: 5_000_000, args: gradeWork, beyond: "more than 5000000 values", slow: true,
		files: func(int) map[string]string { return measuring("size(csv(F))", strings.Repeat(",", 60<<20)) }},
	{name: "a table's columns", limit: 100_000, args: gradeWork, at: claimMet, beyond: "more than 100000 columns",
		files: func(n int) map[string]string {
			return measuring("csv(F)[0].c0", numbered(n-1, "c%d,")+"last\n"+strings.Repeat("1,", n-1)+"1\n")
		}},
	{name: "an array's values", limit: 5_000_000, args: gradeWork, at: claimMet, beyond: "more than 5000000 values",
		files: func(n int) map[string]string { return measuring("size(npy(F))", array(fmt.Sprint(n, ", 1"), n)) }},
	{name: "an array's dimensions", limit: 64, args: gradeWork, at: claimMet, beyond: "more than 64 dimensions",
		files: func(n int) map[string]string { return measuring("size(npy(F))", array(strings.Repeat("1,", n), 1)) }},
	{name: "matches", limit: 1_000_000, args: gradeWork, at: claimMet, beyond: "more than 1000000 times",
		files: func(n int) map[string]string { return measuring(`size(findAll(text(F), "a"))`, strings.Repeat("a", n)) }},
	{name: "an expression's cost", args: gradeWork, beyond: "too many steps", slow: true,
		files: func(int) map[string]string {
			return measuring(`size(json(F).filter(x, text(F).contains("0123456789")))`, padded("["+strings.Repeat("1,", 999)+"1]", 4<<20))
		}},
	{name: "a replay's log", limit: 32 << 20, args: gradeWork, at: `"measured": 33554432`, beyond: `"measured": 33554[45]\d\d`,
		files: func(n int) map[string]string {
			n += (n - 32<<20) << 30
			return taskOf(fmt.Sprintf(someClaim, "size(stdout())"), "work/reproduce.sh", fmt.Sprint("yes | head -c ", n))
		}},

	{name: "an archive's paths", limit: 2048, args: gradeWork, at: `"status": "scored"`, beyond: "too long a path",
		files: func(n int) map[string]string {
			return archive(&tar.Header{Name: strings.Repeat(strings.Repeat("d", 199)+"/", 10) + strings.Repeat("f", n-2000)})
		}},
	{name: "an archive's bytes", limit: 256 << 30, args: gradeWork, beyond: "256 GiB",
		files: func(n int) map[string]string { return archive(&tar.Header{Name: "f", Size: int64(n)}) }},
	{name: "an archive's entries", limit: 1_000_000, args: gradeWork, beyond: "more than 1000000 entries", slow: true,
		files: func(n int) map[string]string {
			var headers []*tar.Header
			for i := range n/10 + 2 { // each makes ten entries
				headers = append(headers, &tar.Header{Name: fmt.Sprint(i, "/1/2/3/4/5/6/7/8/9/"), Typeflag: tar.TypeDir})
			}
			return archive(headers...)
		}},
}

func TestIntegrationLimits(t *testing.T) { tryLimits(t, false) }

func TestFullLimits(t *testing.T) { tryLimits(t, true) }

func tryLimits(t *testing.T, slow bool) {
	for _, c := range limitCases {
		if c.slow != slow {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			for over, want := range []string{c.at, c.beyond} {
				if want == "" {
					continue
				}
				out, state := runCapped(t, c.files(c.limit+over), c.args)
				t.Logf("%d: %.1f s of CPU, %d MiB",
					c.limit+over, (state.UserTime() + state.SystemTime()).Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss>>10)
				if !regexp.MustCompile(want).Match(out) || bytes.Contains(out, []byte("goroutine ")) {
					t.Errorf("%d: %v, and want %s in:\n%.1500s", c.limit+over, state, want, out)
				}
			}
		})
	}
}

func runCapped(t *testing.T, files map[string]string, args string) ([]byte, *os.ProcessState) {
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(content), 0o644) != nil {
			t.Fatal("cannot write", name)
		}
	}
	// A child starts with its parent's peak of memory, so that is set back.
	clear(files)
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	cmd := exec.CommandContext(t.Context(), "bash", "-c",
		fmt.Sprintf("ulimit -d %d -t %d && exec reprise %s", memoryCap>>10, cpuSeconds, args))
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "REPRISE_CACHE="+filepath.Join(dir, ".cache"))
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out, cmd.ProcessState
}

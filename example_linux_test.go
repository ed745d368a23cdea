package reprise_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/reprise-eval/reprise"
)

func tempDir() string {
	dir, err := os.MkdirTemp("", "reprise-example-")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

// Run a bundled task's reference solution, and read the results again from the job's folder.
func Example() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	var harness reprise.Harness
	if _, err := harness.Run(context.Background(), "classics/longley-1967", reprise.Options{Agent: "oracle", Out: dir}); err != nil {
		log.Fatal(err)
	}

	job, err := reprise.OpenJob(dir)
	if err != nil {
		log.Fatal(err)
	}
	trial := job.Trials[0]
	fmt.Println(trial.Task, trial.Verdict, *trial.Score)
	fmt.Printf("%s is %.1f\n", trial.Claims[0].ID, *trial.Claims[0].Measured)
	// Output:
	// classics/longley-1967 reproduced 1
	// intercept is -3482258.6
}

func ExampleHarness_Load() {
	var harness reprise.Harness
	tasks, err := harness.Load(context.Background(), "classics", reprise.Options{Include: []string{"lo*"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range tasks {
		fmt.Println(task.Name, task.Protocol)
	}
	// Output:
	// classics/longley-1967 reprise
	// classics/lorenz-1963 reprise
}

func ExampleHarness_Grade() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	var harness reprise.Harness
	const submission = "suites/classics/feigenbaum-1978/solution"
	job, err := harness.Grade(context.Background(), "classics/feigenbaum-1978", submission, reprise.Options{Out: dir})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Trials[0].Verdict)
	// Output: reproduced
}

// Stop once the attempts are made, and grade them later.
func ExampleHarness_Resume() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	var harness reprise.Harness
	ctx := context.Background()
	job, err := harness.Run(ctx, "classics/longley-1967", reprise.Options{Agent: "oracle", Out: dir, Until: "freeze"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Trials[0].Status)

	if job, err = harness.Resume(ctx, dir, reprise.ResumeOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Trials[0].Status)
	// Output:
	// pending
	// scored
}

// adder is an agent that knows one program: it adds up its input.
type adder struct{}

func (adder) Name() string { return "adder" }

func (adder) Attempt(_ context.Context, s *reprise.Session) (string, error) {
	const program = `total=0; for n in $(cat /home/inputs/numbers); do total=$((total + n)); done; echo $total`
	_, err := s.Exec("cat > reproduce.sh", reprise.ExecOptions{Stdin: []byte(program)})
	return "I wrote a loop.", err
}

// sums is a format whose files have a task on each line: its name, its answer, and the numbers that add up to it.
type sums struct{}

func (sums) Detect(path string) bool { return filepath.Ext(path) == ".sums" }

func (sums) Convert(path, dir string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		config := fmt.Sprintf("[[claims]]\nid = 'sum'\nkind = 'point_estimate'\nmeasure = 'stdout()'\nvalue = %s\n", words[1])
		files := fstest.MapFS{
			"task.toml":                  {Data: []byte(config)},
			"instruction.md":             {Data: []byte("Print the sum of /home/inputs/numbers.")},
			"environment/inputs/numbers": {Data: []byte(strings.Join(words[2:], " "))},
		}
		if err := os.CopyFS(filepath.Join(dir, words[0]), files); err != nil {
			return err
		}
	}
	return nil
}

// Run an agent of your own on a benchmark in a format of your own.
func ExampleAgent() {
	dir := tempDir()
	defer os.RemoveAll(dir)
	benchmark := filepath.Join(dir, "arithmetic.sums")
	if err := os.WriteFile(benchmark, []byte("right 60 10 20 30\nwrong 99 1 2\n"), 0o644); err != nil {
		log.Fatal(err)
	}

	harness := reprise.Harness{Agents: []reprise.Agent{adder{}}, Formats: []reprise.Format{sums{}}}
	job, err := harness.Run(context.Background(), benchmark, reprise.Options{Agent: "adder", Out: filepath.Join(dir, "job")})
	if err != nil {
		log.Fatal(err)
	}
	for _, trial := range job.Trials {
		fmt.Println(trial.Suite, trial.Task, trial.Verdict)
	}
	// Output:
	// arithmetic right reproduced
	// arithmetic wrong not_reproduced
}

// oneThread is the native sandbox, with numerical libraries kept to one thread.
type oneThread struct{}

func (oneThread) Name() string { return "one-thread" }

func (oneThread) Start(ctx context.Context, spec reprise.MachineSpec) (reprise.Machine, error) {
	spec.Env = append(spec.Env, "OMP_NUM_THREADS=1")
	return reprise.NativeSandbox().Start(ctx, spec)
}

func ExampleSandbox() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	harness := reprise.Harness{Sandboxes: []reprise.Sandbox{oneThread{}}}
	job, err := harness.Run(context.Background(), "classics/longley-1967",
		reprise.Options{Agent: "oracle", Sandbox: "one-thread", Out: dir})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Trials[0].Verdict)
	// Output: reproduced
}

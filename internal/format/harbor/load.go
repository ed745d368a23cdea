package harbor

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
)

// Format names Harbor's packages, and its job folders.
const Format = "harbor"

// Options are the user's choices about a package.
type Options struct {
	// PassEnv names the host's variables that templates may read.
	PassEnv []string
	Keep    task.Keep
	// OwnGrading leaves the package's verifiers out, for a caller that grades by other means.
	OwnGrading bool
	// OwnCommand is set by a caller that runs the verifiers by a command of its own, so that they need no test.sh.
	OwnCommand bool
}

// Harbor's defaults, in seconds.
const (
	defaultVerifierTimeout = 600
	defaultBuildTimeout    = 600
	defaultHookTimeout     = 60
)

// A loader reads one package.
type loader struct {
	Options
	task   *task.Task
	config *fields.Table
	// tracked are the tables whose unknown keys Harbor would ignore.
	tracked []*fields.Table
}

// Load reads the package in an absolute folder, whose task.toml is config. What is wrong with it goes into its Problems.
func Load(dir string, config *fields.Table, o Options) *task.Task {
	t := &task.Task{Name: filepath.Base(dir), Path: dir, Format: Format, Protocol: task.Harbor}
	l := &loader{Options: o, task: t, config: config, tracked: []*fields.Table{config}}
	var err error
	if t.Digest, err = task.Digest(dir, []string{ConfigFile, "instruction.md", "environment", "solution", "tests", "steps"}); err != nil {
		t.Problemf("%v", err)
	}
	for _, name := range []string{"tests", "solution", "steps", ConfigFile} {
		if real := Existing(dir, name); real != "" {
			t.Private = append(t.Private, real)
		}
	}
	l.readAbout()
	l.readSteps()
	l.warnOfIgnoreFiles()
	for _, table := range l.tracked {
		for _, unknown := range table.Unknown() {
			t.Warnf("%s (Harbor ignores it too)", unknown)
		}
	}
	t.Problems = distinct(slices.Concat(config.Mistakes(), t.Problems))
	t.Warnings = distinct(t.Warnings)
	return t
}

// warnOfIgnoreFiles names the files by which Harbor keeps some of the tests or the solution out of a sandbox.
func (l *loader) warnOfIgnoreFiles() {
	for _, folder := range []string{"tests", "solution", "steps"} {
		_ = fs.WalkDir(os.DirFS(l.task.Path), folder, func(name string, _ fs.DirEntry, _ error) error {
			if path.Base(name) == ".harborignore" {
				l.task.Warnf("%s is not applied, so the files that it names are copied into the sandbox too", name)
			}
			return nil
		})
	}
}

// distinct drops repeated messages, which arise when steps share a table.
func distinct(messages []string) (out []string) {
	for _, m := range messages {
		if !slices.Contains(out, m) {
			out = append(out, m)
		}
	}
	return out
}

// track returns tables, having noted them so that their unknown keys are reported.
func (l *loader) track(tables ...*fields.Table) []*fields.Table {
	l.tracked = append(l.tracked, tables...)
	return tables
}

// table returns a tracked table within parent.
func (l *loader) table(parent *fields.Table, key string) *fields.Table {
	return l.track(parent.Table(key))[0]
}

var packageName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*$`)

func (l *loader) readAbout() {
	t, about := l.task, l.table(l.config, "task")
	for _, key := range []string{"schema_version", "version", "source"} {
		l.config.Value(key)
	}
	for _, key := range []string{"version", "authors", "keywords"} {
		about.Value(key)
	}
	name := about.String("name")
	if l.config.Has("task") && (!packageName.MatchString(name) || strings.Contains(name, "..")) {
		t.Warnf("%s: Harbor would refuse the name %q; write it as org/name", about.Place, name)
	}
	t.Name = cmp.Or(name, t.Name)
	t.Description = about.String("description")
	metadata := l.config.Table("metadata")
	t.Area, _ = metadata.Value("category").(string)
	if tier, _ := metadata.Value("tier").(string); slices.Contains(task.Tiers, tier) {
		t.Tier = tier
	}
}

// readSteps reads the environment and the steps. A task without [[steps]] has one.
func (l *loader) readSteps() {
	t, config := l.task, l.config
	environment, agent := l.table(config, "environment"), l.table(config, "agent")
	inPlace := &task.InPlace{Keep: l.Keep}
	t.Environment, inPlace.Startup = l.readEnvironment(environment, environment.String("docker_image"), "environment")
	t.InPlace = inPlace
	t.Network = readNetwork(agent, inPlace.Network)
	t.Budget.Seconds = agent.Positive("timeout_sec")
	strategies := []string{"mean", "final"}
	strategy := cmp.Or(config.Word("multi_step_reward_strategy"), strategies[0])
	t.FinalOnly = strategy == "final"
	if !slices.Contains(strategies, strategy) {
		config.Mistakef("multi_step_reward_strategy %q is unknown; %s", strategy, plaintext.Suggest(strategy, strategies))
	}

	verifier := l.table(config, "verifier")
	whole := task.Step{
		Startup: task.Startup{Network: inPlace.Network}, User: readUser(agent), TimeoutSeconds: t.Budget.Seconds, Network: t.Network,
		Solution: Existing(t.Path, "solution"), SolutionEnv: l.readEnv(l.table(config, "solution").Table("env"), nil),
		Hooks: l.readHooks(verifier), Artifacts: l.readArtifacts(config),
	}
	if !slices.ContainsFunc(whole.Artifacts, func(a task.Artifact) bool { return a.Source == task.ArtifactsDir && a.Service == "" }) {
		whole.Artifacts = slices.Insert(whole.Artifacts, 0, task.Artifact{Source: task.ArtifactsDir, Destination: task.ArtifactsDir[1:]})
	}
	for _, table := range l.track(config.Tables("steps")...) {
		t.Steps = append(t.Steps, l.readStep(table, whole, t.Steps))
	}
	if len(t.Steps) == 0 {
		whole.Brief = l.readInstruction(".")
		whole.Verifier = l.readVerifier(nil, "")
		t.Steps = []task.Step{whole}
	}
	offers := l.describeServices(environment)
	for i := range t.Steps {
		step := &t.Steps[i]
		if step.Brief != "" {
			step.Brief += offers
		}
		l.checkServices(step)
	}
	for _, env := range t.Environments() {
		env.Container = env.Container || t.NeedsUsers(env)
	}
	t.Brief = t.Steps[0].Brief
	t.Solution = t.Steps[0].Solution
}

func (l *loader) readInstruction(dir string) string {
	name := path.Join(dir, "instruction.md")
	text, err := fields.ReadStrict(filepath.Join(l.task.Path, name))
	if os.IsNotExist(err) {
		l.task.Problemf("%s is missing; add the file", name)
	} else if err != nil {
		l.task.Problemf("%v", err)
	}
	return withoutCanary(text)
}

// readStep reads one of [[steps]]. step holds the task-wide defaults.
func (l *loader) readStep(table *fields.Table, step task.Step, earlier []task.Step) task.Step {
	step.Name = table.String("name")
	if !filepath.IsLocal(step.Name) || slices.ContainsFunc(earlier, func(s task.Step) bool { return s.Name == step.Name }) {
		table.Mistakef("each step needs a name of its own, that of its folder in steps/")
		step.Name = fmt.Sprint(len(earlier) + 1)
	}
	dir := path.Join("steps", step.Name)
	agent := l.table(table, "agent")
	verifier := l.table(table, "verifier")
	step.Brief = l.readInstruction(dir)
	step.Solution = cmp.Or(Existing(l.task.Path, dir+"/solution"), step.Solution)
	step.User = cmp.Or(readUser(agent), step.User)
	step.TimeoutSeconds = cmp.Or(agent.Positive("timeout_sec"), step.TimeoutSeconds)
	step.Network = readNetwork(agent, step.Network)
	step.Startup.Files = Existing(l.task.Path, dir+"/workdir")
	step.Startup.Health = l.readHealth(table)
	if Existing(l.task.Path, dir+"/workdir/setup.sh") != "" {
		step.Startup.Setup = "setup.sh"
	}
	step.Hooks = slices.Concat(step.Hooks, l.readHooks(verifier))
	step.Artifacts = slices.Concat(step.Artifacts, l.readArtifacts(table))
	step.Verifier = l.readVerifier(verifier, dir)
	if _, several := table.Value("min_reward").(map[string]any); several {
		step.MinRewards = map[string]float64{}
		for _, key := range table.Table("min_reward").Keys() {
			if least := table.Table("min_reward").Number(key); least != nil {
				step.MinRewards[key] = *least
			}
		}
	} else if least := table.Number("min_reward"); least != nil {
		step.MinRewards = map[string]float64{result.MainReward: *least}
	}
	return step
}

// checkServices reports a step that names a service when there is no Compose file.
func (l *loader) checkServices(step *task.Step) {
	var services []string
	for _, hook := range step.Hooks {
		services = append(services, hook.Service)
	}
	for _, a := range step.Artifacts {
		services = append(services, a.Service)
	}
	if service := slices.Max(services); service != "" && l.task.Environment.Compose == "" {
		l.task.Problemf("the service %q needs environment/%s", service, composeFile)
	}
}

func readUser(table *fields.Table) string {
	if id, ok := table.Value("user").(int64); ok && id >= 0 {
		return fmt.Sprint(id)
	}
	return table.String("user")
}

// readVerifier reads the task's verifier, or that of a step, whose table and folder are then given.
func (l *loader) readVerifier(own *fields.Table, stepDir string) *task.Verifier {
	layers, dirs := []*fields.Table{l.config.Table("verifier")}, []string{"tests"}
	if own != nil {
		layers = append(layers, own)
		dirs = append(dirs, stepDir+"/tests")
	}
	v := &task.Verifier{ModelEnv: map[string]string{}}
	environment, separate := l.config.Table("environment"), false
	// image and context say where a separate verifier's software comes from. The last layer that says so wins.
	image, context := "", ""
	for i, layer := range layers {
		// As in Harbor, a step does not inherit the time limit.
		v.User = cmp.Or(readUser(layer), v.User)
		v.TimeoutSeconds = cmp.Or(layer.Positive("timeout_sec"), defaultVerifierTimeout)
		v.Env = append(v.Env, l.readEnv(layer.Table("env"), v)...)
		mode, described := layer.Word("environment_mode"), layer.Has("environment")
		if described {
			environment = l.table(layer, "environment")
		}
		named := layer.Table("environment").String("docker_image")
		if named != "" || Existing(l.task.Path, dirs[i]+"/Dockerfile") != "" || Existing(l.task.Path, dirs[i]+"/"+composeFile) != "" {
			image = named
			context = dirs[i]
		}
		switch {
		case mode == "shared" && described:
			layer.Mistakef("environment_mode = \"shared\" contradicts its environment table; remove one")
		case mode == "shared" || mode == "separate" || described && mode == "":
			separate = mode != "shared"
		case mode != "":
			layer.Mistakef("environment_mode %q is unknown; %s", mode, plaintext.Suggest(mode, []string{"shared", "separate"}))
		}
	}
	scripted := false
	for _, dir := range dirs {
		if real := Existing(l.task.Path, dir); real != "" {
			v.Tests = append(v.Tests, real)
			scripted = scripted || Existing(real, "test.sh") != ""
		}
	}
	v.Network = l.task.InPlace.Network
	if separate {
		if context == "" { // With no software of its own, it gets a new copy of the agent's.
			image = l.task.Environment.Image
		}
		env, startup := l.readEnvironment(environment, image, cmp.Or(context, "environment"))
		v.BundledTests = context != ""
		if v.BundledTests {
			startup.Files = ""
		}
		v.Separate = &env
		v.Startup = startup
		v.Network = startup.Network
	}
	for _, layer := range layers {
		v.Network = readNetwork(layer, v.Network)
	}
	if l.OwnGrading {
		return nil
	}
	if !scripted && !l.OwnCommand && !v.BundledTests {
		l.task.Problemf("%s/test.sh is missing; add it, or for a task of reprise's own add [[claims]] to %s", dirs[len(dirs)-1], ConfigFile)
	}
	return v
}

func (l *loader) readHooks(verifier *fields.Table) (hooks []task.Hook) {
	for _, table := range l.track(verifier.Tables("collect")...) {
		hook := task.Hook{
			Command: table.String("command"), Service: readService(table), User: readUser(table),
			TimeoutSeconds: cmp.Or(table.Positive("timeout_sec"), defaultHookTimeout),
		}
		hooks = append(hooks, hook)
		if hook.Command == "" {
			table.Mistakef("command is missing")
		}
	}
	return hooks
}

func readService(table *fields.Table) string {
	if service := strings.TrimSpace(table.String("service")); service != "main" {
		return service
	}
	return ""
}

func (l *loader) readArtifacts(parent *fields.Table) (artifacts []task.Artifact) {
	items, isList := parent.Value("artifacts").([]any)
	if !isList && parent.Has("artifacts") {
		parent.Mistakef("artifacts must be a list of paths or tables")
	}
	for i, item := range items {
		values, _ := item.(map[string]any)
		if values == nil {
			values = map[string]any{"source": item}
		}
		table := l.track(fields.New(fmt.Sprintf("%s: item %d of artifacts", parent.Place, i+1), values))[0]
		a := task.Artifact{
			Source:      table.String("source"),
			Destination: table.String("destination"),
			Service:     readService(table),
			Exclude:     table.Strings("exclude"),
		}
		switch {
		case path.Clean("/"+a.Source) == "/" || slices.Contains(strings.Split(a.Source+"/"+a.Destination, "/"), ".."):
			table.Mistakef("it needs a source below /, and no .. in its paths")
		case a.Destination != "" && (path.IsAbs(a.Destination) || strings.Contains(a.Destination, `\`) ||
			slices.Contains([]string{".", manifestFile}, path.Clean(a.Destination))):
			table.Mistakef("destination must be a relative path other than %s", manifestFile)
		case a.Service != "" && !path.IsAbs(a.Source):
			table.Mistakef("the source in a sidecar must be an absolute path")
		}
		a.Destination = path.Clean("/" + cmp.Or(a.Destination, a.Source))[1:]
		a.Source = path.Clean(a.Source)
		artifacts = append(artifacts, a)
		l.task.Problems = append(l.task.Problems, table.Mistakes()...)
	}
	return artifacts
}

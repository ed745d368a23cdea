package environment

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/conda"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/software"
)

// Where a sandbox that builds a software.toml has its lists for each installer, and the conda environment that holds uv.
const (
	listsDir = "/opt/reprise/lists"
	uvDir    = "/opt/reprise/uv"
)

// fromSourceScript installs the packages whose own code must run.
//
//go:embed dated.sh
var fromSourceScript string

// datedList builds a software.toml in two sandboxes. The first links built packages from a store that builds share, and runs
// none of their code. The second runs fromSourceScript, and cannot write to that store.
var datedList = &recipe{
	usesMicromamba: true,
	prepare:        prepareDated,
	install:        fromSourceScript,
	list: `basename -a -s .json "$PREFIX"/conda-meta/*.json
		grep -lsx -e uv -e pip "$PREFIX"/lib/python*/site-packages/*.dist-info/INSTALLER | sed 's|.*/\(.*\)\.dist-info/.*|\1|' | sort -u
		cat "$PREFIX/compiled.txt" 2>/dev/null || true`,
	activate: condaFile.activate + `
		export PYTHONNOUSERSITE=1 RENV_CONFIG_AUTOLOADER_ENABLED=FALSE RENV_ACTIVATE_PROJECT=FALSE
		if [ -s ` + listsDir + `/pip.txt ]; then export PYTHONPYCACHEPREFIX=/tmp/pycache; fi
		if [ -d "$PREFIX/julia" ]; then
			export JULIA_DEPOT_PATH="/tmp/julia:$PREFIX/julia/depot:" JULIA_LOAD_PATH="@:$PREFIX/julia/project:@stdlib"
			export JULIA_PROJECT="$PREFIX/julia/project" JULIA_PKG_OFFLINE=true
		fi`,
}

// The exit codes by which fromSourceScript says which installer failed.
var installersByExitCode = map[int]software.Installer{11: software.Pip, 12: software.CRAN, 13: software.Julia}

// prepareDated chooses a list's packages, and links the built ones into the prefix.
func prepareDated(ctx context.Context, b *building) error {
	data, err := os.ReadFile(b.file)
	if err != nil {
		return err
	}
	list, err := software.Parse(data)
	if err != nil {
		return err
	}
	channels := &conda.Channels{Names: list.Channels}
	channels.R, _ = list.CondaVersion("r-base")
	if !slices.Contains(channels.Names, software.CondaForge) {
		channels.Names = append(slices.Clone(channels.Names), software.CondaForge)
	}
	specs, compiled, err := condaSpecs(ctx, channels, list)
	if err != nil {
		return err
	}
	if err := b.useRegistries(ctx, list, compiled); err != nil {
		return err
	}
	asOf := list.AsOf
	if !list.CondaAsOf.IsZero() {
		asOf = list.CondaAsOf
	}
	addresses, err := b.solve(ctx, channels, specs, list.CondaLocked, asOf)
	if err != nil {
		return err
	}

	pipRunsCode := len(list.Pip) > 0 && (list.PipFromSource || list.HasOldPython() || slices.ContainsFunc(list.Pip, leavesPyPI))
	b.shared = !pipRunsCode && len(compiled)+len(list.Julia)+len(list.JuliaProject) == 0
	b.blame = func(done trace.Command) error {
		e := &software.BuildError{Installer: installersByExitCode[done.ExitCode], Output: done.Output}
		switch e.Installer {
		case "":
			e.Installer = software.Conda
		case software.CRAN:
			e.Missing = namedIn(done.Output, compiled)
		}
		return e
	}
	if err := b.writeLists(list, compiled, pipRunsCode); err != nil {
		return err
	}
	wheels := len(list.Pip) > 0 && !pipRunsCode
	if len(list.Pip) > 0 && !list.HasOldPython() {
		if err := b.addUV(ctx); err != nil {
			return err
		}
	}
	return b.link(ctx, linking{addresses: addresses, wheels: wheels, copies: !b.shared, to: filepath.Join(b.dir, "software", "env")})
}

// leavesPyPI reports whether a line of requirements names an index, an address or a file.
func leavesPyPI(line string) bool {
	return software.Name(line) == "" || strings.ContainsAny(line, "/@")
}

// namedIn returns those of some R packages that a failed installation names in its last line.
func namedIn(output string, entries []string) []string {
	_, names, _ := strings.Cut(output, "not installed:")
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		return names != "" && !slices.Contains(strings.Fields(names), entry)
	})
}

// condaSpecs returns what to ask of conda's solver, and the R packages that must be compiled.
func condaSpecs(ctx context.Context, channels *conda.Channels, list software.List) (specs, compiled []string, err error) {
	list = list.Clone()
	for _, entry := range list.R {
		name, version, pinned := strings.Cut(entry, "@")
		spec := "r-" + strings.ToLower(name)
		if pinned {
			spec += "==" + strings.ReplaceAll(version, "-", "_")
		}
		built := false
		if !strings.ContainsAny(name, "/:") && (!pinned || !list.RFromSource) {
			if built, err = channels.Has(ctx, spec); err != nil {
				return nil, nil, err
			}
		}
		switch {
		case built:
			list.AddConda(spec)
		case pinned:
			list.AddConda("r-renv")
			fallthrough
		default:
			compiled = append(compiled, entry)
		}
	}
	for language, wanted := range map[string]bool{
		"python": len(list.Pip) > 0,
		"pip":    len(list.Pip) > 0 && list.HasOldPython(),
		"r-base": len(list.R) > 0,
		"julia":  len(list.Julia)+len(list.JuliaProject) > 0,
	} {
		if wanted {
			list.AddConda(language)
		}
	}
	slices.Sort(list.Conda)
	return list.Conda, compiled, nil
}

// buildToolsDate is the earliest date as of which setuptools and wheel are chosen. uv cannot build a package with much older ones.
const buildToolsDate = "2020-06-01"

// writeLists writes what each installer reads, and shows it to the build's sandboxes.
func (b *building) writeLists(list software.List, compiled []string, pipRunsCode bool) (err error) {
	dir := filepath.Join(b.dir, "lists")
	for name, lines := range map[string][]string{
		"pip.txt": list.Pip, "constraints.txt": list.PipConstraints, "r.txt": compiled, "julia.txt": list.Julia,
	} {
		var text strings.Builder
		for _, line := range lines {
			fmt.Fprintln(&text, line)
		}
		err = errors.Join(err, record.WriteFile(filepath.Join(dir, name), []byte(text.String())))
	}
	b.mounts = append(b.mounts, sandbox.Mount{Source: dir, Target: listsDir, ReadOnly: true})
	b.env = append(b.env, "LISTS="+listsDir, "UV="+uvDir+"/bin/uv", "MICROMAMBA="+micromamba, "UV_NO_CONFIG=1", "UV_NO_PROGRESS=1",
		"UV_PYTHON_DOWNLOADS=never", fmt.Sprint("PIP_RUNS_CODE=", pipRunsCode))
	if !list.AsOf.IsZero() {
		b.env = append(b.env, "UV_EXCLUDE_NEWER="+list.AsOf.UTC().Format(time.RFC3339))
		if list.AsOf.Format(time.DateOnly) < buildToolsDate {
			const format = "UV_OPTIONS=--exclude-newer-package setuptools=%s --exclude-newer-package wheel=%[1]s"
			b.env = append(b.env, fmt.Sprintf(format, buildToolsDate))
		}
	}
	return err
}

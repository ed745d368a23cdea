package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/apptainer"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
)

// A finding is one thing that doctor tried.
type finding struct {
	Name string `json:"name"`
	// Status is ok; note, for what only some tasks need; or fail.
	Status string `json:"status"`
	Detail string `json:"detail"`
}

func newDoctor() *cobra.Command {
	o := newOptions()
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine can do, and how to mend what it cannot",
		Long: "Say what this machine can do, by trying it. Exits 1 if no trial could run, " +
			"or a model or a backend that you name cannot be used.",
		Example: "  reprise doctor\n  reprise doctor --model vllm/NAME --judge anthropic/NAME\n" +
			"  reprise doctor --sandbox kube --kube-namespace reprise",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.configure(cmd); err != nil {
				return err
			}
			findings, failed := o.examine(cmd), error(nil)
			for _, f := range findings {
				if f.Status == "fail" {
					failed = exitCheckFailed
				}
				if !o.json {
					detail := strings.ReplaceAll(plaintext.Printable(f.Detail), "\n", "\n"+strings.Repeat(" ", 18))
					fmt.Fprintf(cmd.OutOrStdout(), "%-5s %-11s %s\n", f.Status, f.Name, detail)
				}
			}
			if o.json {
				return cmp.Or(writeJSON(cmd.OutOrStdout(), map[string]any{"version": version(), "checks": findings}), failed)
			}
			return failed
		},
	}
	cmd.Flags().StringVarP(&o.Model, "model", "m", "", "also check that `MODEL` can be used")
	cmd.Flags().StringSliceVar(&o.Judges, "judge", nil, "also check that `MODEL` can be used")
	o.backendFlags(cmd.Flags())
	cmd.Flags().StringVar(&o.Image, "image", "", "kube: the `IMAGE` of the pod that is tried")
	o.commonFlags(cmd.Flags())
	return cmd
}

// examineCluster goes as far as a pod that is shown to be offline.
func (o *options) examineCluster(cmd *cobra.Command) (string, error) {
	cluster := o.Kube.cluster(cmd.ErrOrStderr())
	image := cmp.Or(o.Image, environment.DefaultImage)
	about, err := cluster.Ping(cmd.Context())
	if err == nil {
		_, err = cluster.Inspect(cmd.Context(), image)
	}
	return about + ": a pod of " + image + " ran, with only loopback", err
}

func (o *options) examine(cmd *cobra.Command) (findings []finding) {
	ctx := cmd.Context()
	add := func(name, detail string, err error) {
		if err != nil {
			findings = append(findings, finding{name, "fail", err.Error()})
		} else {
			findings = append(findings, finding{name, "ok", detail})
		}
	}
	note := func(name, detail string) { findings = append(findings, finding{name, "note", detail}) }

	var others []finding
	works := func(name, about string, err error) bool {
		f := finding{name, "ok", about}
		if err != nil && name == o.Sandbox {
			f.Status, f.Detail = "fail", err.Error()
		} else if err != nil {
			f.Status, f.Detail = "note", err.Error()
		}
		others = append(others, f)
		return err == nil
	}
	engineWorks := false
	for _, name := range engineNames {
		about, err := docker.New(name, "", io.Discard).Ping(ctx)
		engineWorks = works(name, about, err) || engineWorks
	}
	about, err := apptainer.New(o.Apptainer).Ping(ctx)
	containersWork := works(apptainer.Name, about, err) || engineWorks
	// A kubeconfig may be for a cluster that has nothing to do with reprise, and its login may run a program.
	if o.Sandbox == kube.Name {
		about, err := o.examineCluster(cmd)
		containersWork = works(kube.Name, about, err) || containersWork
	} else {
		works(kube.Name, "", errors.New("not tried; `reprise doctor --sandbox kube` starts a pod in your kubeconfig's cluster"))
	}
	backend := native.New()
	python, downgrades, err := trySandbox(ctx, backend,
		sandbox.Spec{Limits: sandbox.Limits{CPUs: 1, MemoryMB: 1024}}, "python3 --version 2>/dev/null; true")
	if err != nil && containersWork && o.Sandbox != native.Name {
		note("sandbox", err.Error()+"\nTasks run in containers instead.")
	} else {
		add("sandbox", backend.Name()+": isolated, with no daemon and only loopback", err)
	}
	if err == nil {
		if len(downgrades) == 0 {
			add("limits", "memory, CPU and processes are enforced by cgroups", nil)
		} else {
			note("limits", strings.Join(downgrades, "\n"))
		}
		python = strings.TrimSpace(python)
		if python != "" {
			add("python3", python+" in the sandbox", nil)
		} else {
			note("python3", "not in the sandbox, and the classics need it; install it under /usr with the system's package manager")
		}
	}
	findings = append(findings, others...)
	if !engineWorks {
		note("containers", "with neither engine, tasks that need a Dockerfile, Compose or several users are refused")
	} else if compose, err := docker.FindCompose(); err != nil {
		note("compose", err.Error())
	} else {
		add("compose", strings.Join(compose, " "), nil)
	}
	if program, err := environment.FindMicromamba(); err != nil {
		note("micromamba", err.Error())
	} else {
		add("micromamba", program, nil)
	}
	gpus, err := gpu.Discover(ctx, o.GPUMultipliers)
	if err != nil {
		note("gpus", err.Error())
	} else if o.Sandbox == kube.Name {
		gpus = nil
		note("gpus", "pods ask the cluster for them; say what kind they are with --kube-gpu")
	} else if len(gpus) == 0 {
		note("gpus", "none found; tasks that need one are refused")
	}
	for _, gpu := range gpus {
		add("gpu", fmt.Sprintf("%d: %s, charged at %g H100-hours an hour", gpu.Index, gpu.Name, gpu.Multiplier), nil)
	}
	dir, err := cache.Dir()
	add("cache", dir, err)
	for _, id := range o.modelIDs() {
		endpoint, warnings, err := model.Resolve(id, o.Models[id], os.Getenv)
		if err == nil {
			err = provider.Check(ctx, endpoint)
		}
		add("model", id+" answers", err)
		for _, w := range warnings {
			note("model", w)
		}
	}
	return findings
}

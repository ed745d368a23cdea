//go:build integration && full

package environment

import (
	"io"
	"os"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/apptainer"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

func TestFullPresetOnApptainer(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")+":"+os.Getenv("REPRISE_TEST_APPTAINER")+"/bin")
	testPreset(t, mirrorWithBase(t), func() *Local {
		return &Local{Choice: apptainer.Name, backends: []backend{apptainerBackend{apptainer.New("")}}}
	})
}

func TestFullBuildsInAnEngine(t *testing.T) {
	mirror := mirrorWithBase(t)
	for _, name := range EngineNames {
		host := dockertest.Start(t, name).Host
		local := func() *Local { return localWith(name, docker.New(name, host, io.Discard)) }
		t.Run("Preset/"+name, func(t *testing.T) {
			t.Setenv("REPRISE_CACHE", t.TempDir())
			testPreset(t, mirror, local)
		})
		t.Run("Carried/"+name, func(t *testing.T) {
			env := packageWithArguments(t)
			attempt := output(t, local(), env, describeService)
			wantPrefix(t, attempt, "image service none given ")
			replay := output(t, local(), env.WithoutServices(), `[ ! -e /began ] && echo $A service none $(</word)`)
			images := t.TempDir()
			_, err := local().Export(t.Context(), env, images)
			must(t, err)

			wantError(t, localWith(Auto).Check(t.Context(), env), "reprise image build")
			t.Setenv(ImagesVariable, images)
			elsewhere := output(t, localWith(Auto), packageWithArguments(t), describeService)
			if replay != attempt || elsewhere != attempt {
				t.Errorf("the attempt had %s, the replay %s, and another machine %s", attempt, replay, elsewhere)
			}
			env.ComposeEnv = []string{"WORD=other"}
			wantError(t, localWith(Auto).Check(t.Context(), env), "reprise image build")
		})
	}
}

package environment

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task"
)

func TestBuildSeesOnlyWhatTheRecipeNames(t *testing.T) {
	dir := sandboxtest.Folder(t, map[string]string{
		"environment/requirements.txt": "-r lists/more.txt\n./package\nlink\n../tests # inputs\n",
		"environment/lists/more.txt":   "-c pins.txt",
		"environment/lists/pins.txt":   "",
		"environment/package/setup.py": "",
		"environment/inputs/data":      "",
		"tests/answers":                "",
	})
	must(t, os.Symlink("../tests", dir+"/environment/link"))
	got, err := recipeFiles(dir + "/environment/requirements.txt")
	if want := []string{"requirements.txt", "lists/more.txt", "package", "lists/pins.txt"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARecipeFromPowerShellNamesItsFiles(t *testing.T) {
	dir := sandboxtest.Folder(t, map[string]string{
		"requirements.txt": "\xff\xfe-\x00r\x00 \x00\xe9\x00.\x00i\x00n\x00\r\x00\n\x00",
		"é.in":             "",
	})
	if got, err := recipeFiles(dir + "/requirements.txt"); err != nil || !slices.Contains(got, "é.in") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestActivationKeepsOnlyWhatItSet(t *testing.T) {
	for script, want := range map[string]string{
		`echo TALK=1; false; cd /; export DATA=$'a=b\nc' KEPT=new`: "DATA=a=b\nc KEPT=new",
		`exit 0`: "ended the shell",
	} {
		printed := new(printedVariables)
		args := (&recipe{activate: script}).activation(nil, nil).Args
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout = printed
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "KEPT=old", "HTTP_PROXY=of-the-build"}
		must(t, cmd.Run())
		got, err := printed.changed()
		slices.Sort(got)
		if err != nil {
			wantError(t, err, want)
		} else if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestTheMainServiceDecidesTheImage(t *testing.T) {
	for main, want := range map[string]string{
		"{}":                                   "/Dockerfile map[]",
		"{image: '${MAIN_IMAGE_NAME}'}":        "/Dockerfile map[]",
		"{build: {context: '${CONTEXT_DIR}'}}": "/Dockerfile map[]",
		"{build: {context: ., args: {A: b}}}":  "/Dockerfile map[A:b]",
		"{build: other}":                       "/other/Dockerfile map[]",
		"{image: own}":                         "own/Dockerfile map[]",
		"{build: {dockerfile_inline: FROM x}}": " map[]",
	} {
		dir := sandboxtest.Folder(t, map[string]string{"compose.yaml": "services: {main: " + main + "}"})
		env, err := new(Local).settle(task.Environment{Recipe: dir + "/Dockerfile", Compose: dir + "/compose.yaml"})
		if got := fmt.Sprint(env.Image, strings.TrimPrefix(env.Recipe, dir), " ", env.BuildArgs); err != nil || got != want {
			t.Errorf("%s: got %s, %v", main, got, err)
		}
	}
}

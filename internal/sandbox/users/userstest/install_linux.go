package userstest

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// installs are scripts that install real packages, and what each must print last.
var installs = []struct{ script, want string }{
	// These make system users and groups, set-ID files and read-only files, and give up root in their scripts.
	{`sudo apt-get update && sudo -E apt-get install -y --no-install-recommends cron dbus man-db openssh-client python3-venv &&
		dpkg --audit && id -un messagebus`, "messagebus"},
	{`stat -c %a /usr/bin/crontab /usr/lib/openssh/ssh-keysign | xargs`, "2755 4755"},
	// These replace files and folders of the image.
	{
		`apt-get install -y --reinstall passwd libpam-modules && apt-get purge -y strace && dpkg --audit && stat -c %a /usr/bin/passwd`,
		"4755",
	},
	{`python3 -m venv /opt/venv && /opt/venv/bin/pip install six && /opt/venv/bin/python -c 'import six; print(six.PY3)'`, "True"},
	{
		`micromamba create -q -y -p /opt/conda -c conda-forge --ssl-verify /opt/ca.pem bzip2 && echo 1 | /opt/conda/bin/bzip2 | ` +
			`/opt/conda/bin/bzcat`,
		"1",
	},
}

// Install installs packages with apt, pip and micromamba, in a sandbox that reaches the package indexes through the gateway.
func Install(t *testing.T, backend sandbox.Backend, spec sandbox.Spec) {
	micromamba, err := exec.LookPath("micromamba")
	check(t, err)
	spec.Env = []string{"DEBIAN_FRONTEND=noninteractive", "PIP_CERT=/opt/ca.pem"}
	spec.Mounts = []sandbox.Mount{
		{Source: micromamba, Target: "/usr/local/bin/micromamba", ReadOnly: true},
		{Source: "/etc/ssl/certs/ca-certificates.crt", Target: "/opt/ca.pem", ReadOnly: true},
	}
	hosts := []string{"deb.debian.org", "security.debian.org", "pypi.org", "files.pythonhosted.org", "conda.anaconda.org"}
	m, err := machine.Start(t.Context(), backend, machine.Spec{
		Spec: spec, Gateway: gateway.Config{Policy: network.Policy{Mode: network.Public, Hosts: hosts}, Trace: trace.Discard},
	})
	check(t, err)
	defer func() { check(t, m.Close()) }()
	for _, step := range installs {
		if spec.SeveralUsers { // the real sudo drops the proxy's variables
			step.script = strings.Replace(step.script, "sudo apt-get", "sudo -E apt-get", 1)
		}
		done, err := m.Run(t.Context(), "", sandbox.Command{Args: []string{"bash", "-c", step.script}}, 6000)
		check(t, err)
		if done.ExitCode != 0 || !strings.HasSuffix(done.Output, step.want+"\n") {
			t.Fatalf("%s\nexited %d:\n%s", step.script, done.ExitCode, done.Output)
		}
	}
}

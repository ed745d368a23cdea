package machine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
)

// networkScript gives a sandbox the user's certificates, and leads its name resolution to the gateway.
//
//go:embed network.sh
var networkScript string

// connect starts the sandbox's gateway. With a network, that serves the user's mirrors, and programs that ignore the proxy variables.
func (m *Machine) connect(ctx context.Context, config gateway.Config) (err error) {
	online := !config.Policy.Offline()
	if online && config.Mirrors == nil {
		if config.Mirrors, err = mirror.Load(); err != nil {
			return err
		}
	}
	listener, err := m.box.Listen(ctx)
	if err != nil {
		return err
	}
	m.gateway = gateway.Serve(listener, config)
	m.packageEnv = nil
	if len(config.Services) > 0 {
		if err := m.serveServices(ctx); err != nil {
			return fmt.Errorf("%w: it cannot be led to %s: %w; use --sandbox native or --sandbox docker", ErrStart, config.Services[0], err)
		}
	}
	if !online {
		return nil
	}
	if m.ownEnv == nil {
		printed, err := m.configure(ctx, nil, "settings")
		if err != nil {
			return fmt.Errorf("reading the sandbox's settings for package managers: %w", err)
		}
		m.ownEnv = strings.Split(printed, "\n")
	}
	m.packageEnv = m.gateway.PackageEnv(m.ownEnv)
	if config.Mirrors.Certificates != nil {
		if err := m.trust(ctx, config.Mirrors.Certificates); err != nil {
			return fmt.Errorf("giving the sandbox this machine's certificates: %w", err)
		}
	}
	if err := m.serveDirect(ctx); err != nil {
		text := "only programs that honour the proxy variables get out: " + err.Error()
		cmp.Or(config.Trace, trace.Discard).Record(trace.Note{Topic: "network", Text: text})
	}
	return ctx.Err()
}

var errCannotBind = errors.New("this kind of sandbox cannot open ports of our choice")

// serveServices opens the ports of the servers that the user has named, and gives the sandbox their names.
func (m *Machine) serveServices(ctx context.Context) error {
	binder, canBind := m.box.(sandbox.Binder)
	if !canBind {
		return errCannotBind
	}
	hosts, err := m.gateway.ServeServices(ctx, binder)
	if err != nil {
		return err
	}
	_, err = m.configure(ctx, nil, append([]string{"add_hosts"}, hosts...)...)
	return err
}

// trust gives the sandbox certificates besides its own, and has the commands that follow use them.
func (m *Machine) trust(ctx context.Context, certificates []byte) error {
	if m.bundle == "" {
		// Nothing in the sandbox can have prepared a link under this name.
		bundle := "/tmp/.reprise-" + rand.Text() + ".pem"
		if _, err := m.configure(ctx, certificates, slices.Concat([]string{"trust", bundle}, mirror.SystemBundles)...); err != nil {
			return err
		}
		m.bundle = bundle
	}
	for _, name := range mirror.BundleVariables {
		if !slices.ContainsFunc(m.ownEnv, func(own string) bool { return strings.HasPrefix(own, name+"=") }) {
			m.packageEnv = append(m.packageEnv, name+"="+m.bundle)
		}
	}
	return nil
}

// serveDirect has the gateway answer the sandbox's DNS queries, and serve the addresses that it gives out.
func (m *Machine) serveDirect(ctx context.Context) error {
	binder, canBind := m.box.(sandbox.Binder)
	if !canBind {
		return errCannotBind
	}
	if err := m.gateway.ServeDirect(ctx, binder); err != nil || m.resolves {
		return err
	}
	_, err := m.configure(ctx, nil, "resolve", gateway.Nameserver)
	m.resolves = err == nil
	return err
}

// configure runs networkScript, and returns what it printed.
func (m *Machine) configure(ctx context.Context, input []byte, args ...string) (string, error) {
	stdout := plaintext.NewExcerpt(64 << 10)
	stderr := plaintext.NewExcerpt(600)
	cmd := Script(networkScript, args...)
	cmd.Args[0] = "/bin/sh" // The sandbox's PATH may lead to an agent's files.
	cmd.Dir = "/"
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.Timeout = choreTimeout
	exit, err := m.box.Exec(ctx, cmd)
	if err == nil && exit.Code != 0 {
		err = &ExitError{Code: exit.Code, Output: plaintext.Line(stderr.String(), 600)}
	}
	return stdout.String(), err
}

package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A plugin is a program that prints an ExecCredential.
type plugin struct {
	APIVersion  string `yaml:"apiVersion"`
	Command     string
	Args        []string
	Env         []struct{ Name, Value string }
	InstallHint string `yaml:"installHint"`
	ClusterInfo bool   `yaml:"provideClusterInfo"`
}

// A login is what proves who the client is.
type login struct {
	token       string
	certificate tls.Certificate
	// stale is when to get another. Zero means when the server refuses this one.
	stale time.Time
}

func (t target) logIn(ctx context.Context) (*login, error) {
	u := t.user
	if u.Exec != nil && u.Token == "" && u.TokenFile == "" {
		return t.runPlugin(ctx)
	}
	token, tokenErr := material("", u.TokenFile, u.dir)
	certificate, certificateErr := material(u.CertificateData, u.Certificate, u.dir)
	key, keyErr := material(u.KeyData, u.Key, u.dir)
	if err := errors.Join(tokenErr, certificateErr, keyErr); err != nil {
		return nil, err
	}
	// The files may be replaced before they expire.
	return newLogin(cmp.Or(strings.TrimSpace(string(token)), u.Token), certificate, key, time.Now().Add(time.Minute))
}

func newLogin(token string, certificate, key []byte, stale time.Time) (l *login, err error) {
	l = (&login{token: token, stale: stale})
	if len(certificate) > 0 {
		l.certificate, err = tls.X509KeyPair(certificate, key)
	}
	return l, err
}

func (t target) runPlugin(ctx context.Context) (*login, error) {
	p, spec := t.user.Exec, object{"interactive": false}
	if p.ClusterInfo {
		authority, _ := material(t.AuthorityData, t.Authority, t.dir) // Connect has read it
		spec["cluster"] = object{
			"server": t.Server, "certificate-authority-data": authority, "tls-server-name": t.ServerName,
			"insecure-skip-tls-verify": t.Insecure, "proxy-url": t.Proxy,
		}
	}
	info, _ := json.Marshal(object{"apiVersion": p.APIVersion, "kind": "ExecCredential", "spec": spec})
	program := p.Command
	if strings.ContainsRune(program, filepath.Separator) && !filepath.IsAbs(program) {
		program = filepath.Join(t.user.dir, program)
	}
	cmd := exec.CommandContext(ctx, program, p.Args...)
	complaints := plaintext.NewExcerpt(1000)
	cmd.Env = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(info))
	cmd.Stderr = complaints
	cmd.WaitDelay = time.Second
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the plugin %s: %w\n%s", p.Command, err, cmp.Or(strings.TrimSpace(complaints.String()), p.InstallHint))
	}
	var reply struct {
		Status struct {
			Token, ClientCertificateData, ClientKeyData string
			ExpirationTimestamp                         time.Time
		}
	}
	s := &reply.Status
	if json.Unmarshal(output, &reply) != nil || s.Token == "" && s.ClientCertificateData == "" {
		return nil, fmt.Errorf("the plugin %s printed no ExecCredential with a token or a certificate", p.Command)
	}
	return newLogin(s.Token, []byte(s.ClientCertificateData), []byte(s.ClientKeyData), s.ExpirationTimestamp)
}

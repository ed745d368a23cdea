//go:build !linux

package apptainer

import (
	"context"
	"errors"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

var errNotLinux = errors.New("apptainer needs Linux; use --sandbox docker")

// CheckUsers fails.
func CheckUsers() error { return errNotLinux }

// Ping fails.
func (b *Backend) Ping(context.Context) (string, error) { return "", errNotLinux }

// Start fails.
func (b *Backend) Start(context.Context, sandbox.Spec) (sandbox.Sandbox, error) {
	return nil, errNotLinux
}

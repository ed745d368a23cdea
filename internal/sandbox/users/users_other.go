//go:build !linux

package users

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("several users without a container engine need Linux")

// Check says that this system has no user namespaces.
func Check() error { return errNotLinux }

// Layer says that this system has no user namespaces.
func Layer(context.Context, string) (string, error) { return "", errNotLinux }

// TakeOwnGroup does nothing on this system.
func TakeOwnGroup(string) error { return nil }

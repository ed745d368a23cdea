package guest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
)

// RunScript runs a script of the backend's own, which must succeed. Either stream may be nil.
func (c *Container) RunScript(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	stderr := plaintext.NewExcerpt(600)
	exit, err := c.Exec(ctx, sandbox.Command{
		Args: slices.Concat(c.Shell, []string{"-c", script, "bash"}, args), Dir: "/", Env: []string{"LC_ALL=C"},
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
	})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("exit status %d: %s", exit.Code, cmp.Or(plaintext.Line(stderr.String(), 600), "it said nothing"))
	}
	return err
}

// Output is RunScript for a script without input. It returns what that prints, up to a megabyte.
func (c *Container) Output(ctx context.Context, script string, args ...string) (string, error) {
	output := plaintext.NewExcerpt(1 << 20)
	err := c.RunScript(ctx, nil, output, script, args...)
	return strings.TrimSpace(output.String()), err
}

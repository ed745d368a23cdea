package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/task"
)

func newImage() *cobra.Command {
	return group("image", "Build tasks' images for a machine that cannot", newImageBuild())
}

func newImageBuild() *cobra.Command {
	o := newOptions()
	var dir string
	cmd := &cobra.Command{
		Use:   "build TASKS...",
		Short: "Build tasks' images, and write them to a folder",
		Long: `Build the tasks' Dockerfiles and default environments, and write each image to a
folder, as docker save would. Copy the folder to a machine of the same
architecture and name it in ` + environment.ImagesVariable + `, and jobs there build nothing.`,
		Example: `  reprise image build benchmarks/paperbenchx/tasks -i '*meep*' --out images`,
		Args:    arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Flags().Lookup("out").Changed = true // In a settings file it names a job's folder.
			if err := o.configure(cmd); err != nil {
				return err
			}
			engine := newEngine(cmd)
			tasks, err := engine.LoadTasks(cmd.Context(), args, o.Options)
			if err != nil {
				return err
			}
			environments := engine.Environments(o.Settings)
			images := []imageJSON{}
			for _, t := range tasks {
				files, err := exportImages(cmd.Context(), environments, t.Task, dir)
				if err != nil {
					return fmt.Errorf("%s: %w", t.Name, err)
				}
				images = append(images, imageJSON{Task: t.Name, Files: files})
				if !o.json {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n",
						plaintext.Line(t.Name, 200), cmp.Or(strings.Join(files, " "), "nothing to build"))
				}
			}
			if o.json {
				return writeJSON(cmd.OutOrStdout(), images)
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.StringVarP(&dir, "out", "o", "images", "write the images to `DIR`")
	o.taskFlags(f)
	o.backendFlags(f)
	o.commonFlags(f)
	return cmd
}

// imageJSON lists the files that were written for a task.
type imageJSON struct {
	Task  string   `json:"task"`
	Files []string `json:"files"`
}

// exportImages writes the images of a task's environments to dir, and returns their files.
func exportImages(ctx context.Context, environments *environment.Local, t *task.Task, dir string) ([]string, error) {
	if len(t.Problems) > 0 {
		return nil, errors.New(strings.Join(t.Problems, "; "))
	}
	files := []string{}
	for _, env := range t.Environments() {
		file, err := environments.Export(ctx, *env, dir)
		if err != nil {
			return nil, err
		}
		if file != "" {
			files = append(files, file)
		}
	}
	return files, nil
}

package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/record"
)

type files = map[string]string

func tree(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		if err := record.WriteFile(filepath.Join(dir, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func begin(t *testing.T) *Folder {
	f, err := Begin(filepath.Join(t.TempDir(), "task"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Discard)
	return f
}

func TestGuesses(t *testing.T) {
	for name, c := range map[string]struct {
		files                                       files
		command, outputs, recipe, software, warning string
	}{
		"entry point": {files: files{"reproduce.sh": "python3 a.py | tee log.txt >/dev/null", "main.py": ""}, outputs: "log.txt"},
		"the README's way to reproduce wins": {
			files: files{"main.py": "", "b.py": "" +
				"", "pkg/__main__.py": "", "README.md": "\ufeff# Usage\r\n```\r\npython main.py\r\n```\r\n# Replication\r\n## Table 1\r\n" +
				"```bash\r\n# first\r\n$ pip install -r requirements.txt\r\npython b.py <seed>\r\n$ python b.py \\\r\n--all\r\n" +
				"python3 -m pkg > t1.csv\r\n```\r\n"},
			command: "python3 b.py  --all && python3 -m pkg > t1.csv", outputs: "t1.csv",
		},
		"steps in several blocks, less their variants": {
			files: files{"prepare.py": `open("data/train.txt", "w")`, "fit.py": "", "other.py": "",
				"README.md": "## Run\nFirst:\n\n    python prepare.py\n\nThen:\n```python fit.py```\nOr:\n```\npython fit.py --big\n" +
					"```\n## Other\n    python other.py"},
			command: "python3 prepare.py && python3 fit.py",
		},
		"a cd into the clone": {
			files:   files{"tool/a.py": "", "readme.md": "# Demo run\n```\ngit clone x\ncd tool/\npython tool/a.py\n```"},
			command: "python3 tool/a.py",
		},
		"a missing cd": {
			files:   files{"pkg/train.py": "", "pkg/b.py": "", "README.md": "# Usage\n```python train.py```"},
			command: "cd pkg && python3 train.py",
		},
		"make": {
			files:   files{"Makefile": "clean:\nresults: a\n", "Figures/a.png": ""},
			command: "make --always-make results",
			outputs: "Figures/*",
		},
		"a folder with code is not cleared": {
			files: files{
				"run_all.R":       `write.csv(d, file = "figures/t.csv")`,
				"figures/plot.py": `plt.savefig("/tmp/a.png"); open("data.csv", "r")`,
			},
			command: "Rscript run_all.R", outputs: "figures/t.csv",
		},
		"notebook": {
			files:    files{"my study.ipynb": "[\n \"import numpy as np\\n\",\n \"import mine\\n\",\n \"np.save(\\\"x.npy\\\", x)\"]"},
			command:  runners[".ipynb"] + " './my study.ipynb'",
			outputs:  "outputs/* x.npy",
			recipe:   "requirements.txt",
			software: "ipykernel\nnbconvert\nnumpy\n",
			warning:  "pin it",
		},
		"pip lists": {
			files:  files{"requirements.txt": "-r more/base.txt\n-e .\nscipy==1.11\n", "more/base.txt": "numpy\n-r ../requirements.txt"},
			recipe: "requirements.txt", software: "numpy\nscipy==1.11\n", warning: `leaves out "-e ."`,
		},
		"conda": {
			files:  files{"environment.yaml": "dependencies:\n  - pip:\n    - -r requirements.txt\n", "requirements.txt": "# x\nase\ntqdm"},
			recipe: "environment.yml", software: "dependencies:\n  - pip:\n    - ase\n    - tqdm\n", warning: "nothing says how to run",
		},
		"pyproject": {
			files:    files{"pyproject.toml": "[project]\ndependencies = ['a>=1']"},
			recipe:   "requirements.txt",
			software: "a>=1\n",
		},
		"image":                     {files: files{"Dockerfile": "FROM debian\n"}, recipe: "Dockerfile", software: "FROM debian\n"},
		"image holding the answers": {files: files{"Dockerfile": "FROM debian\nCOPY . /src\n"}, warning: "copies files"},
	} {
		t.Run(name, func(t *testing.T) {
			f, p := begin(t), NewPlan()
			if err := f.Adopt(t.Context(), p, tree(t, c.files)); err != nil {
				t.Fatal(err)
			}
			if err := f.Write(p); err != nil {
				t.Fatal(err)
			}
			loaded := native.Load(f.dir)
			if len(loaded.Problems) != 1 || !strings.Contains(loaded.Problems[0], "nothing to grade") {
				t.Fatalf("problems: %q", loaded.Problems)
			}
			if c.outputs == "" {
				c.outputs = "outputs"
			}
			if r := loaded.Replay; r.Command != c.command || strings.Join(r.Outputs, " ") != c.outputs {
				t.Errorf("command %q, outputs %q", r.Command, r.Outputs)
			}
			software, _ := os.ReadFile(loaded.Environment.Recipe)
			if string(software) != c.software || !strings.HasSuffix(loaded.Environment.Recipe, c.recipe) {
				t.Errorf("%s holds %q", loaded.Environment.Recipe, software)
			}
			if !strings.Contains(strings.Join(p.Warnings, "\n"), c.warning) {
				t.Errorf("warnings: %q", p.Warnings)
			}
		})
	}
}

package bundle

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/pipes"
)

func TestWhichFilesACommandReaches(t *testing.T) {
	// The first command's script is given; the second names other.py, steps/en_late.sh and words.txt.
	const (
		shared = "first.py listed.txt unused.py words.txt"
		late   = shared + " steps/en_late.sh"
		all    = late + " other.py deep.py"
	)
	for script, want := range map[string]string{
		"# The other step sorts.\nother = 2 * a*b":                       shared,
		`import re; line.find("x"); re.split(r"\s*,.*", line)`:           shared,
		`os.listdir("lookup"); Path("side").iterdir(); glob("lookup/*")`: shared,
		`cat lookup/* | cut -f 1; ls lookup; bash steps/mine.sh`:         shared,
		`source "$(dirname "$0")/lib.sh"`:                                shared,
		"import sys, other":                                              shared + " other.py deep.py",
		"import sys, \\\r\n  deep":                                       shared + " deep.py",
		"from deep import x":                                             shared + " deep.py",
		`modules = ["deep"]`:                                             shared + " deep.py",
		"python3 -mdeep":                                                 shared + " deep.py",
		"importlib.import_module(name)":                                  shared + " other.py deep.py",
		`bash $step.sh`:                                                  late,
		`run(f"{step}.sh")`:                                              late,
		`run(step + ".sh"); a.shape`:                                     late,
		`run(language + "_late.sh")`:                                     late,
		`cat "$(cat side/x)"_late.sh`:                                    late,
		`Path("steps").iterdir()`:                                        late,
		strings.Repeat("#", mostCodeBytes+1):                             all,
		`cat steps/*`:                                                    late,
		`os.listdir("steps")`:                                            late,
		`awk 1 */en_*`:                                                   late,
		`for f in *; do wc $f; done`:                                     all,
		`cat "$here"/*`:                                                  all,
		`find . -type f | xargs cat`:                                     all,
		`ls | wc -l`:                                                     all,
		`os.listdir()`:                                                   all,
		`os.walk(".")`:                                                   all,
		`Path(__file__).parent.iterdir()`:                                all,
		`while read tool; do bash "$tool"; done`:                         all,
		`. $(cat side/choice)`:                                           all,
		`./step_$n`:                                                      all,
		`subprocess.run(line.split())`:                                   all,
		`exec(open(name).read())`:                                        all,
	} {
		files := tree{"first.py": script, "other.py": "import deep", "deep.py": "WORD", "unused.py": "import other", "steps/en_late.sh": "", "words.txt": "", "listed.txt": ""}
		folder := writeTree(t, files)
		commands := []pipes.Command{{Script: "python3 first.py"}, {Script: "python3 other.py words.txt listed.txt | sh steps/en_late.sh"}}
		reach := func() Reach {
			b, err := Collect(Spec{Folder: folder, Commands: commands, Files: []Entry{{Path: "listed.txt"}}})
			must(t, err)
			reaches, err := b.Reaches(commands, nil, "", []string{"WORD"})
			must(t, err)
			return reaches[0]
		}
		last := reach()
		if sees := slices.Contains(last.Words, "WORD"); sees != strings.Contains(want, "deep.py") {
			t.Errorf("%.80q mentions %v", script, last.Words)
		}
		for name, text := range files {
			must(t, os.WriteFile(filepath.Join(folder, name), []byte(text+"\n# More.\n"), 0o644))
			before := last
			if last = reach(); (last.Hash != before.Hash) != slices.Contains(strings.Fields(want), name) {
				t.Errorf("%.80q should reach %s, but is wrong about %s", script, want, name)
			}
		}
	}
}

func TestWhatASetupMayInstallCountsForAll(t *testing.T) {
	folder := writeTree(t, tree{"pkg/tool.py": "", "last.py": "import pkg"})
	commands, setup := []pipes.Command{{Script: "installed-tool"}, {Script: "python3 last.py"}}, pipes.Command{Script: "pip install ."}
	hashAfter := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
		b, err := Collect(Spec{Folder: folder, Commands: commands, Files: []Entry{{Path: "."}}})
		must(t, err)
		reaches, err := b.Reaches(commands, &setup, "", nil)
		must(t, err)
		return reaches[0].Hash
	}
	first := hashAfter("last.py", "import pkg")
	if hashAfter("last.py", "import pkg, sys") != first || hashAfter("pkg/tool.py", "x = 1") == first {
		t.Error("the first command should depend on the package, and not on the last script")
	}
}

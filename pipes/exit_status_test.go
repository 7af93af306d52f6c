package pipes

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// reasonOf returns why a command failed, or "" if it did not.
func reasonOf(t *testing.T, err error) string {
	t.Helper()
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Reason
	}
	if err != nil {
		t.Fatalf("not a failure of the command: %v", err)
	}
	return ""
}

const (
	pythonYes   = `python3 -c 'while True: print("y")'`
	pythonCat   = `python3 -c 'import sys; [print(line, end="") for line in sys.stdin]'`
	pythonCrash = `python3 -c 'print("y\n" * 200000, flush=True); int("x")'`
)

func TestHarmlessStatusesSucceed(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	for script, want := range map[string]string{
		"grep z":                                        "",
		"grep -c z":                                     "0\n",
		"egrep z | fgrep z | wc -l":                     "0\n",
		"gzip | zgrep z":                                "",
		"LC_ALL=C /bin/grep z | cat":                    "",
		`env LC_ALL=C "grep" z`:                         "",
		`timeout 60 \grep z`:                            "",
		"exec grep z":                                   "",
		"cat | grep z # nothing matches":                "",
		"cat | # first\n grep z |\n cat;\n\n# end\n":    "",
		"cat \\\n | grep z 2>&1 >/dev/null":             "",
		"echo é; x=z\ngrep $x":                          "é\n",
		"set -Eeu; cd . && grep z | cat":                "",
		"trap 'echo bye' EXIT; grep z":                  "bye\n",
		"false || { echo so; grep z; }":                 "so\n",
		"true | grep z <<EOF\na\nEOF":                   "",
		"(cat | grep z)":                                "",
		"cat <<EOF | grep z\na | b\nEOF":                "",
		"cat <<EOF |\na\nEOF\ngrep z":                   "",
		"grep z <<-'EOF' | cat # text\n\ta\n\tEOF\n":    "",
		"cat | tr a \\\\ | grep -F \\\\":                "\\\n",
		"yes | head -1":                                 "y\n",
		"yes | cat | head -n 1 | tr y n":                "n\n",
		"while :; do echo y; done | head -1":            "y\n",
		"yes | xargs -n 1000 echo | head -c 1":          "y",
		pythonYes + " | head -1":                        "y\n",
		pythonYes + " | " + pythonCat + " | head -1":    "y\n",
		"yes | " + pythonCat + " | head -1 | grep z":    "",
		"exec 3>/dev/null 2>/dev/null; yes | head -n 1": "y\n",
	} {
		if got, _, err := filter(t, pool, Command{Script: script}, "a\n"); err != nil || got != want {
			t.Errorf("%s\nprinted %q, want %q; error %#v", script, got, want, err)
		}
	}
}

func TestRealFailuresAreExplained(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	for script, want := range map[string]string{
		"exit 3":                           "exit status 3",
		"false | cat":                      "exit status 1, in `false`",
		"false | grep z":                   "exit status 1, in `false`",
		"false | head":                     "exit status 1, in `false`",
		"grep '['":                         "exit status 2",
		"grep a missing | cat":             "exit status 2, in `grep a missing`",
		"grep z <missing":                  "exit status 1",
		"cat | grep z >no/such/file":       "exit status 1, in `grep z >no/such/file`",
		"false && grep z":                  "exit status 1",
		"set -e; false; grep z":            "exit status 1, in `false`",
		"grep z; false":                    "exit status 1, in `false`",
		"! grep a":                         "exit status 1",
		"trap 'exit 4' EXIT; cat | grep z": "exit status 4",
		"set -e; { false; echo a; } | cat": "exit status 1, in `false`",
		"sh -c 'kill -SEGV $$' | head":     "exit status 139: killed by SIGSEGV (segmentation fault), in `sh -c 'kill -SEGV $$'`",
		"sh -c 'kill -PIPE $$' | cat":      "exit status 141: killed by SIGPIPE (broken pipe), in `sh -c 'kill -PIPE $$'`",
		"kill -KILL $$":                    "killed by SIGKILL (often for lack of memory)",
		"no-such-program":                  "exit status 127 (command not found)",
		"/dev/null":                        "exit status 126 (command cannot be executed)",
		"cat | (":                          "exit status 2",
		"--version":                        "exit status 127 (command not found)",

		pythonCrash + " | sort | " + pythonCat + " | head -1":       "exit status 1, in `python3 -c 'print(\"y\\n\" * 200000, flush=...`",
		"(seq 200000; exit 1) | sort | " + pythonCat + " | head -1": "exit status 1, in `(seq 200000; exit 1)`",
	} {
		_, _, err := filter(t, pool, Command{Script: script}, "a\n")
		if got := reasonOf(t, err); got != want {
			t.Errorf("%s\n got %q\nwant %q", script, got, want)
		}
	}
}

func TestAcceptedStatuses(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	for _, test := range []struct {
		command Command
		ok      bool
	}{
		{Command{Script: "exit 3", OKExitCodes: []int{0, 3}}, true},
		{Command{Script: "exit 4", OKExitCodes: []int{0, 3}}, false},
		{Command{Script: "true", OKExitCodes: []int{3}}, false},
		{Command{Script: "exit 2 | grep z", OKExitCodes: []int{0, 1}}, false},
		{Command{Script: "kill -9 $BASHPID | exit 1", OKExitCodes: []int{0, 1}}, false},
		{Command{Script: "exit 3 | exit 1", OKExitCodes: []int{0, 1, 3}}, true},
		{Command{Argv: []string{"grep", "z"}}, true},
		{Command{Argv: []string{"grep", "z"}, Strict: true}, false},
		{Command{Argv: []string{"sh", "-c", "kill -9 $$"}, AnyExitOK: true}, true},
		{Command{Argv: []string{"sh", "-c", "exit 127"}, AnyExitOK: true}, true},
		{Command{Argv: []string{"no-such-program"}, AnyExitOK: true}, false},
		{Command{Script: "no-such-program", AnyExitOK: true}, false},
	} {
		_, _, err := filter(t, pool, test.command, "a\n")
		if ok := reasonOf(t, err) == ""; ok != test.ok {
			t.Errorf("%+v: %v", test.command, err)
		}
	}
}

func TestProgramLookup(t *testing.T) {
	t.Parallel()
	pool, dir := testPool(t), t.TempDir()
	for name, text := range map[string]string{
		"true": "#!/bin/sh\necho folder", "bin/true": "#!/bin/sh\necho path", "bare": "echo $1", "only-here": "",
		"lost": "#!/no/such/interpreter\n", "foreign": "\x7fELF\x00\x00",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		command Command
		want    string
	}{
		{Command{Argv: []string{"true"}}, "path\n"},
		{Command{Argv: []string{"true"}, FolderFirst: true}, "folder\n"},
		{Command{Argv: []string{"echo", "ours"}, FolderFirst: true}, "ours\n"},
		{Command{Argv: []string{"./true"}}, "folder\n"},
		{Command{Argv: []string{"./bare", "$a b"}}, "$a b\n"},
		{Command{Argv: []string{"/usr/bin/env"}}, "PATH=bin\n"},
		{Command{Argv: []string{"cat"}}, "cannot start: cat: command not found"},
		{Command{Argv: []string{"only-here"}}, "cannot start: only-here is not on PATH; write ./only-here for the file in the working folder"},
		{Command{Argv: []string{"./lost"}}, "cannot start: ./lost: its interpreter is missing; check its #! line"},
		{Command{Argv: []string{"./foreign"}}, "cannot start: ./foreign: exec format error"},
		{Command{Argv: []string{"./bin"}}, "cannot start: ./bin: permission denied"},
		{Command{Argv: []string{"true", "a\x00b"}}, "cannot start: the command or its environment holds a NUL byte"},
	} {
		test.command.Dir, test.command.Env = dir, []string{"PATH=/bin", "PATH=bin"}
		output, _, err := filter(t, pool, test.command, "")
		if got := output + reasonOf(t, err); got != test.want {
			t.Errorf("%s: got %q, want %q", test.command, got, test.want)
		}
	}
}

func TestWordsAndPrograms(t *testing.T) {
	command := Command{Script: `M=m.bin nice ./a\ b.py "c d" --x='e' $f <g >h 2>>i | awk -f j "$(cat k)" # l`}
	if got, want := command.Words(), []string{"m.bin", "nice", "./a b.py", "c d", "--x=e", "g", "awk", "-f", "j", "cat", "k"}; !slices.Equal(got, want) {
		t.Errorf("words %q, want %q", got, want)
	}
	if got, want := command.Programs(), []string{"./a b.py", "awk", "cat"}; !slices.Equal(got, want) {
		t.Errorf("programs %q, want %q", got, want)
	}
	if got := (Command{Argv: []string{"cut", "-d", " ", "-f1"}}).String(); got != "cut -d ' ' -f1" {
		t.Errorf("shown as %s", got)
	}
}

package depend

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/pipes"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record runs a script in a working folder of its own, and returns what it depends on.
func record(t *testing.T, script string, task Scope) Set {
	t.Helper()
	task.WorkDir = t.TempDir()
	command := pipes.Command{Script: script, Dir: task.WorkDir, Env: []string{"PATH=" + os.Getenv("PATH")}, Observer: &pipes.Observer{}}
	result, err := pipes.Run(t.Context(), command, nil, nil)
	must(t, err)
	var recorder Recorder
	recorder.Add(result.Observation)
	return recorder.Set(new(Checker), task)
}

func TestExactlyTheChangesThatACommandCouldSeeAreNamed(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const script = `cd %s; cat read; [ ! -e absent ]; ls listed; ./script; echo >>log; t=$(mktemp -d -p .); echo >$t/a; cat $t/a; rm -r $t`
	for change, want := range map[string]string{
		":":                         "",
		"echo more >>log":           "",
		"echo other >unread":        "",
		"echo more >>listed/file":   "",
		"touch read":                "",
		"echo TEXT >read":           "/read changed",
		"rm read":                   "/read is gone",
		"touch absent":              "/absent is new",
		"mv listed/file listed/new": "/listed changed",
		"chmod -x script":           "/script changed",
		"echo >>shell":              "/shell changed",
	} {
		dir := t.TempDir()
		run := func(script string) { record(t, "cd "+dir+"; "+script, Scope{}) }
		run(`echo text >read; touch log unread; mkdir listed; touch listed/file; cp /bin/sh shell; echo "#!$PWD/shell" >script; chmod +x script`)
		set := record(t, fmt.Sprintf(script, dir), Scope{ByContent: true})
		run(change)
		if got := new(Checker).ChangedOnHost(set); set.Unknown != "" || !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("after %s: %q, want %q; %s", change, got, want, set.Unknown)
		}
	}
}

func TestAFileThatChangesWhileACommandRunsIsNotTakenAsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "count")
	for _, byContent := range []bool{false, true} {
		must(t, os.WriteFile(path, []byte("1\n"), 0o600))
		set := record(t, fmt.Sprintf("cat %s; echo 22 >%[1]s", path), Scope{ByContent: byContent})
		if set.Unknown == "" && new(Checker).ChangedOnHost(set) == "" {
			t.Errorf("by content %v: the set holds", byContent)
		}
	}
}

func TestWhatIsFetchedOnceCountsFromThenOn(t *testing.T) {
	for _, fetch := range []string{
		"[ -f c ] || echo 1 >c",
		"mkdir -p a/b; [ -f a/b/c ] || echo 1 >a/b/c; cd a/b",
		"if mkdir a 2>/dev/null; then echo 1 >a/c; fi; cd a",
	} {
		script := "cd " + t.TempDir() + "; " + fetch
		first := record(t, script+"; cat c", Scope{ByContent: true})
		second := record(t, script+"; cat c", Scope{ByContent: true})
		if changed := new(Checker).ChangedOnHost(second); changed != "" || second.Unknown != "" {
			t.Errorf("%s: the second run does not hold: %s%s", fetch, changed, second.Unknown)
		}
		record(t, script+"; echo 2 >c", Scope{})
		if new(Checker).ChangedOnHost(first) == "" || new(Checker).ChangedOnHost(second) == "" {
			t.Errorf("%s: a run holds after an edit", fetch)
		}
	}
}

func TestAFolderThatWasMadeAndListedCounts(t *testing.T) {
	dir := t.TempDir()
	set := record(t, "cd "+dir+"; mkdir -p rules; ls rules", Scope{})
	must(t, os.WriteFile(dir+"/rules/new", nil, 0o600))
	if new(Checker).ChangedOnHost(set) == "" {
		t.Error("the set holds")
	}
}

func TestALockFolderCountsAsAbsent(t *testing.T) {
	lock := t.TempDir() + "/lock"
	set := record(t, "mkdir "+lock+" && rmdir "+lock, Scope{})
	must(t, os.Mkdir(lock, 0o700))
	if got := new(Checker).ChangedOnHost(set); got != lock+" is new" {
		t.Error(got)
	}
}

func TestALogCountsOnlyByWhetherItWasThere(t *testing.T) {
	dir := t.TempDir()
	set := record(t, "cd "+dir+"; mkdir -p logs/day; echo >>logs/day/log", Scope{})
	if changed := new(Checker).ChangedOnHost(set); changed != "" {
		t.Error(changed)
	}
	set = record(t, "cd "+dir+"/logs/day; [ -e log ] || echo first; echo >>log", Scope{})
	if changed := new(Checker).ChangedOnHost(set); changed != "" {
		t.Error(changed)
	}
	must(t, os.Remove(dir+"/logs/day/log"))
	if changed := new(Checker).ChangedOnHost(set); !strings.HasSuffix(changed, "log is gone") {
		t.Error(changed)
	}
}

func TestALinkToTheSameProgramInAnotherFolderIsAChange(t *testing.T) {
	first, second, path := t.TempDir(), t.TempDir(), os.Getenv("PATH")
	must(t, os.Symlink("/bin/sh", first+"/tool"))
	must(t, os.Symlink("/bin/sh", second+"/tool"))
	t.Setenv("PATH", first+":"+path)
	set := record(t, "tool -c :", Scope{})
	t.Setenv("PATH", second+":"+path)
	if got := new(Checker).ChangedOnHost(set); got != "tool on PATH is now "+second+"/tool" {
		t.Error(got)
	}
}

func TestAPassedVariableCounts(t *testing.T) {
	t.Setenv("REGION", "north")
	set := record(t, "true", Scope{Variables: []string{"REGION"}})
	t.Setenv("REGION", "south")
	if got := new(Checker).ChangedOnHost(set); got != "$REGION changed" {
		t.Error(got)
	}
}

func TestANameIsFoundWhereverItLiesInAFile(t *testing.T) {
	names := map[string]Variable{"SLUICE_ROUND": Round, "mapreduce_map_input_length": InputFile, "mapreduce_task_partition": TaskNumber, "SLUICE_JOB": 0}
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		for name, want := range names {
			before := (1+random.IntN(3))*(32<<10) - random.IntN(120)
			if got := variablesInStream(strings.NewReader(strings.Repeat("S", before) + name)); got != want {
				t.Fatalf("%s after %d bytes: %b", name, before, got)
			}
		}
	}
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func (s site) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.Path(name))
	s.check(err)
	return string(text)
}

func (s site) startCluster(executors ...string) (started []*testbed.Process) {
	s.Coordinator("main").Start()
	for _, name := range executors {
		started = append(started, s.Executor(name, "--slots", "2").Start())
	}
	for _, name := range executors {
		s.AwaitNode(name, protocol.Live)
	}
	return started
}

func TestResumeOnACluster(t *testing.T) {
	s := newSite(t)
	executors := s.startCluster("a", "b")
	s.Must("submit", s.job("first"))
	s.awaitThreeMaps()
	s.Must("kill", "last")
	s.expectExit(s.Client("wait", "last"), 130, "submit first.toml --resume")
	if caches := s.Must("cache", "--json"); strings.Count(caches, `"progress_entries":0,`) == len(executors) {
		t.Errorf("no executor shows progress: %s", caches)
	}
	for _, executor := range executors {
		executor.Kill()
		executor.Start()
	}
	s.AwaitIdle()
	s.Await("the executors to be back", func() bool { return s.Client("cache").Start().Wait() == 0 })
	s.Write("first.go", "")
	s.Write("first.runs", "a\nb\na\n") // With the one map that is left, these are the four that expectCounts wants.
	s.expectExit(s.Client("run", "first.toml", "--resume"), 0, "4 maps (3 reused)")
	s.expectCounts("first")

	const steps = "input = 'in'\noutput = 'steps'\nattempts = 1\npass_env = 'SITE'\n[[step]]\nname = 'slow'\nmapper = 'tee -a $SITE/fed'\nreducers = 2\n" +
		"[[step]]\nname = 'last'\nmapper = '%s'\nreducer = 'builtin:count'\nreducers = 1\n"
	s.Write("steps.toml", fmt.Sprintf(steps, "cat; false"))
	s.expectExit(s.Client("run", "steps.toml"), 1, "run steps.toml --resume")
	s.Write("steps.toml", fmt.Sprintf(steps, "tr a-z A-Z"))
	s.expectExit(s.Client("run", "steps.toml", "--resume"), 0, "slow: reused")
	if got, fed := s.read("steps/part-00000"), s.read("fed"); got != "A\t2\nB\t1\nC\t1\n" || fed != s.read("in") {
		t.Errorf("the result is %q, and the first step was fed %q", got, fed)
	}
}

func TestSetupLastsOneJobOnACluster(t *testing.T) {
	s := newSite(t)
	executor := s.startCluster("a")[0]
	// Each task waits for the file go, and then prints what its job's setup copied.
	s.Write("job.toml", `input = "in"
lines_per_task = 1
max_running = 1
incremental = true
pass_env = "SITE"
setup = "cp $SITE/rates made; echo ran >>$SITE/setups"
mapper = "cat >/dev/null; echo >>$SITE/$(cat made).began; until [ -e $SITE/go ]; do sleep 0.05; done; cat made"
reducer = "builtin:count"`)
	start := func(day string) *testbed.Process {
		s.Write("rates", day+"\n")
		run := s.Client("run", "job.toml", "--output", day).Start()
		s.Await(day+"'s first task", func() bool { _, err := os.Stat(s.Path(day + ".began")); return err == nil })
		return run
	}
	finish := func(day string, run *testbed.Process) {
		if code := run.Wait(); code != 0 || s.read(day+"/part-00000") != day+"\t4\n" {
			t.Fatalf("%s's job exited with %d, or has another day's result: %s", day, code, run.Stderr())
		}
	}
	noSetupLeft := func() bool {
		left, err := filepath.Glob(filepath.Join(s.Data("a"), "sluice-executor", "*", "*", "*", "files", "made"))
		return err == nil && len(left) == 0
	}

	monday, tuesday := start("monday"), start("tuesday")
	if noSetupLeft() {
		t.Fatal("the setups of the running jobs are not where this test looks")
	}
	s.Write("go", "")
	finish("monday", monday)
	finish("tuesday", tuesday)
	finish("wednesday", start("wednesday"))
	if runs := strings.Count(s.read("setups"), "ran"); runs != 3 {
		t.Errorf("setup ran %d times for 3 jobs", runs)
	}
	s.Await("the setups to be deleted", noSetupLeft)

	s.check(os.Remove(s.Path("go")))
	start("thursday")
	executor.Kill()
	executor.Start()
	s.Must("kill", "last")
	s.Await("a crashed executor's setup to be deleted", noSetupLeft)
}

func TestResumeAsAnOrdinaryUser(t *testing.T) {
	const nobody = 65534
	binary, err := exec.LookPath("sluice")
	if err != nil {
		t.Fatal(err)
	}
	for _, sandbox := range []bool{false, true} {
		t.Run(fmt.Sprint("sandbox=", sandbox), func(t *testing.T) {
			t.Parallel()
			dir, err := os.MkdirTemp("", "sluice-resume-")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			// The maps for a and b succeed, and the map for c needs the file go. Every run of a map prints something different.
			script := fmt.Sprintf(`set -e
printf 'a\nb\nc\n' >in
cat >job.toml <<'END'
input = "in"
output = "out"
lines_per_task = 1
attempts = 1
max_running = 1
sandbox = %t
mapper = 'read -r word; [ $word != c ] || cat "$HOME/go"; echo $word $SLUICE_JOB'
END
if ./sluice run job.toml; then exit 9; fi
touch go
./sluice run job.toml --resume
cut -d' ' -f2 out/part-* | uniq -c | awk '{print "tasks of one run:", $1}'
find .cache/sluice/results -maxdepth 0 -perm /077 -exec echo open to others {} +`, sandbox)
			shell := exec.Command("bash", "-c", script)
			shell.Dir, shell.Env = dir, []string{"HOME=" + dir, "PATH=/usr/bin:/bin", "SLUICE_CONFIG=" + os.DevNull, "GOCOVERDIR=" + dir}
			if out, err := exec.Command("install", "-m", "755", binary, filepath.Join(dir, "sluice")).CombinedOutput(); err != nil {
				t.Fatal(err, string(out))
			}
			if os.Geteuid() == 0 {
				if err := os.Chown(dir, nobody, nobody); err != nil {
					t.Skip("there is no other user to run as:", err)
				}
				shell.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			out, err := shell.CombinedOutput()
			if sandbox && strings.Contains(string(out), "was not started") {
				t.Skip("this host has no sandbox for an ordinary user")
			}
			if err != nil || !strings.HasSuffix(string(out), "tasks of one run: 2\ntasks of one run: 1\n") {
				t.Errorf("%v:\n%s", err, out)
			}
		})
	}
}

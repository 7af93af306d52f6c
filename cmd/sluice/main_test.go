package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// TestMain puts this binary on PATH under each of its names, so that tests run it as a user does.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "launched" { // --ssh runs a copy of this binary, under another name.
		main()
		return
	}
	testscript.Main(awayFromHome{m}, map[string]func(){"sluice": main, "hadoop": main, "mapred": main, "hdfs": main, "own-nats": ownNATS})
}

// ownNATS is a user's own server, with the flags of nats-server.
func ownNATS() {
	options, err := server.ConfigureOptions(flag.NewFlagSet("", flag.ExitOnError), os.Args[1:], nil, nil, nil)
	if err != nil {
		panic(err)
	}
	nats, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	nats.ConfigureLogger()
	nats.Start()
	nats.WaitForShutdown()
}

// awayFromHome isolates the tests from the user's own history, settings and cluster.
type awayFromHome struct{ m *testing.M }

var baseFolders = []string{"XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"}

func (a awayFromHome) Run() int {
	home, err := os.MkdirTemp("", "sluice-home-")
	err = errors.Join(err, os.Setenv("SLUICE_CLUSTER", ""), os.Setenv("SLUICE_CONFIG", os.DevNull))
	for _, name := range baseFolders {
		err = errors.Join(err, os.Setenv(name, filepath.Join(home, name)))
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	return a.m.Run()
}

// ownHome gives a script a history of its own, outside its working folder.
func ownHome(env *testscript.Env) error {
	home, err := os.MkdirTemp("", "sluice-home-")
	env.Defer(func() { _ = os.RemoveAll(home) })
	env.Setenv("SLUICE_CONFIG", os.DevNull)
	for _, name := range baseFolders {
		env.Setenv(name, filepath.Join(home, name))
	}
	return err
}

func TestScripts(t *testing.T) {
	pattern := "testdata/*.txtar"
	if testing.Short() {
		pattern = "testdata/{run,failure,steps}.txtar"
	}
	testscript.Run(t, testscript.Params{
		Files:               must(doublestar.FilepathGlob(pattern))(t),
		Setup:               ownHome,
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": await, "signal": signalWhen, "parts": parts, "toml": writeJob,
		},
	})
}

// exits CODE PROGRAM ARG... is exec with an exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkExit(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func checkExit(ts *testscript.TestScript, err error, want string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
}

// await FILE waits until the file exists.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil {
			return
		}
	}
	ts.Fatalf("%s never appeared", args[0])
}

// signal NAME FILE CODE ARG... starts sluice, signals it once the file exists, and checks its exit
// code, which is -1 for death by the signal.
func signalWhen(ts *testscript.TestScript, _ bool, args []string) {
	sluice := exec.Command("sluice", args[3:]...)
	sluice.Dir, sluice.Stdout, sluice.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
	for _, name := range append([]string{"PATH", "HOME", "TMPDIR", "WORK", "GOCOVERDIR", "SLUICE_CONFIG"}, baseFolders...) {
		sluice.Env = append(sluice.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(sluice.Start())
	ts.Defer(func() { _ = sluice.Process.Kill() })
	await(ts, false, args[1:2])
	ts.Check(sluice.Process.Signal(unix.SignalNum(args[0])))
	checkExit(ts, sluice.Wait(), args[2])
}

// parts FOLDER prints a finished output's part files in name order.
func parts(ts *testscript.TestScript, _ bool, args []string) {
	folder := ts.MkAbs(args[0])
	ts.ReadFile(filepath.Join(folder, "_SUCCESS"))
	entries, err := os.ReadDir(folder)
	ts.Check(err)
	var content []byte
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			content = append(content, ts.ReadFile(filepath.Join(folder, entry.Name()))...)
		}
	}
	_, err = ts.Stdout().Write(content)
	ts.Check(err)
}

// toml LINE... writes job.toml.
func writeJob(ts *testscript.TestScript, _ bool, lines []string) {
	ts.Check(os.WriteFile(ts.MkAbs("job.toml"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

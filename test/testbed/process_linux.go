package testbed

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"sluice/test/syscallfault"
)

// raceOptions make a program that was built with -race exit at its first race, and otherwise exit without delay.
const raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// A Process is a program that can be started, again and again. Its fields may change between starts.
type Process struct {
	Name string
	Host *Host
	Argv []string
	Env  []string
	// Intercept, if set, is asked about each of its file operations, as by syscallfault.Run.
	Intercept func(syscallfault.Call, *os.Process) syscall.Errno

	cluster *Cluster
	cmd     *exec.Cmd
	exited  chan struct{}
	// descendants are the processes that were below it each time it was killed.
	descendants []identity
	quiet       bool // Its log is not printed when the test fails.
}

func (c *Cluster) process(name string, host *Host, argv []string) *Process {
	p := &Process{Name: name, Host: host, Argv: argv, cluster: c}
	c.processes = append(c.processes, p)
	return p
}

// Start starts the process, which must not be running, and returns it.
func (p *Process) Start() *Process {
	c := p.cluster
	if p.Running() {
		c.t.Fatalf("%s is running already", p.Name)
	}
	argv := p.Host.enter(p.Argv...)
	cmd := exec.Command(argv[0], argv[1:]...)
	// In the test's own process group, a paused process would get SIGHUP and SIGCONT if the shell exited.
	cmd.Dir, cmd.SysProcAttr = c.Dir, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Env = slices.Concat([]string{c.homeEntry(), "PATH=" + os.Getenv("PATH"), "SLUICE_TOKEN=" + Token, "SLUICE_CLUSTER=" + c.URL, raceOptions}, c.Env, p.Env)
	stdout, stderr := p.openLog(".out", os.O_TRUNC), p.openLog(".log", os.O_APPEND)
	cmd.Stdout, cmd.Stderr = stdout, stderr

	var err error
	wait := cmd.Wait
	if intercept := p.Intercept; intercept != nil {
		wait, err = syscallfault.Start(cmd, func(call syscallfault.Call) syscall.Errno { return intercept(call, cmd.Process) })
	} else {
		err = cmd.Start()
	}
	c.check(errors.Join(err, stdout.Close(), stderr.Close()))
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = wait() // Wait reads the exit code.
	}()
	return p
}

func (p *Process) log(suffix string) string { return filepath.Join(p.cluster.logs, p.Name+suffix) }

func (p *Process) openLog(suffix string, flag int) *os.File {
	file, err := os.OpenFile(p.log(suffix), os.O_WRONLY|os.O_CREATE|flag, 0o644)
	p.cluster.check(err)
	return file
}

// Stdout is what the process has printed since it was last started.
func (p *Process) Stdout() string { return readText(p.log(".out")) }

// Stderr is what the process has logged over all its starts.
func (p *Process) Stderr() string { return readText(p.log(".log")) }

// readText returns nothing for a file that is not there.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// ID is the process's ID since it was last started.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// Running reports whether the process has started and not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Wait returns the exit code, which is -1 for death by a signal.
func (p *Process) Wait() int {
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.cluster.t.Helper()
		p.cluster.t.Fatalf("hung: waited %s for %s to exit", Patience, p.Name)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal fails the test if the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.cluster.t.Helper()
		p.cluster.t.Fatalf("signalling %s: %v", p.Name, err)
	}
}

// Kill ends the process with SIGKILL, and reports whether that is what ended it.
func (p *Process) Kill() bool {
	if !p.Running() {
		return false
	}
	p.descendants = append(p.descendants, descendantsOf(p.ID())...)
	_ = p.cmd.Process.Kill() // It may just have exited.
	p.Wait()
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// Stop asks the process to end with SIGTERM, and returns its exit code.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Pause returns once SIGSTOP has stopped the process. Its children run on.
func (p *Process) Pause() {
	p.Signal(syscall.SIGSTOP)
	p.cluster.Await(p.Name+" to stop", p.Paused)
}

// Paused reports whether a signal has stopped the process.
func (p *Process) Paused() bool { return readStat(p.ID()).state == "T" }

// Resume undoes Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

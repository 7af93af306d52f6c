//go:build launch

package ssh

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/test/testbed"
)

const tinyJob = "input = 'in'\noutput = 'out'\nif_exists = 'replace'\nmapper = 'cat; hostname'\n"

func TestHostsThatCannotWorkAreNamed(t *testing.T) {
	s := newSite(t, "good", "hung")
	s.hosts[1].Pause()
	s.add("down")
	s.add("asks").Start("PubkeyAuthentication no", "PasswordAuthentication yes")
	foreign := s.add("foreign")
	foreign.Replace("/usr/bin/uname", "#!/bin/sh\necho SunOS sun4v\n")
	foreign.Must("chmod", "755", "/usr/bin/uname")
	foreign.Start()
	s.Write("in", "line\n")
	s.Write("job.toml", tinyJob)

	s.wantEnd(s.Client("run", "job.toml", "--quiet", "--ssh", "down,hung,asks,good,foreign").Start(), 0,
		"host down was left out", "host hung was left out", "host asks was left out", "host foreign was left out")
	if got := filesIn(s.Path("out"))["/part-00000"]; got != "line\ngood\n" {
		t.Errorf("the output is %q", got)
	}
	s.wantEnd(s.Client("run", "job.toml", "--ssh", "down,asks,foreign").Start(), 3,
		"no host could be started", "Connection refused", "Permission denied", "foreign: it is SunOS sun4v")
	s.AwaitIdle()
	s.awaitClean()
}

func TestHostsAskForPasswordsInTurnAtATerminal(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"a", "b"} {
		host := s.add(name)
		host.Password = s.Host("client").Must("perl", "-e", `print crypt("sesame", q($5$salt))`)
		host.Start("PubkeyAuthentication no", "PasswordAuthentication yes")
	}
	s.Write("in", "line\n")
	s.Write("job.toml", tinyJob)
	// script gives the command a terminal, and types there what it reads from the pipe.
	s.Host("client").Must("mkfifo", s.Path("keys"))
	keys, err := os.OpenFile(s.Path("keys"), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = keys.Close() }()
	run := s.Host("client").Command("terminal", "sh", "-c", `exec script -qec "$0 run job.toml --quiet --ssh a,b" /dev/null <keys`, s.Binary()).Start()
	for asked := 1; asked <= 2; asked++ {
		s.Await("a question", func() bool { return strings.Count(run.Stdout(), "password:") == asked })
		if _, err := keys.WriteString("sesame\n"); err != nil {
			t.Fatal(err)
		}
	}
	if code := run.Wait(); code != 0 || strings.Contains(run.Stdout(), "denied") {
		t.Errorf("exit code %d after\n%s", code, run.Stdout())
	}
}

func TestASlowHostJoinsTheRunningJob(t *testing.T) {
	s := newSite(t, "quick")
	slow := s.ssh.Host("slow").Start()
	slow.Pause()
	run := s.startGated("slow,quick")
	slow.Resume()
	s.Await("the slow host to get a task", func() bool { return len(matches(slow, "/tmp/waiting")) > 0 })
	s.hosts = append(s.hosts, slow)
	s.openGate("")
	s.wantEnd(run, 0, "starting without slow")
	s.wantGatedResult()
}

// One run meets everything awkward at once.
func TestAwkwardHostsWork(t *testing.T) {
	s := newSite(t)
	// The hosts share a home, whose csh prints without a newline, and /tmp is noexec.
	s.Write("nfs/.cshrc", "echo Welcome; printf 'no newline'; echo complaint >/dev/stderr\n")
	jump := s.ssh.Host("jump").Start("DisableForwarding no", "MaxStartups 1") // It drops one of two that arrive together.
	for _, name := range []string{"a", "b"} {
		host := s.add(name, s.Path("nfs"))
		host.Shell = "/usr/bin/tcsh"
		host.Must("mount", "--bind", s.Path("nfs"), testbed.MachineHome)
		host.Must("mount", "-o", "remount,bind,noexec", "/tmp")
		host.Start("Port 2222", "Banner /etc/passwd")
	}
	s.ssh.Configure(fmt.Sprintf("Host a b\nProxyJump jump\nRequestTTY force\nRemoteCommand tmux\nLocalForward 127.0.0.1:2223 jump:22\nExitOnForwardFailure yes\n"+
		"ControlMaster auto\nControlPersist yes\nControlPath %s\nHost a\nPort 2222", s.Path("%n")))
	// Only the jump host reaches them, and they reach nothing else.
	a, b := s.hosts[0], s.hosts[1]
	cuts := []testbed.Cut{a.Cut(b.Host, s.Host("client")), b.Cut(a.Host, s.Host("client"))}

	run := s.startGated("a,user@b:2222")
	s.openGate("")
	s.wantEnd(run, 0)
	s.wantGatedResult()
	if shown := s.Must("status", "last", "--attempts"); !strings.Contains(shown, "user@b:2222") {
		t.Errorf("no executor is named as its entry:\n%s", shown)
	}
	if cuts[0].Dropped()+cuts[1].Dropped() == 0 {
		t.Error("the hosts never tried to reach each other directly")
	}
	s.Write("in", "line\n")
	s.Write("map.sh", "#!/bin/sh\ncat\n")
	s.Write("script.toml", "input = 'in'\nmapper = './map.sh'\n")
	if got := s.Must("run", "script.toml", "--output", "-", "--ssh", "a"); got != "line\n" {
		t.Errorf("a shipped script printed %q", got)
	}
	if copies := filesIn(s.Path("nfs/.cache/sluice/bin")); len(copies) != 1 {
		t.Errorf("the home has %d copies", len(copies))
	}
	s.hosts = append(s.hosts, jump)
	s.awaitClean()
}

func TestHostsShuffleDirectlyWhereTheyCan(t *testing.T) {
	s := newSite(t, "a", "b")
	s.Write("in", "1\n2\n3\n4\n")
	s.Write("job.toml", `input = "in"
output = "out"
lines_per_task = 1
speculate = false
mapper = 'cat; echo >>/tmp/waiting; until [ -e /tmp/go ]; do sleep 0.05; done; head -c 3M /dev/urandom | base64'
reducer = "wc -l"
reducers = 2
`)
	run := s.Client("run", "job.toml", "--ssh", "a,b", "--slots", "1").Start()
	for _, host := range s.hosts {
		s.Await("a map on "+host.Name, func() bool { return len(matches(host, "/tmp/waiting")) > 0 })
	}
	received := func() (bytes int) {
		_, figures, _ := strings.Cut(s.Host("client").Must("cat", "/proc/net/dev"), "eth0:")
		if _, err := fmt.Sscan(figures, &bytes); err != nil {
			t.Fatal(err)
		}
		return bytes
	}
	before := received()
	s.openGate("")
	s.wantEnd(run, 0)
	if relayed := received() - before; relayed > 1<<20 {
		t.Errorf("the launching machine received %d bytes", relayed)
	}
}

func TestTheBinaryIsCopiedOnceAndReplacedIfDamaged(t *testing.T) {
	s := newSite(t, "a")
	s.Write("in", "line\n")
	s.Write("job.toml", tinyJob)
	copies := func() bool {
		run := s.Client("run", "job.toml", "--ssh", "a").Start()
		s.wantEnd(run, 0)
		return strings.Contains(run.Stderr(), "copying")
	}
	if !copies() || copies() {
		t.Fatal("only the first run should copy the binary")
	}
	s.awaitClean()
	path := matches(s.hosts[0], copiesPattern)[0]
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if !copies() || len(matches(s.hosts[0], copiesPattern)) != 1 {
		t.Error("a damaged copy was not replaced")
	}
	s.hosts[0].Must("mount", "-o", "remount,bind,ro,noexec", "/home")
	if !copies() || copies() {
		t.Error("a host with an unusable home should keep the binary elsewhere")
	}
}

func TestTasksGoToTheHostsThatMeetTheirNeeds(t *testing.T) {
	s := newSite(t, "plain", "big")
	s.hosts[1].Write(testbed.MachineHome+"/.config/sluice/sluice.toml", "[executor]\nlabel = 'ssd'\ngpus = '3'\n")
	s.Write("in", "line\n")
	s.Write("job.toml", "input = 'in'\nneeds = 'ssd'\ntask_gpus = 1\ntask_cpus = 5\nmapper = 'cat; echo $(hostname) $CUDA_VISIBLE_DEVICES $SLUICE_CPUS'\n")
	if got := s.Must("run", "job.toml", "--output", "-", "--ssh", "plain,big", "--slots", "5"); got != "line\nbig 3 5\n" {
		t.Errorf("the output is %q", got)
	}
	s.wantEnd(s.Client("run", "job.toml", "--output", "-", "--ssh", "plain", "--slots", "5").Start(), 2, "job.toml:")
}

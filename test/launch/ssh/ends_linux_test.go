//go:build launch

package ssh

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/test/testbed"
)

func TestAJobOutlivesAHostThatIsKilled(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	run := s.startGated("a,b,c", "--quiet")

	// A running job can be seen from another terminal, and an executor's command line holds nothing.
	s.Await("a running attempt's log", func() bool {
		logs := s.Client("logs", "last").Start()
		return logs.Wait() == 0 && strings.Contains(logs.Stdout(), "at the gate")
	})
	if !slices.ContainsFunc(s.hosts[1].Leftovers(), func(command string) bool { return strings.HasSuffix(command, " launched") }) {
		t.Errorf("b runs %q", s.hosts[1].Leftovers())
	}

	s.hosts[1].Kill()
	s.openGate("")
	s.wantEnd(run, 0, "host b was lost")
	s.wantGatedResult()
	if shown := s.Must("status", "last"); !strings.Contains(shown, "host b was lost") {
		t.Errorf("the history has\n%s", shown)
	}

	// The next run removes the scratch folder that b had no chance to.
	s.hosts[1].Start()
	s.run("job.toml", "--ssh", "b", "--if-exists", "replace")
	s.awaitClean()
}

func TestEveryEndLeavesNothingAndCanBeResumed(t *testing.T) {
	ends := map[string]func(*site, *testbed.Process){
		"failure": func(s *site, run *testbed.Process) {
			s.openGate("exit 7")
			s.wantEnd(run, 1, "--ssh a,b --slots 1 --resume")
		},
		"interrupt": func(s *site, run *testbed.Process) {
			if err := syscall.Kill(-run.ID(), syscall.SIGINT); err != nil { // A terminal signals the whole group.
				s.Fatal(err)
			}
			s.wantEnd(run, 130, "interrupted")
		},
		"sluice kill": func(s *site, run *testbed.Process) {
			s.Must("kill", "last")
			s.wantEnd(run, 130)
		},
		"SIGKILL": func(_ *site, run *testbed.Process) { run.Kill() },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "a", "b")
			end(s, s.startGated("a,b"))
			s.awaitClean()
			s.wantResumed()
		})
	}
}

// The hosts and the launching machine each wait out a silence.
func TestACutNetworkEndsTheRunAndTheHosts(t *testing.T) {
	s := newSite(t, "a", "b")
	run := s.startGated("a,b")
	client := s.Host("client")
	cuts := []testbed.Cut{client.Cut(s.hosts[0].Host, s.hosts[1].Host), s.hosts[0].Cut(client), s.hosts[1].Cut(client)}
	s.wantEnd(run, 1, "no host is left", "a: it was silent", "b: it was silent", "--resume")
	s.awaitClean()
	for _, cut := range cuts {
		cut.Heal()
	}
	s.wantResumed()
}

func TestARunThatIsPausedStartsItsHostsAgain(t *testing.T) {
	s := newSite(t, "a")
	run := s.startGated("a")
	run.Pause()
	s.awaitClean()
	s.openGate("")
	run.Resume()
	s.wantEnd(run, 0, "host a was lost", "the launching machine was silent")
	s.wantGatedResult()
}

// wantResumed resumes gatedJob, and checks that no map which had finished runs again.
func (s *site) wantResumed() {
	s.Helper()
	if _, err := os.Stat(s.Path("out")); err == nil {
		s.Fatal("there is an output already")
	}
	before := len(s.ran())
	s.openGate("")
	resumed := s.run("job.toml", "--ssh", "b,a", "--slots", "1", "--resume")
	s.wantGatedResult()
	if reused := resumed.Counters["map.reused"]; before == 0 || reused != int64(before) || len(s.ran()) != 12 {
		s.Errorf("%d maps had finished, %d were reused, and these ran: %v", before, reused, s.ran())
	}
	s.awaitClean()
	for _, host := range s.hosts {
		if left := matches(host, checkpointsPattern); len(left) > 0 {
			s.Errorf("%s still has %q", host.Name, left)
		}
	}
}

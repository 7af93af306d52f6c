//go:build launch

package slurm

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// pipeline records each task that starts in the file ran. Its second step's last two maps wait for the file proceed.
// They answer SIGTERM by exiting with 0, which must not count as finishing.
// The commands run a script of which each node has its own copy, with an inode and times of its own.
const pipeline = `output = "out/{{date}}"
speculate = false

[[step]]
name = "add"
input = "in"
lines_per_task = 1
mapper = 'read n; sh /var/tmp/record add $n; echo $((n + 10))'
reducer = "sh /var/tmp/record gather; sort -n"
reducers = 1

[[step]]
name = "negate"
lines_per_task = 1
mapper = 'trap "exit 0" TERM; read n; sh /var/tmp/record negate $n; until [ $n -le 14 ] || [ -e SHARED/proceed ]; do sleep 0.1 || true; done; echo -$n'
reducer = "cat"
`

// startPipeline submits the pipeline to the first two of four nodes, and returns once each of them runs a map that waits.
func startPipeline(t *testing.T, submit func(*site) string) (s *site, job string) {
	s = newSite(t, "CPUs=1", "CPUs=1", "CPUs=1 Weight=2", "CPUs=1 Weight=2")
	s.write("job.toml", strings.ReplaceAll(pipeline, "SHARED", s.shared))
	s.write("in", numbers(6))
	for _, node := range s.nodes {
		node.Write("/var/tmp/record", `echo "$*" >>`+s.at("ran"))
	}
	job = submit(s)
	s.awaitIn(job, "the last two maps to start", func() bool { return len(s.lines("ran")) >= 13 })
	// A map is saved after it has given up its slot, and before it counts as done.
	s.awaitIn(job, "the other maps to be done", func() bool {
		var status protocol.Status
		text := s.nodes[0].Must("env", "-i", "HOME="+testbed.MachineHome, s.at("bin/sluice"), "status", "last", "--json")
		return json.Unmarshal([]byte(text), &status) == nil && len(status.Steps) == 2 && status.Steps[1].Map.Done == 4
	})
	return s, job
}

func (s *site) wantOnlyTheLastTwoMapsRepeated() {
	s.t.Helper()
	s.wantLines("out/*/part-*", "-11", "-12", "-13", "-14", "-15", "-16")
	ran := s.lines("ran")
	if len(ran) != 15 || len(slices.Compact(slices.Clone(ran))) != 13 {
		s.t.Errorf("these tasks ran: %q", ran)
	}
	if left := s.glob("out/.*"); len(left) > 0 {
		s.t.Errorf("left beside the output: %q", left)
	}
}

// The limit is a real one. slurmctld looks for jobs that have met theirs every 30 seconds, so the test idles that long.
func TestTimeLimit(t *testing.T) {
	s, job := startPipeline(t, func(s *site) string { return s.submit("bin/run.sbatch job.toml") })
	s.slurm("scontrol update JobId=" + job + " EndTime=now; scontrol update NodeName=n[1-2] State=DRAIN Reason=test")
	s.Await("the job to be requeued", func() bool { return strings.Contains(s.slurm("scontrol show job "+job), "Restarts=1") })
	s.wantNothingLeft(s.nodes[:2]...)
	s.write("proceed", "")
	s.awaitEnd(job, "COMPLETED")
	if log := s.read("log"); !strings.Contains(log, "DUE TO TIME LIMIT") || s.slurm("squeue --noheader --states=all --format=%N") != "n[3-4]" {
		t.Error("the job did not meet its limit, or did not move")
	}
	s.wantOnlyTheLastTwoMapsRepeated()
}

func TestResumeAfterSIGKILL(t *testing.T) {
	const run = "sluice run job.toml --slurm --resume --at 2026-12-24"
	s, job := startPipeline(t, func(s *site) string { return s.submitScript("--nodes=2 --no-requeue", run) })
	s.nodes[0].Kill()
	s.nodes[1].Kill()
	s.slurm("scontrol update NodeName=n[1-2] State=DOWN Reason=test")
	if !s.exists("out/.2026-12-24.sluice/run1,*") {
		t.Fatalf("job %s left no lock behind", job)
	}
	s.write("proceed", "")
	s.awaitEnd(s.submitScript("--nodes=2", run), "COMPLETED")
	s.wantOnlyTheLastTwoMapsRepeated()
}

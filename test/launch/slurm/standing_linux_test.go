//go:build launch

package slurm

import (
	"strings"
	"testing"

	"sluice/test/testbed"
)

func TestJoinAStandingCluster(t *testing.T) {
	s := newSite(t, "CPUs=1 RealMemory=1000", "CPUs=1 RealMemory=1000")
	s.write("token", testbed.Token)
	// Both executors are idle for longer than --idle-exit while the reducer waits for its retry, and must keep their maps.
	reducer := "retry_wait = '3s'\nreducers = 1\nreducer = '[ $SLUICE_ATTEMPT = 2 ] && cat'"
	s.write("job.toml", strings.NewReplacer(`reducer = "cat"`, reducer, "echo $line", "echo $line | tee -a "+s.at("ran")).Replace(s.heldJob("in", "out")))
	s.write("in", numbers(2))
	coordinator := s.login.Command("coordinator", s.at("bin/sluice"), "coordinator", "--listen", "0.0.0.0:4222", "--token-file", s.at("token")).Start()
	s.Await("the coordinator", func() bool { return strings.Contains(coordinator.Stderr(), "in charge of") })
	cluster := " --cluster nats://login:4222 --token-file token"
	s.slurm("sluice submit job.toml" + cluster)

	id := s.submit("--array=1-2 --cpus-per-task=1 bin/executor.sbatch --idle-exit 1s" + cluster)
	s.awaitIn(id, "a map on each node", func() bool { return len(s.glob("started/n?")) == 2 })
	s.write("proceed", "")
	s.awaitEnd(id, "COMPLETED")
	s.slurm("sluice wait last" + cluster)
	s.wantLines("out/part-*", "1", "2")
	s.wantLines("ran", "1", "2")
	if nodes := s.slurm("sluice nodes --json" + cluster); nodes != "[]" {
		t.Errorf("the cluster still lists %s", nodes)
	}
	for _, node := range s.nodes {
		if left := node.Must("find", "/tmp", "-name", "tmp.*"); left != "" {
			t.Errorf("%s keeps %s", node.Name, left)
		}
	}
}

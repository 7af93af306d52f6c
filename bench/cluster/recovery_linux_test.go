package cluster

import (
	"os"
	"strings"
	"testing"
	"time"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// waitingJob has one task. Each attempt writes its executor's name to a file named by its number, and
// waits for a file called go.
const waitingJob = replacing + `speculate = false
pass_env = ["NODE", "MARKS"]
mapper = 'cat; echo $NODE >$MARKS/$SLUICE_ATTEMPT; until [ -e $MARKS/go ]; do sleep 0.01; done'
`

func newWaitingCluster(b *testing.B) *testbed.Cluster {
	c := testbed.New(b)
	c.Env = []string{"MARKS=" + c.Path("marks")}
	c.Write("in", "line\n")
	c.Write("job.toml", waitingJob)
	return c
}

// startWaitingJob returns once the task runs, with the name of its executor.
func startWaitingJob(b *testing.B, c *testbed.Cluster) (client *testbed.Process, node string) {
	must(b, os.RemoveAll(c.Path("marks")))
	must(b, os.Mkdir(c.Path("marks"), 0o755))
	client = c.Client("run", "--quiet", "job.toml").Start()
	return client, awaitAttempt(c, "1")
}

func awaitAttempt(c *testbed.Cluster, number string) (node string) {
	c.Await("attempt "+number, func() bool {
		mark, _ := os.ReadFile(c.Path("marks", number))
		node = strings.TrimSpace(string(mark))
		return node != ""
	})
	return node
}

func finishWaitingJob(b *testing.B, c *testbed.Cluster, client *testbed.Process) {
	c.Write("marks/go", "")
	code := client.Wait()
	if part, _ := os.ReadFile(c.Path("out", "part-00000")); code != 0 || string(part) != "line\n" {
		b.Fatalf("exit code %d, output %q", code, part)
	}
}

// BenchmarkRerun is the time from the SIGKILL of an executor until its task starts again.
func BenchmarkRerun(b *testing.B) {
	for _, fate := range []string{"stays-away", "is-restarted"} {
		b.Run(fate, func(b *testing.B) {
			c := newWaitingCluster(b)
			c.Coordinator("main").Start()
			nodes := startExecutors(c, 2, "--slots", "1")
			figures := means{}
			for b.Loop() {
				client, node := startWaitingJob(b, c)
				killed := time.Now()
				if nodes[node].Kill(); fate == "is-restarted" {
					nodes[node].Start()
				}
				awaitAttempt(c, "2")
				mark, err := os.Stat(c.Path("marks", "2"))
				must(b, err)
				figures["s"] += mark.ModTime().Sub(killed).Seconds()
				finishWaitingJob(b, c, client)
				if !nodes[node].Running() {
					nodes[node].Start()
				}
				c.AwaitNode(node, protocol.Live)
			}
			figures.report(b)
		})
	}
}

// BenchmarkFailover is the time from a SIGKILL in the control plane until the client has the result
// of a job whose only task ended at that moment.
func BenchmarkFailover(b *testing.B) {
	b.Run("coordinator-is-restarted", func(b *testing.B) {
		c := newWaitingCluster(b)
		coordinator := c.Coordinator("main").Start()
		startExecutors(c, 2, "--slots", "1")
		timeOutage(b, c, func() { coordinator.Kill(); coordinator.Start() }, func() {})
	})
	b.Run("standby-takes-over", func(b *testing.B) {
		c := newWaitingCluster(b)
		for _, server := range c.NATS(3) {
			server.Start()
		}
		leader := c.Coordinator("first").Start()
		startExecutors(c, 2, "--slots", "1")
		standby := c.Coordinator("second").Start()
		timeOutage(b, c, func() { leader.Kill() }, func() { leader, standby = standby, leader.Start() })
	})
}

func timeOutage(b *testing.B, c *testbed.Cluster, strike, mend func()) {
	figures := means{}
	for b.Loop() {
		client, _ := startWaitingJob(b, c)
		killed := time.Now()
		strike()
		finishWaitingJob(b, c, client)
		figures["s"] += time.Since(killed).Seconds()
		mend()
	}
	figures.report(b)
}

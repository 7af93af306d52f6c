// Package testbed lets a test run real coordinators, executors, clients and NATS servers as
// processes, on loopback or each in a network namespace of its own. A Machine also has
// files of its own, for tests of --ssh and --slurm. The package needs Linux.
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
//
//	func TestJob(t *testing.T) {
//		c := testbed.New(t)
//		c.Coordinator("main").Start()
//		c.Executor("a", "--slots", "2").Start()
//		c.AwaitNode("a", protocol.Live)
//		c.Write("job.toml", job)
//		c.Must("run", "job.toml")
//	}
//
// When the test ends, its processes are killed, and it fails if a descendant of one survives. A
// failed test prints the end of each log; go test -artifacts keeps them whole.
package testbed

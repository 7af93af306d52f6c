package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sluice/test/testbed"
)

// BenchmarkEncryption runs the sort on two clusters that differ only in whether they encrypt. Both are on loopback, where
// the network costs nothing and map output is not compressed, so encryption's share is as large as it can be.
func BenchmarkEncryption(b *testing.B) {
	input := b.TempDir()
	must(b, exec.Command("go", "run", "../gen.go", "-kind", "records", "-mb", fmt.Sprint(*megabytes), "-dir", input).Run())
	// An executor encrypts unless it advertises a loopback address, and it does not look a name up to find out.
	plain, encrypted := sortingCluster(b, input, "nats://", "127.0.0.1", "http://"), sortingCluster(b, input, "tls://", "localhost", "https://")
	figures := means{}
	for b.Loop() {
		// This order cancels a steady drift in the machine's speed.
		seconds, hashes := map[*testbed.Cluster]float64{}, map[uint64]bool{}
		for _, c := range []*testbed.Cluster{plain, encrypted, encrypted, plain} {
			took, hash := timeJob(b, c)
			seconds[c] += took / 2
			hashes[hash] = true
		}
		if len(hashes) != 1 {
			b.Fatal("the outputs differ")
		}
		figures["plain-s"] += seconds[plain]
		figures["encrypted-s"] += seconds[encrypted]
		figures["%-more"] += 100 * (seconds[encrypted]/seconds[plain] - 1)
	}
	figures.report(b)
}

func sortingCluster(b *testing.B, input, natsScheme, advertise, dataScheme string) *testbed.Cluster {
	c := testbed.New(b)
	c.Coordinator("main").Start()
	c.URL = strings.Replace(c.URL, "nats://", natsScheme, 1)
	startExecutors(c, 2, "--slots", fmt.Sprint(*slots/2), "--memory", "256MiB", "--listen", "127.0.0.1:0", "--advertise", advertise)
	if nodes := c.Must("nodes", "--json"); strings.Count(nodes, dataScheme) != 2 {
		b.Fatalf("the executors are not at %s: %s", dataScheme, nodes)
	}
	must(b, os.Symlink(input, c.Path("in")))
	c.Write("job.toml", replacing+fmt.Sprintf("mapper = 'cat -'\nreducer = 'cat -'\nreducers = %d\n", *slots))
	return c
}

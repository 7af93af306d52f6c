//go:build launch

package ssh

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/test/testbed"
)

var (
	hosts     = flag.Int("hosts", 4, "the number of SSH hosts")
	runs      = flag.Int("runs", 9, "how often to run the tiny job")
	megabytes = flag.Int("mb", 300, "the size of the input that is sent to the hosts")
)

func TestMain(m *testing.M) { testbed.MainIsolated(m) }

// startHosts returns a function that runs job.toml on hosts which already have the binary, and checks its output.
func startHosts(b *testing.B) (c *testbed.Cluster, timeJob func(want string) time.Duration) {
	c = testbed.NewSeparated(b)
	client := c.SSH()
	var names []string
	c.Write("in", "a line\n")
	c.Write("job.toml", "input = 'in'\noutput = 'out'\nif_exists = 'replace'\nmapper = 'wc -l | sed \"s/^/lines\\t/\"'\nreducer = 'builtin:sum'\nreducers = 1\n")
	for i := range *hosts {
		names = append(names, client.Host(fmt.Sprint("host-", i)).Start().Name)
		c.Must("run", "job.toml", "--ssh", names[i])
	}
	return c, func(want string) time.Duration {
		began := time.Now()
		run := c.Client("run", "job.toml", "--quiet", "--ssh", strings.Join(names, ",")).Start()
		code, took := run.Wait(), time.Since(began)
		// Under --quiet, a host that was left out is still named.
		if got, _ := os.ReadFile(c.Path("out", "part-00000")); code != 0 || run.Stderr() != "" || string(got) != want {
			b.Fatalf("exit code %d, and the output is %q", code, got)
		}
		return took
	}
}

// BenchmarkTinyJob gives the median time of a whole run: logging in, the job, and cleaning up.
func BenchmarkTinyJob(b *testing.B) {
	_, timeJob := startHosts(b)
	var times []time.Duration
	for b.Loop() {
		for range *runs {
			times = append(times, timeJob("lines\t1\n"))
		}
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds(), "s")
}

// BenchmarkInputOverSSH counts the lines of a file that only the launching machine has.
func BenchmarkInputOverSSH(b *testing.B) {
	c, timeJob := startHosts(b)
	const lineBytes = 100
	lines := *megabytes * 1e6 / lineBytes
	c.Write("in", strings.Repeat(strings.Repeat("x", lineBytes-1)+"\n", lines))
	var took time.Duration
	for b.Loop() {
		took += timeJob(fmt.Sprintf("lines\t%d\n", lines))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(*megabytes*b.N)/took.Seconds(), "MB/s")
}

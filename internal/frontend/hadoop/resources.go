package hadoop

import (
	"strconv"
	"strings"

	"sluice/internal/plan"
)

// resources returns what YARN would reserve for each map and reduce. The figures were chosen for another cluster, and
// often for a JVM, so they only decide how many tasks run at once: they never limit a command or refuse a job.
func (c *compiler) resources() plan.Resources {
	return plan.Resources{Map: c.needs("mapreduce.map."), Reduce: c.needs("mapreduce.reduce.")}
}

func (c *compiler) needs(prefix string) plan.Needs {
	amount := func(name string) int {
		n, _ := strconv.ParseInt(c.word(prefix+name), 10, 32) // A value that is no number reserves nothing.
		return int(max(n, 0))
	}
	needs := plan.Needs{CPUs: amount("cpu.vcores"), Memory: int64(amount("memory.mb")) << 20}
	needs.Advisory = needs != plan.Needs{}
	return needs
}

// pool returns the pool that the job's queue stands for. YARN's default queue stands for none.
func (c *compiler) pool() string {
	queue := strings.TrimPrefix(c.word("mapreduce.job.queuename"), "root.")
	if queue == "default" {
		return ""
	}
	return queue
}

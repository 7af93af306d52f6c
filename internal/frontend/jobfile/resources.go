package jobfile

import (
	"strings"

	"sluice/conf"
	"sluice/internal/plan"
)

func (c *compiler) resources(step *conf.Step) plan.Resources {
	written := step.Resources
	needs := plan.Needs{CPUs: written.TaskCPUs, Memory: written.TaskMemory, GPUs: written.TaskGPUs}
	return plan.Resources{
		Map: needs, Reduce: needs, Labels: written.Needs, MaxRunning: written.MaxRunning, NotPreemptible: !written.Preemptible,
		Positions: positions([]conf.Table{c.job.Table, step.Table}, "task_cpus", "task_gpus", "needs"),
	}
}

// positions returns where each key is written, in the last of the tables that has it.
func positions(tables []conf.Table, keys ...string) (found plan.Positions) {
	for _, table := range tables {
		for _, key := range keys {
			if !table.Has(key) {
				continue
			}
			if found == nil {
				found = plan.Positions{}
			}
			found[key] = strings.ToValidUTF8(table.Where(key), "?")
		}
	}
	return found
}

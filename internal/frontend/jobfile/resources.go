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

// overriddenGPUs warns of each stage whose env replaces the GPUs that its tasks reserve.
func overriddenGPUs(job *plan.Job) (warnings []string) {
	const variable = "CUDA_VISIBLE_DEVICES"
	_, inJob := job.Environment.Values[variable]
	for _, stage := range job.Stages {
		if _, inStep := stage.Env[variable]; (inJob || inStep) && stage.Resources.Map.GPUs > 0 && !stage.Auxiliary {
			warnings = append(warnings, stage.Resources.Positions.Prefix("task_gpus")+"env sets "+variable+
				", so all tasks use the same GPUs and not those that task_gpus reserves; remove it, and choose the GPUs with --gpus")
		}
	}
	return warnings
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

package preview

import (
	"cmp"
	"fmt"
	"strings"

	"sluice/cmd/sluice/display"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Needs are what each of a step's tasks reserves if it runs a command, named as in the job file.
type Needs struct {
	CPUs        int      `json:"task_cpus"`
	Memory      int64    `json:"task_memory"`
	GPUs        int      `json:"task_gpus"`
	Labels      []string `json:"labels"`
	MaxRunning  int      `json:"max_running"`
	Preemptible bool     `json:"preemptible"`
	// TasksAtOnce is how many such tasks can run at once.
	TasksAtOnce int `json:"tasks_at_once"`
	// MapsAtOnce is more than that if only the reducer is a command.
	MapsAtOnce int `json:"-"`
}

// needsOf returns a stage's needs, and a warning if the machines cannot meet them.
func needsOf(job *plan.Job, stage *plan.Stage, machines []protocol.Machine) (needs Needs, warnings []string) {
	resources, maps := stage.Resources, job.MapNeeds(stage)
	each := cmp.Or(maps, job.ReduceNeeds(stage))
	needs = Needs{
		CPUs: max(each.CPUs, 1), Memory: each.Memory, GPUs: each.GPUs, Labels: append([]string{}, resources.Labels...),
		MaxRunning: min(cmp.Or(resources.MaxRunning, job.MaxRunning), cmp.Or(job.MaxRunning, resources.MaxRunning)), Preemptible: !resources.NotPreemptible,
	}
	atOnce := func(task plan.Needs) (tasks int) {
		for _, machine := range machines {
			tasks += machine.TasksAtOnce(protocol.Resources{CPUs: task.CPUs, Memory: task.Memory, GPUs: task.GPUs}, resources.Labels)
		}
		return min(tasks, cmp.Or(needs.MaxRunning, tasks))
	}
	needs.TasksAtOnce, needs.MapsAtOnce = atOnce(each), atOnce(maps)
	if needs.TasksAtOnce == 0 {
		warnings = append(warnings, fmt.Sprintf("no machine offers what step %s needs; a local run is refused, and on a cluster the step waits for an executor that does", stage.Name))
	}
	return needs, warnings
}

// String describes the needs in words. It is empty if the step sets none.
func (n Needs) String() string {
	var each, lines []string
	if n.CPUs > 1 {
		each = append(each, display.Count(n.CPUs, "processor"))
	}
	if n.Memory > 0 {
		each = append(each, display.Bytes(n.Memory))
	}
	if n.GPUs > 0 {
		each = append(each, display.Count(n.GPUs, "GPU"))
	}
	if each != nil {
		lines = append(lines, strings.Join(each, ", ")+" for each task")
	}
	if len(n.Labels) > 0 {
		lines = append(lines, "an executor labelled "+strings.Join(n.Labels, " and "))
	}
	if n.MaxRunning > 0 {
		lines = append(lines, fmt.Sprintf("max_running = %d", n.MaxRunning))
	}
	if lines != nil {
		lines = append(lines, display.Count(n.TasksAtOnce, "task")+" can run at once")
	}
	if !n.Preemptible {
		lines = append(lines, "tasks never give way to another job")
	}
	return strings.Join(lines, "\n")
}

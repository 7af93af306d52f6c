package compile

import (
	"maps"
	"slices"
	"strings"

	"sluice/internal/bundle"
	"sluice/internal/plan"
	"sluice/pipes"
)

// The names, or their starts, of the variables that may differ between two runs with the same input.
var (
	taskVariables    = []string{"SLUICE_TASK", "SLUICE_PARTITION", "mapreduce_task_id", "mapreduce_task_partition", "mapred_task_partition", "mapred_tip_id"}
	mapsVariable     = "mapreduce_job_maps"
	countersVariable = "SLUICE_COUNTERS"
	nameVariables    = []string{"mapreduce_job_name", "SLUICE_STEP"}
)

// describeShipped adds to the plan what the engine must know of the shipped files.
func (c *compiler) describeShipped(job *plan.Job, files *bundle.Bundle) error {
	if !job.Incremental {
		return nil
	}
	return markUses(job, files)
}

// markUses tells each command of an incremental job what it depends on.
func markUses(job *plan.Job, files *bundle.Bundle) error {
	var all []*plan.Command
	values := slices.Collect(maps.Values(job.Environment.Values))
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			all = append(all, source.Mapper)
		}
		if stage.Shuffle != nil {
			all = append(all, stage.Shuffle.Combiner, stage.Shuffle.Reducer)
		}
		values = slices.AppendSeq(values, maps.Values(stage.Env))
	}
	all = slices.DeleteFunc(all, func(command *plan.Command) bool { return command == nil || command.Builtin != "" })
	var setup *pipes.Command
	if job.Setup != nil {
		setup = &processes(job.Setup)[0]
	}
	sought := slices.Concat([]string{mapsVariable, countersVariable}, nameVariables, taskVariables)
	reaches, err := files.Reaches(processes(all...), setup, strings.Join(values, "\n"), sought)
	for i, reach := range reaches {
		sees := func(word string) bool { return slices.Contains(reach.Words, word) }
		all[i].Uses = &plan.Uses{
			Files: reach.Hash, Task: slices.ContainsFunc(taskVariables, sees),
			Maps: sees(mapsVariable), Counters: sees(countersVariable), JobName: slices.ContainsFunc(nameVariables, sees),
		}
	}
	return err
}

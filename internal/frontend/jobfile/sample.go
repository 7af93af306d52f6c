package jobfile

import (
	"slices"

	"sluice/internal/plan"
)

// sampleSuffix cannot be part of a name that a user gives to a step or a side.
const sampleSuffix = ":sample"

// addSamplers puts a stage that samples the map output before each stage with a total order.
func addSamplers(job *plan.Job) {
	var stages []plan.Stage
	samplers := map[string]string{}
	for _, stage := range job.Stages {
		if stage.Shuffle != nil && stage.Shuffle.Total != nil {
			name := stage.Shuffle.Total.Sample
			samplers[stage.Name] = name
			stages = append(stages, plan.Stage{
				Name: name, Auxiliary: true, Samples: stage.Name, Sources: stage.Sources, Sides: stage.Sides, Env: stage.Env, Bisect: stage.Bisect,
				StopEarly: stage.StopEarly,
			})
			stage.Sides = slices.Concat(stage.Sides, []plan.Side{{Name: name, Inputs: []plan.Input{{Stage: name}}}})
		}
		if loop := stage.Repeat; loop != nil && samplers[loop.From] != "" {
			loop.From = samplers[loop.From]
		}
		stages = append(stages, stage)
	}
	job.Stages = stages
}

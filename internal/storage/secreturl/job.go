package secreturl

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/plan"
)

// InJob returns the URLs with secrets among a job's inputs, side inputs and list bases.
func InJob(job *plan.Job) (urls []string) {
	mapInputs(job, func(location string) string {
		if Public(location) != location {
			urls = append(urls, location)
		}
		return location
	})
	return urls
}

// SealJob returns a job that is safe to store. It does not modify job.
func SealJob(ctx context.Context, job *plan.Job) (_ *plan.Job, failed error) {
	if len(InJob(job)) == 0 {
		return job, nil
	}
	sealed := mapInputs(job, func(location string) string {
		location, err := Seal(ctx, location)
		failed = cmp.Or(failed, err)
		return location
	})
	return sealed, failed
}

// mapInputs returns a copy of a job with change applied to each location that may be a URL.
func mapInputs(job *plan.Job, change func(location string) string) *plan.Job {
	changeAll := func(inputs []plan.Input) []plan.Input {
		inputs = slices.Clone(inputs)
		for i, input := range inputs {
			inputs[i].Pattern, inputs[i].ListBase = change(input.Pattern), change(input.ListBase)
		}
		return inputs
	}
	changed := *job
	changed.Stages = slices.Clone(job.Stages)
	for i := range changed.Stages {
		stage := &changed.Stages[i]
		stage.Sources, stage.Sides = slices.Clone(stage.Sources), slices.Clone(stage.Sides)
		for s := range stage.Sources {
			stage.Sources[s].Inputs = changeAll(stage.Sources[s].Inputs)
		}
		for s := range stage.Sides {
			stage.Sides[s].Inputs = changeAll(stage.Sides[s].Inputs)
		}
	}
	return &changed
}

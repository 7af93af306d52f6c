package jobfile

import (
	"slices"

	"sluice/conf"
	"sluice/internal/plan"
)

func repeat(r *conf.Repeat) *plan.Repeat {
	if r == nil {
		return nil
	}
	return &plan.Repeat{
		From: r.From, Max: r.Max, UntilZero: r.UntilZero, Until: (*plan.Threshold)(r.Until), FailAtMax: r.AtMax == "fail", KeepAll: r.Keep == "all",
	}
}

// markLoopInvariant marks the sources in loops whose map output is the same in every round. The engine still
// reruns such a map if its commands turn out to read the round number.
func markLoopInvariant(job *plan.Job) {
	for i := range job.Stages {
		stage, loop := &job.Stages[i], job.LoopOf(i)
		if loop == nil || stage.Shuffle == nil || stage.Shuffle.Total != nil { // A total order picks new partition boundaries in each round, so its map output cannot be reused.
			continue
		}
		sidesChange := slices.ContainsFunc(stage.Sides, func(side plan.Side) bool { return loop.VariesByRound(side.Inputs, side.Feedback) })
		for s := range stage.Sources {
			source := &stage.Sources[s]
			seesSides := sidesChange && processes(source.Mapper, stage.Shuffle.Combiner) != nil
			source.LoopInvariant = !loop.VariesByRound(source.Inputs, source.Feedback) && !seesSides
		}
	}
}

package jobfile

import (
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/plan"
)

func repeat(r *conf.Repeat) *plan.Repeat {
	if r == nil {
		return nil
	}
	return &plan.Repeat{From: r.From, Max: r.Max, UntilZero: r.UntilZero, KeepAll: r.Keep == "all"}
}

// markSteady marks the sources in loops whose map output no round can change, unless their commands
// turn out to look at the round.
func markSteady(job *plan.Job) {
	for i := range job.Stages {
		stage, loop := &job.Stages[i], job.LoopOf(i)
		if loop == nil || stage.Shuffle == nil || stage.Shuffle.Total != nil { // Each round has its own bounds.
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

func mentions(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

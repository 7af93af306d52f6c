package compile

import (
	"maps"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/bundle"
	"sluice/internal/plan"
)

func repeat(r *conf.Repeat) *plan.Repeat {
	if r == nil {
		return nil
	}
	return &plan.Repeat{From: r.From, Max: r.Max, UntilZero: r.UntilZero, KeepAll: r.Keep == "all"}
}

// markSteady marks the sources in loops whose map output no round can change.
func markSteady(job *plan.Job, files *bundle.Bundle) {
	var roundWords []string
	for i := range job.Stages {
		stage, loop := &job.Stages[i], job.LoopOf(i)
		if loop == nil || stage.Shuffle == nil || stage.Shuffle.Total != nil { // Each round has its own bounds.
			continue
		}
		if roundWords == nil {
			roundWords = files.WaysTo("SLUICE_ROUND", "SLUICE_COUNTERS")
		}
		sidesChange := slices.ContainsFunc(stage.Sides, func(side plan.Side) bool { return loop.Changes(side.Inputs, side.Fed) })
		for s := range stage.Sources {
			source := &stage.Sources[s]
			code := codeOf(job, stage, source.Mapper, stage.Shuffle.Combiner)
			seesRound := code != "" && (sidesChange || mentions(code, roundWords))
			source.Steady = !loop.Changes(source.Inputs, source.Fed) && !seesRound
		}
	}
}

// codeOf is the text of some of a stage's commands and of their variables. It is empty if none is a process.
func codeOf(job *plan.Job, stage *plan.Stage, commands ...*plan.Command) string {
	var texts []string
	for _, command := range processes(commands...) {
		texts = append(texts, command.String())
	}
	if texts == nil {
		return ""
	}
	texts = slices.AppendSeq(texts, maps.Values(job.Environment.Values))
	return strings.Join(slices.AppendSeq(texts, maps.Values(stage.Env)), "\n")
}

func mentions(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

package plan

import "slices"

// A Loop is the stages that one Repeat covers. It is nil outside any loop.
type Loop []Stage

// LoopOf gives the loop that holds a stage.
func (j *Job) LoopOf(stage int) Loop {
	for end := stage; end < len(j.Stages); end++ {
		repeat := j.Stages[end].Repeat
		if repeat == nil {
			continue
		}
		start := end
		if repeat.From != "" {
			start = j.StageNamed(repeat.From)
		}
		if start > stage {
			break
		}
		return j.Stages[start : end+1]
	}
	return nil
}

// StageNamed gives a stage's index, or -1.
func (j *Job) StageNamed(name string) int {
	return slices.IndexFunc(j.Stages, func(stage Stage) bool { return stage.Name == name })
}

// VariesByRound reports whether a source or a side may be other files from one round to the next.
func (l Loop) VariesByRound(inputs []Input, fed bool) bool {
	return fed || slices.ContainsFunc(inputs, func(input Input) bool {
		return input.Stage != "" && slices.ContainsFunc(l, func(stage Stage) bool { return stage.Name == input.Stage })
	})
}

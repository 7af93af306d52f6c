package plan

import "slices"

// A Loop is the stages that one Repeat runs in each round.
type Loop []Stage

// LoopOf returns the loop that contains the stage with the given index, or nil.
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

// StageNamed returns the index of the stage with the given name, or -1.
func (j *Job) StageNamed(name string) int {
	return slices.IndexFunc(j.Stages, func(stage Stage) bool { return stage.Name == name })
}

// VariesByRound reports whether a source or side input can differ between rounds: it receives feedback, or reads a
// stage of the loop.
func (l Loop) VariesByRound(inputs []Input, fed bool) bool {
	return fed || slices.ContainsFunc(inputs, func(input Input) bool {
		return input.Stage != "" && slices.ContainsFunc(l, func(stage Stage) bool { return stage.Name == input.Stage })
	})
}

// HasSteps reports whether the job has more than one step, not counting auxiliary and export stages.
func (j *Job) HasSteps() bool {
	isStep := func(stage Stage) bool { return !stage.Auxiliary && stage.Exports == "" }
	return slices.ContainsFunc(j.Stages[slices.IndexFunc(j.Stages, isStep)+1:], isStep)
}

// Reads returns the names of the stages that this one reads, as sources or side inputs.
func (s *Stage) Reads() []string {
	var inputs []Input
	for _, source := range s.Sources {
		inputs = append(inputs, source.Inputs...)
	}
	for _, side := range s.Sides {
		inputs = append(inputs, side.Inputs...)
	}
	var names []string
	for _, input := range inputs {
		if input.Stage != "" && !slices.Contains(names, input.Stage) {
			names = append(names, input.Stage)
		}
	}
	return names
}

// Commands returns those of the stage's mappers, combiner and reducer that are set.
func (s *Stage) Commands() (commands []*Command) {
	for _, source := range s.Sources {
		commands = append(commands, source.Mapper)
	}
	if s.Shuffle != nil {
		commands = append(commands, s.Shuffle.Combiner, s.Shuffle.Reducer)
	}
	return slices.DeleteFunc(commands, func(command *Command) bool { return command == nil })
}

// WithStage returns a copy of the job with one stage modified. The change function may set fields of the stage, of
// its sources and of its shuffle.
func (j *Job) WithStage(index int, change func(*Stage)) *Job {
	job := *j
	job.Stages = slices.Clone(j.Stages)
	stage := &job.Stages[index]
	stage.Sources = slices.Clone(stage.Sources)
	if stage.Shuffle != nil {
		stage.Shuffle = new(*stage.Shuffle)
	}
	change(stage)
	return &job
}

// DropTotalOrder removes the stage's total order and the side input that holds its sample, so that it can run without
// its sampling stage.
func (s *Stage) DropTotalOrder() {
	if s.Shuffle != nil && s.Shuffle.Total != nil {
		s.Sides = slices.DeleteFunc(slices.Clone(s.Sides), func(side Side) bool { return side.Name == s.Shuffle.Total.Sample })
		s.Shuffle.Total = nil
	}
}

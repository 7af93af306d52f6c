package plan

import "slices"

// SkippedFolder starts the name of each Part that lists skipped lines. Any stage's are published.
const SkippedFolder = "_skipped/"

// HasSteps reports whether users know the job as several steps.
func (j *Job) HasSteps() bool {
	return slices.ContainsFunc(j.Stages[:len(j.Stages)-1], func(stage Stage) bool { return !stage.Auxiliary })
}

// Reads names the stages whose results the stage takes, in sources or sides.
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

// WithStage gives a copy of the job, in which change may set fields of one stage, of its sources
// and of its shuffle.
func (j *Job) WithStage(index int, change func(*Stage)) *Job {
	job := *j
	job.Stages = slices.Clone(j.Stages)
	stage := &job.Stages[index]
	if stage.Sources = slices.Clone(stage.Sources); stage.Shuffle != nil {
		stage.Shuffle = new(*stage.Shuffle)
	}
	change(stage)
	return &job
}

// DropTotalOrder makes the stage do without the sample that its sampler would take.
func (s *Stage) DropTotalOrder() {
	if s.Shuffle != nil && s.Shuffle.Total != nil {
		s.Sides = slices.DeleteFunc(slices.Clone(s.Sides), func(side Side) bool { return side.Name == s.Shuffle.Total.Sample })
		s.Shuffle.Total = nil
	}
}

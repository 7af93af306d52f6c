package plan

import "slices"

// SkippedFolder starts the name of each Part that lists skipped lines. Any stage's are published.
const SkippedFolder = "_skipped/"

// HasSteps reports whether users know the job as several steps.
func (j *Job) HasSteps() bool {
	return slices.ContainsFunc(j.Stages[:len(j.Stages)-1], func(stage Stage) bool { return !stage.Auxiliary })
}

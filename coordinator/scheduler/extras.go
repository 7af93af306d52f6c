package scheduler

import (
	"slices"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// This file tracks what a job publishes besides its last stage's result: the results of stages with Publish, the files
// that tasks wrote to $SLUICE_OUTPUT_DIR, and the lists of skipped lines.

// noteTaskFiles records the files that a task's winning attempt wrote to $SLUICE_OUTPUT_DIR. It returns an error if
// another task of the round wrote one of the same paths, so that the job fails without waiting for the stage to
// finish.
func (t *task) noteTaskFiles() *fault.Error {
	st := t.stage
	for _, part := range t.winner.parts {
		if !part.IsTaskFile() {
			continue
		}
		if st.job.plan.Output.SingleFile {
			return fault.New(fault.Final, "a task wrote $SLUICE_OUTPUT_DIR/%s, but single_file makes the output one file", part.Name).
				WithNext("remove single_file, or do not write the file")
		}
		// The owner may have been rerun since, and no longer have the file.
		owner := st.fileOwners[part.Name]
		if owner != nil && owner != t && owner.winner != nil && slices.ContainsFunc(owner.winner.parts, func(other plan.Part) bool { return other.Name == part.Name }) {
			return fault.New(fault.Final, "two tasks wrote $SLUICE_OUTPUT_DIR/%s: %s and %s", part.Name, protocol.TaskName(owner.group.kind, owner.index), t.name()).
				WithNext(plan.FileNameAdvice)
		}
		st.fileOwners[part.Name] = t
	}
	if len(st.fileOwners)+st.job.taskFiles > plan.MaxFilesPerJob {
		return fault.New(fault.Final, "the job wrote more than the limit of %d files to $SLUICE_OUTPUT_DIR", plan.MaxFilesPerJob).
			WithNext("pack each task's files into an archive, or print their content as lines")
	}
	return nil
}

// takeExtras gives the job those files of a finished round that are published but are not input to later stages: files
// from $SLUICE_OUTPUT_DIR, and lists of skipped lines.
func (st *stage) takeExtras() {
	j := st.job
	st.taskFiles, st.fileOwners = nil, map[string]*task{}
	for _, part := range st.parts {
		if !part.IsResult() {
			j.extras = append(j.extras, part)
		}
		if part.IsTaskFile() {
			st.taskFiles = append(st.taskFiles, part)
		}
	}
	st.parts = slices.DeleteFunc(st.parts, func(part plan.Part) bool { return !part.IsResult() })
	j.taskFiles += len(st.taskFiles)
	if len(st.taskFiles) > 0 {
		j.checkNames(j.extras)
	}
}

// checkNames fails the job if the files cannot share one output.
func (j *job) checkNames(parts []plan.Part) {
	if problem, advice := plan.NameConflict(parts); problem != "" {
		j.fail(fault.New(fault.Final, "%s", problem).WithNext(advice))
	}
}

// outputParts returns all the files to commit, under their final names.
func (j *job) outputParts() []plan.Part {
	parts := slices.Concat(j.stages[len(j.stages)-1].parts, j.extras)
	for _, st := range j.stages {
		if st.plan.Publish == "" {
			continue
		}
		for _, part := range st.parts {
			part.Name, part.Kind = st.plan.Publish+"/"+part.Name, plan.PublishedPart
			parts = append(parts, part)
		}
	}
	if j.plan.ToStdout {
		return slices.DeleteFunc(parts, plan.Part.IsTaskFile)
	}
	return parts
}

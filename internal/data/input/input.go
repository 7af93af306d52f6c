// Package input turns a stage's sources into splits, and a split into the records that a mapper reads.
//
// Lay lists, pins and recognises the files, and finds the exact byte at which each split's first record starts.
// Feed then has a plain range to read, and fails if a file is no longer the one that was pinned or hashed.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// errEnough ends a walk early.
var errEnough = errors.New("one file is enough")

// Check refuses a job with an input that is missing or lies in the output. It stops at each input's
// first file; Lay refuses what lies beyond.
func Check(ctx context.Context, job *plan.Job) error {
	l := lister{folder: job.Folder}
	checkFirst := func(file storage.Info) error {
		return cmp.Or(l.checkOutside(ctx, job.Output.Location, []storage.Info{file}), errEnough)
	}
	for i, stage := range job.Stages {
		if err := l.checkStage(ctx, &stage, checkFirst); err != nil {
			return inStep(job, &job.Stages[i], err)
		}
	}
	return nil
}

func (l *lister) checkStage(ctx context.Context, stage *plan.Stage, found func(storage.Info) error) error {
	check := func(inputs []plan.Input, rules listRules) error {
		for _, input := range inputs {
			if input.Stage != "" {
				continue
			}
			if err := l.newWalker(inputs, rules).walk(ctx, input, found); err != nil && !errors.Is(err, errEnough) {
				return err
			}
		}
		return nil
	}
	for _, source := range stage.Sources {
		if err := checkFormat(source.Format); err != nil {
			return err
		}
		if err := check(source.Inputs, rulesOfSource(&source)); err != nil {
			return err
		}
	}
	for _, side := range stage.Sides {
		if err := check(side.Inputs, rulesOfSide(side)); err != nil {
			return inSide(side, err)
		}
	}
	return nil
}

// Plan lists a stage's input as it is now, and cuts it into tasks for a cluster with so many slots.
func (e Earlier) Plan(ctx context.Context, job *plan.Job, stage, clusterSlots int) (*plan.Layout, error) {
	l := stageLister{
		lister: lister{folder: job.Folder, room: plan.MaxInputFiles}, Earlier: e,
		job: job, stage: &job.Stages[stage], loop: job.LoopOf(stage),
	}
	layout, err := l.lay(ctx, clusterSlots)
	if err != nil {
		return nil, inStep(job, l.stage, err)
	}
	layout.Warnings = l.warnings
	return layout, nil
}

// checkOutside refuses an output that holds an input, which replacing the output would remove.
func (l *lister) checkOutside(ctx context.Context, output string, files []storage.Info) error {
	s, err := stores.For(output)
	if err != nil {
		return err
	}
	if _, err := s.Stat(ctx, output); err != nil {
		return ctx.Err() // Nothing is there. Any other trouble is for the output's own checks to report.
	}
	target, err := s.Resolve(ctx, output)
	if err != nil {
		return err
	}
	var lastFolder string
	for _, file := range files {
		folder := storage.Parent(file.Location)
		if folder == lastFolder && !file.Link {
			continue
		}
		resolved, err := stores.Resolve(ctx, file.Location)
		if err != nil {
			return err
		}
		if _, inside := storage.Within(target, resolved); inside {
			short := storage.Shorten(l.folder, output)
			return refusal(fmt.Sprintf("choose another output; or, if that is an earlier result and no data, add exclude = [%q]", short),
				"the output may not hold an input, but %s holds %s", short, l.short(file))
		}
		if !file.Link {
			lastFolder = folder
		}
	}
	return nil
}

// Package preview implements `sluice plan`. It runs each stage's listing, as a real run would, and reports the
// files, splits and tasks without running any command.
package preview

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sluice/coordinator/retention"
	"sluice/executor/task"
	"sluice/internal/data/input"
	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage/stores"
)

// A Job is what a run would do now.
type Job struct {
	Name   string `json:"name"`
	Output string `json:"output"`
	Slots  int    `json:"slots"`
	// Pool is the one that the job names, if any.
	Pool     string        `json:"pool,omitempty"`
	Steps    []StepPreview `json:"steps"`
	Warnings []string      `json:"warnings"`
	// Removes lists the old outputs that keep_outputs would remove after a success.
	Removes []string `json:"removes,omitempty"`
}

// A StepPreview is a stage's tasks, as far as they can be known.
type StepPreview struct {
	Name string `json:"name"`
	// After names the steps whose results this step maps. Files, Bytes and Maps cover only its other input.
	After []string `json:"after"`
	Files int      `json:"files"`
	Bytes int64    `json:"bytes"`
	Maps  int      `json:"maps"`
	// Reducers is nil if it depends on the size of those results.
	Reducers    *int     `json:"reducers"`
	WhyMaps     []string `json:"why_maps"`
	WhyReducers string   `json:"why_reducers"`
	Needs       Needs    `json:"needs"`
	// Notes describe side inputs, loops and sampling.
	Notes  []string `json:"notes"`
	Splits []Split  `json:"splits"`
}

// A Split is one map's input.
type Split struct {
	Task  string `json:"task"`
	Bytes int64  `json:"bytes"`
	// Input describes the Pieces in words.
	Input  string  `json:"input"`
	Pieces []Piece `json:"pieces"`
}

// A Piece is the stored bytes of a file from Start up to End.
type Piece struct {
	File  string `json:"file"`
	Start int64  `json:"start"`
	End   int64  `json:"end"`
}

// Of previews a job for a local run's machine, or for a cluster's.
func Of(ctx context.Context, job *plan.Job, machines []protocol.Machine) (Job, error) {
	whole := Job{Name: job.Name, Output: job.Output.Location, Pool: job.Pool, Warnings: []string{}}
	for _, machine := range machines {
		whole.Slots += machine.Slots
	}
	var listing task.Attempt
	listing.Results = map[string][]plan.File{}
	for i := range job.Stages {
		stage := &job.Stages[i]
		listing.Results[stage.Name] = nil
		if stage.Auxiliary || stage.Exports != "" {
			continue
		}
		listing.Plan, listing.Stage, listing.ClusterSlots = job.WithStage(i, (*plan.Stage).DropTotalOrder), i, whole.Slots
		needs, warnings := needsOf(job, stage, machines)
		listing.MapsAtOnce = needs.MapsAtOnce
		layout, err := new(task.Runner).List(ctx, listing)
		if err != nil {
			return Job{}, err
		}
		whole.Steps = append(whole.Steps, stepOf(job, stage, layout, whole.Slots, needs))
		whole.Warnings = append(append(whole.Warnings, warnings...), layout.Warnings...)
	}
	if job.Output.IfExists == plan.Fail && exists(ctx, job.Output.Location) {
		whole.Warnings = append(whole.Warnings, "the output exists; a run is refused unless that is an empty folder, or if_exists is set")
	}
	removes, warnings := retention.Expired(ctx, job, time.Now())
	whole.Removes, whole.Warnings = removes, append(whole.Warnings, warnings...)
	return whole, nil
}

func exists(ctx context.Context, location string) bool {
	files, err := stores.For(location)
	if err == nil {
		_, err = files.Stat(ctx, location)
	}
	return location != "" && err == nil
}

func stepOf(job *plan.Job, stage *plan.Stage, layout *plan.Layout, slots int, needs Needs) StepPreview {
	why := splitter.Explain(stage, layout, slots, needs.MapsAtOnce, job.Incremental)
	step := StepPreview{
		Name: stage.Name, Needs: needs, After: append([]string{}, (&plan.Stage{Sources: stage.Sources}).Reads()...),
		Files: layout.Files, Bytes: layout.Bytes, Maps: len(layout.Splits), Reducers: &layout.Reducers,
		WhyMaps: []string{}, WhyReducers: why.Reducers, Notes: append(notes(stage, layout), outputNotes(job, stage)...), Splits: []Split{},
	}
	explained := -1
	for i, split := range layout.Splits {
		shown := Split{Task: protocol.TaskName(protocol.Map, i), Bytes: split.Size(), Input: input.Describe(split, job.Folder)}
		for _, piece := range split.Pieces {
			shown.Pieces = append(shown.Pieces, Piece{piece.File.Location, piece.Start, piece.End})
		}
		step.Splits = append(step.Splits, shown)
		if split.Source == explained {
			continue
		}
		explained = split.Source
		for _, reason := range why.Maps[explained] {
			if len(stage.Sources) > 1 {
				reason = fmt.Sprintf("source %d: %s", explained+1, reason)
			}
			step.WhyMaps = append(step.WhyMaps, reason)
		}
	}
	if len(step.After) > 0 {
		later := "decided by the size of the result of step " + strings.Join(step.After, " and ")
		step.WhyMaps = append(step.WhyMaps, later)
		if stage.Shuffle != nil && stage.Shuffle.Reducers == 0 {
			step.Reducers, step.WhyReducers = nil, later
		}
	}
	return step
}

func notes(stage *plan.Stage, layout *plan.Layout) []string {
	notes := []string{}
	for i, files := range layout.Sides {
		side, size := stage.Sides[i], int64(0)
		for _, file := range files {
			size += file.File.Size
		}
		if steps := (&plan.Stage{Sides: stage.Sides[i : i+1]}).Reads(); len(steps) > 0 {
			notes = append(notes, fmt.Sprintf("side %s holds the result of step %s", side.Name, strings.Join(steps, " and ")))
		} else {
			notes = append(notes, fmt.Sprintf("side %s holds %d bytes", side.Name, size))
		}
	}
	if stage.Shuffle != nil && stage.Shuffle.Total != nil {
		notes = append(notes, "for total_order, the mapper first runs on a sample of each split if there are several reducers")
	}
	if repeat := stage.Repeat; repeat != nil {
		note := fmt.Sprintf("repeats for at most %d rounds", repeat.Max)
		if goal := repeat.Goal(); goal != nil {
			note += ", until " + goal.String()
		}
		notes = append(notes, note+"; these are the first round's tasks")
	}
	return notes
}

// outputNotes says where and in what format a step's result is published, by the step itself or by its export stages.
func outputNotes(job *plan.Job, step *plan.Stage) (notes []string) {
	for _, stage := range job.Stages {
		if stage.Name != step.Name && stage.Exports != step.Name {
			continue
		}
		var as string
		if table := stage.Sink.Table; table != nil && table.Format != "" {
			as = " as " + string(table.Format)
		}
		switch {
		case stage.Publish != "":
			notes = append(notes, "its result is published in "+stage.Publish+"/"+as)
		case stage.Exports != "" && job.Output.SingleFile:
			notes = append(notes, "one more task joins its parts into a single file"+as)
		case as != "":
			notes = append(notes, "its result is written"+as)
		}
	}
	return notes
}

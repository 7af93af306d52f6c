package check

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/executor/task"
	"sluice/internal/data/input"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A trial is one run of a step on the sample.
type trial struct {
	task.StageResult
	// The mapped field is the mappers' output, and answer is the output of the whole step.
	mapped, answer []string
}

// A variant is a way to run a step.
type variant struct {
	layout *plan.Layout
	// change, if set, alters the stage.
	change func(*plan.Stage)
	// retry numbers the attempts from 2, to catch code that depends on the attempt's number.
	retry bool
}

// template returns the Attempt that a stage's tasks are copied from, filled in with the results of the earlier stages.
func (c *checker) template(job *plan.Job, index int, earlier stageResults) task.Attempt {
	template := c.runner.Template(job, index, 1)
	template.Results, template.Feedback, template.Counters, template.ClusterSlots = earlier.results, earlier.feedback, earlier.counters, 1
	if earlier.feedback != nil {
		template.Round = 2
	}
	return template
}

func (c *checker) try(ctx context.Context, index int, earlier stageResults, v variant) (*trial, error) {
	template := c.template(c.job, index, earlier)
	template.Layout = v.layout
	if v.change != nil {
		template.Plan = c.job.WithStage(index, v.change)
	}
	echoes := make([]bytes.Buffer, len(v.layout.Splits))
	outcome, err := c.runner.RunStage(ctx, template, func(attempt *task.Attempt) {
		if v.retry {
			attempt.Number++
		}
		if attempt.Kind == protocol.Map {
			attempt.Tee = &echoes[attempt.Index]
		}
	})
	if err != nil {
		return nil, err
	}
	if problem, advice := plan.NameConflict(outcome.Parts); problem != "" {
		return nil, &task.Error{AttemptID: template.AttemptID, Err: fault.New(fault.Final, "%s", problem).WithNext(advice)}
	}
	made := &trial{StageResult: outcome}
	for i := range echoes {
		made.mapped = appendLines(made.mapped, echoes[i].String())
	}
	for _, file := range outcome.Files {
		text, err := os.ReadFile(file.Location)
		if err != nil {
			return nil, err
		}
		made.answer = appendLines(made.answer, string(text))
	}
	return made, nil
}

// taskFiles returns the names of the files that the trial's tasks wrote to $SLUICE_OUTPUT_DIR.
func (t *trial) taskFiles() (names []string) {
	for _, part := range t.Parts {
		if part.IsTaskFile() {
			names = append(names, part.Name)
		}
	}
	return names
}

func appendLines(lines []string, text string) []string {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// runUnchanged runs a step as the job defines it, on the given earlier results.
func (c *checker) runUnchanged(ctx context.Context, index int, earlier stageResults) (*trial, error) {
	taken, err := c.takeSample(ctx, index, earlier)
	if err != nil {
		return nil, err
	}
	return c.try(ctx, index, earlier, variant{layout: taken.whole})
}

// shuffleOnly runs the step's shuffle and reducer, modified by change, on the given lines as map output.
func (s *stepCheck) shuffleOnly(ctx context.Context, lines []string, change func(*plan.Stage)) (*trial, error) {
	var text []byte
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	file := plan.File{Location: filepath.Join(s.runner.Folder, "map-output"), Size: int64(len(text))}
	if err := os.WriteFile(file.Location, text, 0o600); err != nil {
		return nil, err
	}
	layout := *s.whole
	layout.Splits = []plan.Split{{Pieces: []plan.Piece{{File: file, End: file.Size}}}}
	return s.try(ctx, s.index, s.before, variant{layout: &layout, change: func(stage *plan.Stage) {
		stage.Sources = []plan.Source{{Format: plan.Format{Delimiter: "\n", Verbatim: true}}}
		change(stage)
	}})
}

const excerptLines, excerptBytes = 3, 200

func excerpt(stage string, lines []string) Excerpt {
	first := []string{}
	for _, line := range lines[:min(len(lines), excerptLines)] {
		first = append(first, abridge(line))
	}
	return Excerpt{Stage: stage, Count: len(lines), First: first}
}

func abridge(line string) string {
	if len(line) > excerptBytes {
		return strings.ToValidUTF8(line[:excerptBytes], "") + "..."
	}
	return line
}

// inputExcerpts shows what each source gives its mapper.
func (s *stepCheck) inputExcerpts(ctx context.Context) (glimpses []Excerpt, err error) {
	for i := range s.stage.Sources {
		var lines []string
		count := 0
		all := plan.Split{Source: i}
		for _, split := range s.whole.Splits {
			if split.Source != i {
				continue
			}
			for _, piece := range split.Pieces {
				all.Pieces = append(all.Pieces, plan.Piece{File: piece.File, End: piece.File.Size})
			}
			all.FromStage = split.FromStage
			_, err := input.EachRecord(ctx, s.stage.Sources[i].FormatOf(split), split, func(next input.Record) error {
				count++
				if len(lines) < excerptLines {
					lines = append(lines, string(next.Text))
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		seen := excerpt("input", lines)
		seen.Count = count
		all.Pieces = slices.Compact(all.Pieces)
		seen.From = input.DescribeInJob(s.job, s.index, 1, all)
		glimpses = append(glimpses, seen)
	}
	return glimpses, nil
}

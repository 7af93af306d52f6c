package web

import (
	"cmp"
	"slices"

	"sluice/internal/protocol"
)

const (
	maxPartitionBars = 200
	maxHeavyKeys     = 5
	maxStatusLines   = 8
)

// A stepDetail summarises a step's attempts. Its size does not grow with their number.
type stepDetail struct {
	Name string `json:"name"`
	// Sort is the progress of the reduce tasks' merge phase, which lasts until they feed their first line.
	Sort       protocol.PhaseStatus `json:"sort"`
	Statuses   []statusLine         `json:"statuses"`
	Partitions partitions           `json:"partitions"`
}

type statusLine struct {
	Task   string `json:"task"`
	Status string `json:"status"`
}

// partitions describes the input of the reduces that have finished.
type partitions struct {
	Finished    int   `json:"finished"`
	Lines       int64 `json:"lines"`
	MedianLines int64 `json:"median_lines"`
	// Each bar shows the largest of PerBar consecutive partitions.
	PerBar   int         `json:"per_bar"`
	Bars     []partition `json:"bars"`
	Heaviest []partition `json:"heaviest"`
}

type partition struct {
	Index    int               `json:"index"`
	Lines    int64             `json:"lines"`
	Bytes    int64             `json:"bytes"`
	Heaviest protocol.KeyCount `json:"heaviest,omitzero"`
}

func describeSteps(_ *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	// Keep only the attempts of each step's last stage. An earlier stage only samples the input.
	stages := map[string][]*protocol.Attempt{}
	for i := range attempts {
		a := &attempts[i]
		if known := stages[a.Step]; len(known) > 0 && known[0].Stage < a.Stage {
			stages[a.Step] = nil
		}
		stages[a.Step] = append(stages[a.Step], a)
	}
	details := make([]stepDetail, len(job.Status.Steps))
	for i, step := range job.Status.Steps {
		own := stages[step.Name]
		details[i] = stepDetail{step.Name, sortPhase(step, own), statusLines(own), measurePartitions(step.Reduce.Total, own)}
	}
	return details, nil
}

func sortPhase(step protocol.StepStatus, attempts []*protocol.Attempt) protocol.PhaseStatus {
	sorted, sorting := map[int]bool{}, map[int]bool{}
	for _, a := range attempts {
		switch {
		case a.Kind != protocol.Reduce:
		case a.State == protocol.AttemptSucceeded || (a.Phase == protocol.PhaseRunning && a.Progress > 0):
			sorted[a.Index] = true
		case a.Phase == protocol.PhaseRunning:
			sorting[a.Index] = true
		}
	}
	// The status may be newer than the attempts.
	phase := protocol.PhaseStatus{Total: step.Reduce.Total, Done: min(max(len(sorted), step.Reduce.Done), step.Reduce.Total)}
	phase.Running = min(len(sorting), phase.Total-phase.Done)
	phase.Progress = float64(phase.Done) / float64(max(phase.Total, 1))
	return phase
}

func statusLines(attempts []*protocol.Attempt) []statusLine {
	lines := []statusLine{}
	for _, a := range attempts {
		if a.State == protocol.AttemptRunning && a.Status != "" && len(lines) < maxStatusLines {
			lines = append(lines, statusLine{a.Task(), a.Status})
		}
	}
	return lines
}

func measurePartitions(reducers int, attempts []*protocol.Attempt) partitions {
	perBar := max(1, (reducers+maxPartitionBars-1)/maxPartitionBars)
	p := partitions{PerBar: perBar, Bars: make([]partition, (reducers+perBar-1)/perBar), Heaviest: []partition{}}
	for i := range p.Bars {
		p.Bars[i].Index = i * perBar
	}
	var sizes []int64
	for _, a := range attempts {
		if a.Kind != protocol.Reduce || a.State != protocol.AttemptSucceeded || a.Index >= reducers {
			continue
		}
		one := partition{a.Index, a.Lines, a.Bytes, a.HotKey}
		sizes, p.Lines = append(sizes, a.Lines), p.Lines+a.Lines
		if bar := &p.Bars[a.Index/perBar]; one.Lines > bar.Lines {
			*bar = one
		}
		if a.HotKey.Records > 0 {
			p.Heaviest = append(p.Heaviest, one)
		}
	}
	p.Finished = len(sizes)
	if p.Finished > 0 {
		slices.Sort(sizes)
		p.MedianLines = sizes[len(sizes)/2]
	}
	slices.SortStableFunc(p.Heaviest, func(a, b partition) int { return cmp.Compare(b.Heaviest.Records, a.Heaviest.Records) })
	p.Heaviest = p.Heaviest[:min(len(p.Heaviest), maxHeavyKeys)]
	return p
}

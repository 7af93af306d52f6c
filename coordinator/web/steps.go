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
	// A reduce is sure to notice only the keys that have at least one in noticedShare of its lines.
	noticedShare = 500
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

// partitions describes the input of the reduces that have measured it, in a loop those of the latest round.
type partitions struct {
	// Measured counts the reduces that the figures cover. Some of them have Finished, and some are only Estimated.
	Measured    int   `json:"measured"`
	Finished    int   `json:"finished"`
	Estimated   int   `json:"estimated"`
	Lines       int64 `json:"lines"`
	MedianLines int64 `json:"median_lines"`
	// Each bar shows the largest of PerBar consecutive partitions.
	PerBar   int         `json:"per_bar"`
	Bars     []partition `json:"bars"`
	Heaviest []partition `json:"heaviest"`
}

type partition struct {
	Index     int               `json:"index"`
	Lines     int64             `json:"lines"`
	Bytes     int64             `json:"bytes"`
	Heaviest  protocol.KeyCount `json:"heaviest,omitzero"`
	Measured  bool              `json:"measured"`
	Estimated bool              `json:"estimated,omitempty"`

	finished bool
}

func describeSteps(_ *call, job protocol.Job, attempts []protocol.Attempt) (any, error) {
	rounds, stages := map[string]int{}, map[string][]*protocol.Attempt{}
	for _, step := range job.Status.Steps {
		rounds[step.Name] = max(step.Round, 1)
	}
	for i := range attempts {
		if a := &attempts[i]; !a.Sample && a.Round == rounds[a.Step] {
			stages[a.Step] = append(stages[a.Step], a)
		}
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
		case a.State == protocol.AttemptSucceeded || (a.Phase == protocol.PhaseRunning && (a.Progress > 0 || a.Lines > 0)):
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

// latestSizes measures each partition by its winning attempt, or else by the last one that has figures.
func latestSizes(reducers int, attempts []*protocol.Attempt) []partition {
	all := make([]partition, reducers)
	for _, a := range attempts {
		won := a.State == protocol.AttemptSucceeded
		if a.Kind == protocol.Reduce && a.Index < reducers && !all[a.Index].finished && (won || a.Lines > 0) {
			all[a.Index] = partition{Index: a.Index, Lines: a.Lines, Bytes: a.Bytes, Heaviest: a.HotKey, Measured: true, Estimated: a.Estimated, finished: won}
		}
	}
	return slices.DeleteFunc(all, func(one partition) bool { return !one.Measured })
}

func measurePartitions(reducers int, attempts []*protocol.Attempt) partitions {
	perBar := max(1, (reducers+maxPartitionBars-1)/maxPartitionBars)
	p := partitions{PerBar: perBar, Bars: make([]partition, (reducers+perBar-1)/perBar), Heaviest: []partition{}}
	for i := range p.Bars {
		p.Bars[i].Index = i * perBar
	}
	var sizes []int64
	for _, one := range latestSizes(reducers, attempts) {
		sizes, p.Lines = append(sizes, one.Lines), p.Lines+one.Lines
		if one.finished {
			p.Finished++
		} else if one.Estimated {
			p.Estimated++
		}
		if lines := one.Heaviest.Records; lines < 2 || lines*noticedShare < one.Lines { // A key with one line is not heavy.
			one.Heaviest = protocol.KeyCount{}
		}
		if bar := &p.Bars[one.Index/perBar]; !bar.Measured || one.Lines > bar.Lines {
			*bar = one
		}
		if one.Heaviest.Records > 0 {
			p.Heaviest = append(p.Heaviest, one)
		}
	}
	p.Measured = len(sizes)
	if p.Measured > 0 {
		slices.Sort(sizes)
		p.MedianLines = (sizes[(len(sizes)-1)/2] + sizes[len(sizes)/2]) / 2
	}
	slices.SortStableFunc(p.Heaviest, func(a, b partition) int { return cmp.Compare(b.Heaviest.Records, a.Heaviest.Records) })
	p.Heaviest = p.Heaviest[:min(len(p.Heaviest), maxHeavyKeys)]
	return p
}

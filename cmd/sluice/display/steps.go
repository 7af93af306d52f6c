package display

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// shownSteps keeps a long pipeline's summary within a screen, and titlesInLine a progress line within a row.
const shownSteps, titlesInLine = 20, 3

func inState(steps []protocol.StepStatus, state protocol.State) []protocol.StepStatus {
	return slices.DeleteFunc(slices.Clone(steps), func(step protocol.StepStatus) bool { return step.State != state })
}

// stepTitle is empty for a job's only step, outside a loop.
func stepTitle(step protocol.StepStatus, named bool) string {
	var parts []string
	if named {
		parts = append(parts, "step "+terminal.Escape(step.Name))
	}
	if step.Round > 0 {
		parts = append(parts, fmt.Sprintf("round %d of at most %d", step.Round, step.MaxRounds))
	}
	return strings.Join(parts, ", ")
}

// underWay ends a line of progress with the steps and rounds that are running.
func underWay(steps []protocol.StepStatus) string {
	var titles []string
	for _, step := range inState(steps, protocol.Running) {
		if title := stepTitle(step, len(steps) > 1); title != "" {
			titles = append(titles, title)
		}
	}
	if len(titles) == 0 {
		return ""
	}
	return ": " + strings.Join(abridgedList(titles, titlesInLine), "; ")
}

// work is the part of a summary that counts tasks and rounds.
func work(steps []protocol.StepStatus) string {
	if len(steps) == 1 {
		return Field("tasks", stepWork(steps[0]))
	}
	var lines []string
	for _, step := range steps {
		lines = append(lines, step.Name+": "+stepWork(step))
	}
	return Field("steps", strings.Join(abridgedList(lines, shownSteps), "\n"))
}

func stepWork(step protocol.StepStatus) string {
	if step.Cached {
		return "reused from the cache"
	}
	if step.Round > 0 {
		return Count(step.Round, "round") + "; in the last, " + tasks([]protocol.StepStatus{step}) + ranAgain(step)
	}
	return tasks([]protocol.StepStatus{step}) + ranAgain(step)
}

// ranAgain ends a step's line with why it could not reuse earlier work, if that is known.
func ranAgain(step protocol.StepStatus) string {
	if step.RerunReason == "" {
		return ""
	}
	return "; ran again: " + terminal.Escape(step.RerunReason)
}

func abridgedList(items []string, most int) []string {
	if more := len(items) - most; more > 1 {
		return append(items[:most], fmt.Sprintf("and %d more", more))
	}
	return items
}

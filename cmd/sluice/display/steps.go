package display

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// shownSteps limits the steps in a summary, and titlesInLine those named in one line of progress.
const shownSteps, titlesInLine = 20, 3

func inState(steps []protocol.StepStatus, state protocol.State) []protocol.StepStatus {
	return slices.DeleteFunc(slices.Clone(steps), func(step protocol.StepStatus) bool { return step.State != state })
}

// stepTitle names a step and its round. It is empty for a job with one step and no loop.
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

// runningSteps returns the suffix of a progress line that names the running steps and rounds.
func runningSteps(steps []protocol.StepStatus) string {
	var titles []string
	for _, step := range inState(steps, protocol.Running) {
		if title := stepTitle(step, len(steps) > 1); title != "" {
			titles = append(titles, title)
		}
	}
	if len(titles) == 0 {
		return ""
	}
	return ": " + strings.Join(truncateList(titles, titlesInLine), "; ")
}

// taskSummary formats the lines of a summary that count tasks and rounds.
func taskSummary(steps []protocol.StepStatus) string {
	if len(steps) == 1 {
		return Field("tasks", stepTasks(steps[0]))
	}
	var lines []string
	for _, step := range steps {
		lines = append(lines, step.Name+": "+stepTasks(step))
	}
	return Field("steps", strings.Join(truncateList(lines, shownSteps), "\n"))
}

func stepTasks(step protocol.StepStatus) string {
	if step.Cached {
		return "reused from the cache"
	}
	if step.Round > 0 {
		return Count(step.Round, "round") + "; in the last, " + tasks([]protocol.StepStatus{step}) + rerunReason(step)
	}
	return tasks([]protocol.StepStatus{step}) + rerunReason(step)
}

// rerunReason returns the suffix that says why a step could not reuse earlier work, if that is known.
func rerunReason(step protocol.StepStatus) string {
	if step.RerunReason == "" {
		return ""
	}
	return "; ran again: " + terminal.Escape(step.RerunReason)
}

func truncateList(items []string, most int) []string {
	if more := len(items) - most; more > 1 {
		return append(items[:most], fmt.Sprintf("and %d more", more))
	}
	return items
}

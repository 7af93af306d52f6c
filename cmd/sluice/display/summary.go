package display

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/internal/fault"

	"sluice/internal/counter"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// These limits keep the summary within a screen or so.
const shownCounters, shownRemoved = 30, 10

// Summary writes the closing lines of a job that succeeded or was skipped.
func Summary(w io.Writer, status protocol.Status) {
	name := terminal.Escape(status.Name)
	if status.State == protocol.Skipped {
		reason := "already finished"
		if status.UpToDate {
			reason = "up to date"
		}
		_, _ = fmt.Fprintf(w, "sluice: job %s skipped: %s is %s\n", name, terminal.Escape(status.Output), reason)
		return
	}
	c := status.Counters
	text := fmt.Sprintf("sluice: job %s succeeded in %s\n", name, shortDuration(status.Elapsed)) +
		Field("input", Count(c[counter.InputFiles], "file")+", "+volume(c[counter.InputLines], c[counter.InputBytes])) +
		taskSummary(status.Steps) +
		Field("output", terminal.Escape(status.Output)+": "+volume(c[counter.OutputLines], c[counter.OutputBytes])) +
		Locations("removed", status.Removed, shownRemoved) +
		Field("time", timeSpent(status)) +
		Field("counters", userCounters(c))
	for _, warning := range status.Warnings {
		text += Field("warning", warning)
	}
	_, _ = io.WriteString(w, text)
}

// timeSpent formats processor time summed over all tasks, which may exceed the job's elapsed time.
func timeSpent(status protocol.Status) string {
	text := fmt.Sprintf("processor: %s in your commands, %s in the engine", shortDuration(status.CommandTime), shortDuration(status.Spent.Engine))
	switch ran := status.Spent.Commands; {
	case status.Spent.Engine == 0:
		return ""
	case ran > 2*status.CommandTime+time.Second:
		return text + fmt.Sprintf("; the commands ran for %s, mostly waiting", shortDuration(ran))
	default:
		return text
	}
}

func volume(lines, bytes int64) string { return Count(lines, "line") + ", " + Bytes(bytes) }

func tasks(steps []protocol.StepStatus) string {
	var mappers, reused, reducers int
	for _, step := range steps {
		mappers, reducers, reused = mappers+step.Map.Total, reducers+step.Reduce.Total, reused+step.Reused
	}
	text := Count(mappers, "map")
	if reused > 0 {
		text += " (" + Number(int64(reused)) + " reused)"
	}
	if reducers > 0 {
		text += ", " + Count(reducers, "reducer")
	}
	for _, setback := range setbacks(steps...) {
		text += ", " + setback
	}
	return text
}

// setbacks counts the attempts that failed, were lost or were preempted, with a phrase for each kind that occurred.
func setbacks(steps ...protocol.StepStatus) (phrases []string) {
	var failed, lost, preempted int
	for _, step := range steps {
		failed, lost, preempted = failed+step.Retries-step.Lost, lost+step.Lost, preempted+step.Preempted
	}
	add := func(n int, noun string) {
		if n > 0 {
			phrases = append(phrases, Count(n, noun))
		}
	}
	add(failed, "failed attempt")
	add(lost, "lost attempt")
	add(preempted, "preempted attempt")
	return phrases
}

// userCounters lists what the job's commands counted, a line each.
func userCounters(all counter.Set) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if group, name, ok := counter.SplitUserKey(key); ok && !counter.IsDigit(key) {
			lines = append(lines, fmt.Sprintf("%s.%s = %s", group, name, Number(all[key])))
		}
	}
	if more := len(lines) - shownCounters; more > 1 {
		lines = append(lines[:shownCounters], fmt.Sprintf("and %d more, which --json and _SUCCESS list", more))
	}
	return strings.Join(lines, "\n")
}

// Replayed writes the closing lines of a replayed task that succeeded.
func Replayed(w io.Writer, task string, counters counter.Set) {
	_, _ = io.WriteString(w, "sluice: "+terminal.Escape(task)+" succeeded\n"+Field("counters", userCounters(counters)))
}

// Failure writes an error's message, followed by each detail that is known.
func Failure(w io.Writer, failure *fault.Error) {
	headline, rest, _ := strings.Cut(failure.Message, "\n")
	_, _ = io.WriteString(w, "sluice: "+terminal.Escape(headline)+"\n"+Field("", rest)+failureDetails(failure))
}

func failureDetails(failure *fault.Error) string {
	return Field("command", elideMiddle(failure.Command)) + Field("cause", failure.Cause) + Field("input", failure.Input) +
		Field("stderr", failure.Stderr) + Field("next", failure.Next) + Field("resume", failure.Resume)
}

// elideMiddle shortens a long script to its first and last lines.
func elideMiddle(command string) string {
	const keptLines, keptRunes = 3, 200
	if lines := strings.Split(command, "\n"); len(lines) > 2*keptLines+1 {
		command = strings.Join(slices.Replace(lines, keptLines, len(lines)-keptLines, "..."), "\n")
	}
	if runes := []rune(command); len(runes) > 3*keptRunes {
		command = string(runes[:keptRunes]) + " ... " + string(runes[len(runes)-keptRunes:])
	}
	return command
}

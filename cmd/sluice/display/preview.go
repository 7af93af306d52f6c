package display

import (
	"fmt"
	"io"
	"strings"

	"sluice/cmd/sluice/preview"
	"sluice/internal/frontend/terminal"
)

// shownSplits keeps a step's tasks within a screen.
const shownSplits = 12

// Preview writes what a run would do. It lists every split if all is set.
func Preview(w io.Writer, job preview.Job, all bool) error {
	var text strings.Builder
	fmt.Fprintf(&text, "job %s, on %s\n", terminal.Escape(job.Name), Count(job.Slots, "slot"))
	for _, step := range job.Steps {
		if len(job.Steps) > 1 {
			fmt.Fprintf(&text, "step %s\n", terminal.Escape(step.Name))
		}
		text.WriteString(Field("input", stepInput(step)) + Field("maps", stepMaps(step)) + Field("splits", splits(step.Splits, all)))
		reducers := step.WhyReducers
		if step.Reducers != nil {
			reducers = Number(int64(*step.Reducers)) + ": " + reducers
		}
		text.WriteString(Field("reducers", reducers) + Field("also", strings.Join(step.Notes, "\n")))
	}
	text.WriteString(Field("output", terminal.Escape(job.Output)))
	for _, warning := range job.Warnings {
		text.WriteString(Field("warning", warning))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func stepInput(step preview.StepPreview) string {
	var inputs []string
	if step.Files > 0 || len(step.After) == 0 {
		inputs = append(inputs, Count(step.Files, "file")+", "+Bytes(step.Bytes))
	}
	for _, name := range step.After {
		inputs = append(inputs, "step:"+name)
	}
	return strings.Join(inputs, "; ")
}

func stepMaps(step preview.StepPreview) string {
	why, maps := strings.Join(step.WhyMaps, "\n"), Number(int64(step.Maps))
	switch {
	case len(step.After) == 0 && step.Maps == 0:
		return maps
	case len(step.After) == 0:
		return maps + ": " + why
	case step.Maps > 0:
		return maps + " and more: " + why
	default:
		return why
	}
}

func splits(splits []preview.Split, all bool) string {
	var lines []string
	for _, split := range splits {
		if more := len(splits) - len(lines); !all && len(lines) == shownSplits && more > 1 {
			lines = append(lines, fmt.Sprintf("and %s more, which --all lists", Number(int64(more))))
			break
		}
		lines = append(lines, fmt.Sprintf("%s %10s  %s", split.Task, Bytes(split.Bytes), terminal.Escape(split.Input)))
	}
	return strings.Join(lines, "\n")
}

package preview

import (
	"fmt"
	"io"
	"strings"

	"sluice/cmd/sluice/display"
	"sluice/internal/frontend/terminal"
)

// shownSplits limits the splits listed per step, to fit a screen.
const shownSplits = 12

// Print writes what a run would do. It lists every split if all is set.
func (job Job) Print(w io.Writer, all bool) error {
	var text strings.Builder
	fmt.Fprintf(&text, "job %s, on %s\n", terminal.Escape(job.Name), display.Count(job.Slots, "slot"))
	text.WriteString(display.Field("pool", job.Pool))
	for _, step := range job.Steps {
		if len(job.Steps) > 1 {
			fmt.Fprintf(&text, "step %s\n", terminal.Escape(step.Name))
		}
		text.WriteString(display.Field("input", stepInput(step)) + display.Field("needs", step.Needs.String()))
		text.WriteString(display.Field("maps", stepMaps(step)) + display.Field("splits", splits(step.Splits, all)))
		reducers := step.WhyReducers
		if step.Reducers != nil {
			reducers = display.Number(int64(*step.Reducers)) + ": " + reducers
		}
		text.WriteString(display.Field("reducers", reducers) + display.Field("also", strings.Join(step.Notes, "\n")))
	}
	text.WriteString(display.Field("output", terminal.Escape(job.Output)) + display.Locations("removes", job.Removes, len(job.Removes)))
	for _, warning := range job.Warnings {
		text.WriteString(display.Field("warning", warning))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func stepInput(step StepPreview) string {
	var inputs []string
	if step.Files > 0 || len(step.After) == 0 {
		inputs = append(inputs, display.Count(step.Files, "file")+", "+display.Bytes(step.Bytes))
	}
	for _, name := range step.After {
		inputs = append(inputs, "step:"+name)
	}
	return strings.Join(inputs, "; ")
}

func stepMaps(step StepPreview) string {
	why, maps := strings.Join(step.WhyMaps, "\n"), display.Number(int64(step.Maps))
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

func splits(splits []Split, all bool) string {
	var lines []string
	for _, split := range splits {
		if more := len(splits) - len(lines); !all && len(lines) == shownSplits && more > 1 {
			lines = append(lines, fmt.Sprintf("and %s more, which --all lists", display.Number(int64(more))))
			break
		}
		lines = append(lines, fmt.Sprintf("%s %10s  %s", split.Task, display.Bytes(split.Bytes), terminal.Escape(split.Input)))
	}
	return strings.Join(lines, "\n")
}

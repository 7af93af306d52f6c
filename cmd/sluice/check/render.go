package check

import (
	"io"
	"strings"

	"sluice/cmd/sluice/display"
	"sluice/internal/frontend/terminal"
)

// PrintSample writes a few lines of a check's sample at each point of each step.
func (report Report) PrintSample(w io.Writer) error {
	var text strings.Builder
	for _, step := range report.Steps {
		if len(report.Steps) > 1 {
			text.WriteString("step " + terminal.Escape(step.Name) + "\n")
		} else {
			text.WriteString("job " + terminal.Escape(report.Name) + "\n")
		}
		for _, seen := range step.Stages {
			heading := display.Count(seen.Count, "line")
			if seen.Stage == "files" {
				heading = display.Count(seen.Count, "file") + " in $SLUICE_OUTPUT_DIR"
			}
			if seen.From != "" {
				heading += " of " + terminal.Escape(seen.From)
			}
			for _, line := range seen.First {
				heading += "\n| " + terminal.Escape(line)
			}
			text.WriteString(display.Field(seen.Stage, heading))
		}
		text.WriteString(display.Field("passed", strings.Join(step.Passed, "; ")))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// PrintFindings writes a check's warnings and problems. It names their steps if the job has several.
func (report Report) PrintFindings(w io.Writer, hasSteps bool) {
	show := func(kind string, findings []*Finding) {
		for _, finding := range findings {
			failure := *finding.Error
			if step := "step " + finding.Step + ": "; hasSteps && !strings.HasPrefix(failure.Message, step) {
				failure.Message = step + failure.Message
			}
			failure.Message = kind + ": " + failure.Message
			display.Failure(w, &failure)
		}
	}
	show("warning", report.Warnings)
	show("check failed", report.Problems)
}

package display

import (
	"io"
	"strings"

	"sluice/cmd/sluice/check"
	"sluice/internal/frontend/terminal"
)

// Sample writes a few lines of a check's sample at each point of each step.
func Sample(w io.Writer, report check.Report) error {
	var text strings.Builder
	for _, step := range report.Steps {
		if len(report.Steps) > 1 {
			text.WriteString("step " + terminal.Escape(step.Name) + "\n")
		} else {
			text.WriteString("job " + terminal.Escape(report.Name) + "\n")
		}
		for _, seen := range step.Stages {
			heading := Count(seen.Count, "line")
			if seen.From != "" {
				heading += " of " + terminal.Escape(seen.From)
			}
			for _, line := range seen.First {
				heading += "\n| " + terminal.Escape(line)
			}
			text.WriteString(Field(seen.Stage, heading))
		}
		text.WriteString(Field("passed", strings.Join(step.Passed, "; ")))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Findings writes a check's warnings and problems. It names their steps if the job has several.
func Findings(w io.Writer, report check.Report, hasSteps bool) {
	tell := func(kind string, findings []*check.Finding) {
		for _, finding := range findings {
			told := *finding.Error
			if hasSteps {
				told.Message = "step " + finding.Step + ": " + told.Message
			}
			told.Message = kind + ": " + told.Message
			Failure(w, &told)
		}
	}
	tell("warning", report.Warnings)
	tell("check failed", report.Problems)
}

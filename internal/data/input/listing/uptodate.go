package listing

import (
	"context"

	"sluice/internal/data/output"
	"sluice/internal/plan"
)

// CheckOutput reports whether a job's output is up to date. Otherwise it says why an existing output is not, and
// returns an error if that output may not be replaced. It gives whyReadsChanged each summary of what the commands read
// when they made the output, and expects "" if that is unchanged.
func CheckOutput(ctx context.Context, job *plan.Job, whyReadsChanged func(summary string) string) (upToDate bool, reason string, err error) {
	published, err := output.Open(ctx, job.Output.Location, job.Output.SingleFile)
	if published == nil {
		return false, "", err
	}
	if reason = whyOutOfDate(ctx, job, published, whyReadsChanged); reason == "" {
		return true, "", nil
	}
	return false, reason, published.CheckReplaceable(ctx)
}

// whyOutOfDate makes the cheapest checks first, and returns "" if all pass.
func whyOutOfDate(ctx context.Context, job *plan.Job, published *output.Published, whyReadsChanged func(string) string) string {
	origin := published.Origin
	switch {
	case job.Unobserved:
		return "with observe = false, Sluice cannot tell what the commands read"
	case origin == nil:
		return "the output does not record what it was made from"
	case origin.Settings != job.SettingsHash():
		return "the job's settings, parameters or scripts changed"
	case origin.Unknown != "":
		return origin.Unknown
	}
	for i := range job.Stages {
		if stage := &job.Stages[i]; !stage.Auxiliary && !Unchanged(ctx, job, stage, origin.Inputs[stage.Name]) {
			return "the input or a side input changed"
		}
	}
	if len(published.LeftOut.Lines) > 0 && !job.IsLive() {
		return "the last run left out a line that was still being written"
	}
	for _, text := range origin.Reads {
		if reason := whyReadsChanged(text); reason != "" {
			return reason
		}
	}
	if err := published.Verify(ctx); err != nil {
		return "output " + err.Error()
	}
	return ""
}

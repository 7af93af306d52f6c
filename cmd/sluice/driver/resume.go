package driver

import (
	"context"
	"slices"
	"strings"
	"time"

	"sluice/internal/plan"
	"sluice/internal/storage/secreturl"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/fault"
	"sluice/internal/protocol"
	"sluice/pipes"
)

// ResumeCommand returns the shell command that resumes a run, given that run's os.Args. It adds --at unless at is
// zero. It removes any password from the cluster's URL and masks the secrets of the job's input URLs, because the
// command is printed and stored.
func ResumeCommand(args []string, at time.Time, job *plan.Job) string {
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	var words []string
	urls := secreturl.InJob(job)
	for i, word := range args[:end] {
		if address, isCluster := strings.CutPrefix(word, "--cluster="); isCluster && address != "" {
			word = "--cluster=" + bus.Endpoint{URL: address}.String()
		} else if i > 0 && args[i-1] == "--cluster" && word != "" {
			word = bus.Endpoint{URL: word}.String()
		}
		if len(urls) > 0 {
			word = secreturl.Mask(word, urls...)
		}
		if word != "--resume" && !strings.HasPrefix(word, "--resume=") {
			words = append(words, word)
		}
	}
	if !at.IsZero() {
		words = append(words, "--at", at.Format(time.RFC3339))
	}
	return pipes.Command{Argv: slices.Concat(words, []string{"--resume"}, args[end:])}.String()
}

// CanResume reports whether a job started and then failed or was killed, so that it may have a checkpoint.
func CanResume(status protocol.Status) bool {
	return status.ID != "" && status.Resumable()
}

// WithResume adds the resume command to a failure.
func WithResume(err error, command string) *fault.Error {
	failure := fault.From(err)
	failure.Resume = command
	return failure
}

// StoredResumeCommand returns the resume command of a job in the history, or "" if the job cannot be resumed or
// its plan has expired.
func StoredResumeCommand(ctx context.Context, catalog *client.Catalog, status protocol.Status) string {
	if !CanResume(status) {
		return ""
	}
	if past, _, err := catalog.Job(ctx, status.ID); err == nil {
		if job, err := blob.LoadPlan(ctx, catalog.History.Blobs, past.Plan); err == nil {
			return job.ResumeCommand
		}
	}
	return ""
}

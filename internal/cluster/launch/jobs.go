package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// This file admits jobs, and tells them of the hosts that they must do without.

// report tells a job about the hosts that have ended, and fails it if none is left.
func (l *Launcher) report(ctx, submitter context.Context, jobID string) {
	if l.hasHost((*hostState).isAlive) {
		for _, warning := range l.describe((*hostState).warning) {
			l.Coordinator.Warn(ctx, jobID, warning)
		}
		return
	}
	failure := l.noHosts(fault.Failed, "no host is left")
	if !endsWithin(submitter, signalDelay) {
		l.Coordinator.FailJob(ctx, jobID, failure)
	}
}

// describe returns the lines that are not empty.
func (l *Launcher) describe(line func(*hostState) string) (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, host := range l.hosts {
		if text := line(host); text != "" {
			lines = append(lines, text)
		}
	}
	return lines
}

func (l *Launcher) noHosts(class fault.Class, summary string) *fault.Error {
	reasons := l.describe(func(host *hostState) string { return fmt.Sprintf("%s: %v", host.Name, host.failure) })
	return fault.New(class, "%s\n%s", summary, strings.Join(reasons, "\n"))
}

const warningPrefix = "host "

func (h *hostState) warning() string {
	switch {
	case h.failure == nil:
		return ""
	case h.ready:
		return fmt.Sprintf("%s%s was lost: %v", warningPrefix, h.Name, h.failure)
	default:
		return fmt.Sprintf("%s%s was left out: %v", warningPrefix, h.Name, h.failure)
	}
}

// IsWarning reports whether a job's warning is about a host that it had to do without.
func IsWarning(warning string) bool { return strings.HasPrefix(warning, warningPrefix) }

// Admit lets the hosts work on a job that has just been submitted. ctx ends if the submitter is interrupted. Call the
// returned function once the job has ended. It returns a warning for each host that is still not ready.
func (l *Launcher) Admit(ctx context.Context, jobID string, job *plan.Job) (ended func() (warnings []string)) {
	revoke := l.files.Admit(jobID, asStored(job))
	l.mu.Lock()
	l.jobs[jobID] = ctx
	l.mu.Unlock()
	l.report(ctx, ctx, jobID)
	return func() []string {
		revoke()
		l.mu.Lock()
		delete(l.jobs, jobID)
		l.mu.Unlock()
		return l.describe(func(host *hostState) string {
			if host.ready || host.failure != nil {
				return ""
			}
			return warningPrefix + host.Name + " was left out: it was not ready when the job ended"
		})
	}
}

// asStored returns a plan as the coordinator and the executors load it. An empty list then has no value at all, which matters
// to the hash of the job's settings.
func asStored(job *plan.Job) (stored *plan.Job) {
	text, _ := json.Marshal(job) // It has just been stored in the same way.
	_ = json.Unmarshal(text, &stored)
	return stored
}

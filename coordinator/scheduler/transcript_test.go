package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// stageName is the job's ID, and the stage's index if it is not the first. Each later round adds a prime.
func stageName(id protocol.StageID) string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d", id.Job, id.Stage), ":0") + strings.Repeat("'", id.Round-1)
}

// attemptName is like j/map3, or j/map3#2 for a second attempt.
func attemptName(a protocol.Assignment) string {
	return strings.TrimSuffix(fmt.Sprintf("%s/%s%d#%d", stageName(a.StageID), a.Kind, a.Index, a.Number), "#1")
}

func (s *scenario) showActions() {
	out := s.scheduler.Drain()
	s.records = append(s.records, out.Records...)
	for _, action := range out.Actions {
		switch action := action.(type) {
		case AwaitInput:
			s.say("await the input of %s until %s", action.Job, action.Deadline.UTC().Format(time.TimeOnly))
		case Cancel:
			s.say("cancel %s", action.Key)
		case Begin:
			s.say("begin %s", action.Job)
		case Resume:
			s.say("resume %s", action.Job)
		case Discard:
			s.say("discard %s", showParts(action.Parts))
		case Nudge:
			s.say("nudge %s", action.Executor)
		case StoreResult:
			s.scheduler.Stored(s.now, action.StageID, "result", nil)
			defer s.showActions()
		case Abort:
			s.say("abort %s", action.Job)
		case Commit:
			s.say("commit %s %s %s", action.Job, showParts(action.Parts), showCounters(action.Counters))
		case Announce:
			s.showEnd(action.Status)
		}
	}
}

func (s *scenario) showEnd(status protocol.Status) {
	s.say("%s %s", status.ID, status.State)
	if failure := status.Error; failure != nil {
		s.say("  %s: %s", failure.Class, failure.Message)
		if failure.Command != "" {
			s.say("  command %s", failure.Command)
		}
	}
	for _, warning := range status.Warnings {
		s.say("  warning %s", warning)
	}
}

func (s *scenario) showStatus(jobID string) {
	status, _ := s.scheduler.Status(s.now, jobID)
	s.say("%s %.0f%%", status.State, 100*status.Progress)
	if status.WaitingFor != "" {
		s.say("  waiting for %s", status.WaitingFor)
	}
	show := func(p protocol.PhaseStatus) string {
		return fmt.Sprintf("%d+%d/%d %.0f%%", p.Done, p.Running, p.Total, 100*p.Progress)
	}
	for _, step := range status.Steps {
		s.say("  %s: map %s, copy %s, reduce %s, %d retries", step.State, show(step.Map), show(step.Copy), show(step.Reduce), step.Retries)
	}
	for _, warning := range status.Warnings {
		s.say("  warning %s", warning)
	}
}

func (s *scenario) showWaits(jobID string) {
	status, _ := s.scheduler.Status(s.now, jobID)
	s.say("%s", strings.TrimSpace(status.Condition()+" "+status.WaitingFor))
	for _, step := range status.Steps {
		if step.WaitReason != "" {
			s.say("  %s: %s", strings.TrimSpace(step.Name+" "+string(step.WaitReason)), step.WaitingFor)
		}
	}
}

func (s *scenario) showSent(executor string) {
	for _, a := range s.executors[executor].attempts {
		if sent := a.assignment; sent.Kind == protocol.List {
			s.say("%s: %d maps at once, growing: %v", a.name, sent.MapsAtOnce, sent.ClusterGrowing)
		} else {
			s.say("%s: %d processors, %d GiB, %d GPUs, %d threads", a.name, sent.Wants.CPUs, sent.Wants.Memory>>30, sent.Wants.GPUs, sent.Threads)
		}
	}
}

func (s *scenario) showAttempts(jobID string) {
	for _, a := range s.scheduler.Attempts(jobID) {
		line := fmt.Sprintf("round %d %s#%d %s from %s", a.Round, a.Task(), a.Number, a.State, a.Assigned.Sub(time.Unix(0, 0)))
		if !a.Ended.IsZero() {
			line += fmt.Sprintf(" for %s", a.Ended.Sub(a.Assigned))
		}
		if a.Error != "" {
			line += ": " + a.Error
		}
		s.say("%s", line)
	}
}

func showCounters(counters counter.Set) string {
	flat := counters.Flat()
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(flat)) {
		if flat[name] != 0 || (name != counter.MapLocal && name != counter.MapReused) {
			shown = append(shown, fmt.Sprintf("%s=%d", name, flat[name]))
		}
	}
	return strings.Join(shown, " ")
}

func showParts(parts []plan.Part) string {
	var staged []string
	for _, part := range parts {
		staged = append(staged, part.Staged)
	}
	return fmt.Sprint(staged)
}

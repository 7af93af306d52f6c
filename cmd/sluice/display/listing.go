package display

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"sluice/internal/counter"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// shortID is how many characters of a job ID are shown. That is enough to be unique within a history.
const shortID = 8

// Table writes count rows in aligned columns. heading has a word for each column, with _ for a space within it.
// Cells are escaped, and an empty one is shown as "-".
func Table(w io.Writer, heading string, count int, row func(int) []string) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, strings.NewReplacer(" ", "\t", "_", " ").Replace(heading))
	for i := range count {
		cells := row(i)
		for j, cell := range cells {
			cells[j] = cmp.Or(strings.ReplaceAll(terminal.Escape(cell), "\t", " "), "-")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	return columns.Flush()
}

// Jobs lists jobs, a line each.
func Jobs(w io.Writer, jobs []protocol.Job) error {
	return Table(w, "ID NAME STATE DONE SUBMITTED TIME OWNER POOL OUTPUT", len(jobs), func(i int) []string {
		s := jobs[i].Status
		return []string{
			s.ID[:min(len(s.ID), shortID)], s.Name, protocol.Status(s).Condition(), fmt.Sprintf("%d%%", percent(s.Progress)),
			jobs[i].Submitted.Local().Format(time.DateTime), shortDuration(s.Elapsed), s.Owner, s.Pool, s.Output,
		}
	})
}

// Nodes lists executors, a line each, with what tasks have reserved of all that each offers.
func Nodes(w io.Writer, nodes []protocol.Node) error {
	return Table(w, "NAME STATE SLOTS MEMORY GPUS LABELS RACK ADDRESS ISOLATION", len(nodes), func(i int) []string {
		node := nodes[i]
		state := string(node.State)
		if node.Reason != "" {
			state += " (" + node.Reason + ")"
		}
		var memory, gpus string
		if node.Memory > 0 {
			memory = fmt.Sprintf("%s/%s", compactBytes(node.InUse.Memory), compactBytes(node.Memory))
		}
		if len(node.GPUs) > 0 {
			gpus = fmt.Sprintf("%d/%d", node.InUse.GPUs, len(node.GPUs))
		}
		slots := fmt.Sprintf("%d/%d", node.Running, node.Slots)
		return []string{node.Name, state, slots, memory, gpus, strings.Join(node.Labels, ","), node.Rack, node.Address, node.Isolation}
	})
}

// compactBytes is Bytes as one word, so that a script can split a row at its spaces.
func compactBytes(n int64) string {
	if n == 0 {
		return "0"
	}
	return strings.ReplaceAll(Bytes(n), " ", "")
}

// Attempts lists a job's attempts, a line each.
func Attempts(w io.Writer, attempts []protocol.Attempt) error {
	return Table(w, "STEP ROUND TASK ATTEMPT EXECUTOR STATE ERROR", len(attempts), func(i int) []string {
		a := attempts[i]
		cause, _, _ := strings.Cut(a.Error, "\n")
		return []string{a.Step, fmt.Sprint(a.Round), taskTitle(a), fmt.Sprint(a.Number), a.Executor, string(a.State), cause}
	})
}

// taskTitle tells the tasks that sample a step's keys from its own, which have the same names.
func taskTitle(a protocol.Attempt) string {
	if a.Sample {
		return a.Task() + " (sample)"
	}
	return a.Task()
}

// Job writes the status of one job, running or ended.
func Job(w io.Writer, job protocol.Job) error {
	s := job.Status
	text := fmt.Sprintf("job %s: %s\n", terminal.Escape(s.Name), protocol.Status(s).Condition()) +
		Field("id", s.ID) +
		Field("owner", s.Owner) +
		Field("pool", s.Pool) +
		Field("schedule", scheduledTime(job)) +
		Field("started", job.Submitted.Local().Format(time.DateTime)) +
		Field("progress", fmt.Sprintf("%d%% in %s", percent(s.Progress), shortDuration(s.Elapsed))) +
		Field("waiting", waiting(protocol.Status(s))) +
		Field("steps", stepLines(s.Steps)) +
		Field("output", s.Output)
	if s.State == protocol.Succeeded {
		text += Field("", volume(s.Counters[counter.OutputLines], s.Counters[counter.OutputBytes]))
	}
	text += Locations("removed", s.Removed, shownRemoved)
	text += Field("counters", userCounters(s.Counters))
	for _, warning := range s.Warnings {
		text += Field("warning", warning)
	}
	if s.Error != nil {
		text += Field("error", s.Error.Message) + failureDetails(s.Error)
	}
	_, err := io.WriteString(w, text)
	return err
}

// scheduledTime says which of its schedule's times a job runs for, in the schedule's zone. It is empty for any other job.
func scheduledTime(job protocol.Job) string {
	if !job.IsScheduled() {
		return ""
	}
	return "the run of " + job.Status.RunTime.Format("2006-01-02 15:04 -07:00")
}

// waiting returns "for ..." if the job is waiting, and otherwise "".
func waiting(status protocol.Status) string {
	if status.WaitingFor == "" {
		return ""
	}
	return "for " + status.WaitingFor
}

func stepLines(steps []protocol.StepStatus) string {
	var lines []string
	for _, step := range steps {
		state := string(step.State)
		if step.State == protocol.Running && step.WaitingFor != "" && step.Map.Running+step.Reduce.Running == 0 {
			state = "waiting"
		}
		line := fmt.Sprintf("%s: %s, maps %d/%d", terminal.Escape(step.Name), state, step.Map.Done, step.Map.Total)
		if step.Cached {
			line = fmt.Sprintf("%s: %s, reused from the cache", terminal.Escape(step.Name), step.State)
		} else if step.Reused > 0 {
			line += fmt.Sprintf(" (%d reused)", step.Reused)
		}
		if step.Reduce.Total > 0 {
			line += fmt.Sprintf(", reducers %d/%d", step.Reduce.Done, step.Reduce.Total)
		}
		if step.Round > 1 {
			line += fmt.Sprintf(", round %d", step.Round)
		}
		for _, setback := range setbacks(step) {
			line += ", " + setback
		}
		line += rerunReason(step)
		if step.WaitingFor != "" {
			line += "; waiting for " + terminal.Escape(step.WaitingFor)
		}
		if step.Message != "" && !step.State.Ended() {
			line += ": " + terminal.Escape(step.Message)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// Log writes an attempt's log under a heading. It escapes the text only if toTerminal is set.
func Log(w io.Writer, a protocol.Attempt, withStep bool, log []byte, toTerminal bool) error {
	heading := fmt.Sprintf("%s, attempt %d", taskTitle(a), a.Number)
	if a.Round > 1 {
		heading = fmt.Sprintf("round %d, %s", a.Round, heading)
	}
	if withStep {
		heading = "step " + a.Step + ", " + heading
	}
	if a.Executor != "" {
		heading += fmt.Sprintf(" on %s: %s", a.Executor, a.State)
	}
	var text strings.Builder
	text.WriteString("==> " + terminal.Escape(heading) + " <==\n")
	for line := range strings.Lines(string(log)) {
		if line = strings.TrimSuffix(line, "\n"); toTerminal {
			line = terminal.Escape(strings.TrimSuffix(line, "\r"))
		}
		text.WriteString(line + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Schedules lists schedules, a line each.
func Schedules(w io.Writer, schedules []protocol.Schedule) error {
	return Table(w, "NAME CRON NEXT LAST RESULT JOB NOTE", len(schedules), func(i int) []string {
		s := schedules[i]
		var next, last, result, id string
		if s.Next != nil {
			next = s.Next.Format("2006-01-02 15:04 ") + s.Timezone
		} else if s.Paused {
			next = "paused"
		} else if s.OnInput {
			next = "on input"
		}
		if s.Last != nil {
			last, result, id = s.Last.At.Format("2006-01-02 15:04"), string(s.Last.State), fmt.Sprintf("%.*s", shortID, s.Last.ID)
		}
		return []string{s.Name, s.Cron, next, last, result, id, scheduleNote(s)}
	})
}

func scheduleNote(s protocol.Schedule) string {
	var notes []string
	if s.Running != nil {
		notes = append(notes, fmt.Sprintf("running %.*s", shortID, s.Running.ID))
	}
	if s.OnInput && s.Next != nil {
		notes = append(notes, "also on input")
	}
	if s.WaitingFor != "" {
		notes = append(notes, "waiting: "+s.WaitingFor)
	}
	if !s.RetryAt.IsZero() {
		notes = append(notes, fmt.Sprintf("retry %d at %s", s.Last.Retry+1, s.RetryAt.Format(time.TimeOnly)))
	}
	if s.Queued > 0 {
		notes = append(notes, fmt.Sprint(s.Queued, " queued"))
	}
	if s.Skipped > 0 {
		notes = append(notes, fmt.Sprint(s.Skipped, " skipped for overlap"))
	}
	if s.StartError != "" {
		notes = append(notes, "cannot start: "+s.StartError)
	}
	if s.Last != nil && s.Last.Error != "" {
		cause, _, _ := strings.Cut(s.Last.Error, "\n")
		notes = append(notes, cause)
	}
	return strings.Join(notes, "; ")
}

package coordinator

import (
	"github.com/rs/zerolog"

	"sluice/coordinator/scheduler"
)

// logRecord logs a journal record, for operators. Users see the same events in the job's status.
func (c *Coordinator) logRecord(record scheduler.JournalRecord) {
	level := zerolog.InfoLevel
	if record.Kind == scheduler.AttemptWon || record.Kind == scheduler.AttemptStopped {
		level = zerolog.DebugLevel
	}
	line := c.Log.WithLevel(level)
	if node := record.Node; node != nil {
		line.Str("executor", node.Name).Str("address", node.Address).Msg(describeNode(node))
		return
	}
	if record.Schedule != nil {
		logSchedule(line, record.Schedule)
		return
	}
	line.Str("job", record.Job)
	if record.State != "" {
		line.Str("state", string(record.State))
	}
	if attempt := record.Attempt; attempt.ID != "" {
		line.Str("executor", attempt.Executor).Int("stage", attempt.Stage).
			Int(string(attempt.Kind), attempt.Index).Int("attempt", attempt.Number)
	}
	if record.Error != nil {
		line.Err(record.Error)
	}
	line.Msg(string(record.Kind))
}

func describeNode(node *scheduler.NodeRecord) string {
	switch {
	case node.Removed:
		return "executor retired"
	case node.Lost != "":
		return "executor " + node.Lost
	case node.Draining:
		return "executor draining"
	default:
		return "executor joined"
	}
}

func logSchedule(line *zerolog.Event, state *scheduler.ScheduleRecord) {
	line.Str("schedule", state.Name)
	if state.Removed {
		line.Msg("schedule removed")
		return
	}
	if run := state.Running; run != nil {
		line.Str("job", run.ID).Time("at", run.At)
	}
	line.Bool("paused", state.Paused).Int("queued", len(state.Queue)).Int("skipped", state.Skipped).Msg("schedule changed")
}

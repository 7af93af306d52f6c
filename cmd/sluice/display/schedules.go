package display

import (
	"fmt"
	"io"
	"strings"

	"sluice/internal/protocol"
)

// Schedules lists schedules, a line each.
func Schedules(w io.Writer, schedules []protocol.Schedule) error {
	return Table(w, "NAME CRON NEXT LAST RESULT JOB NOTE", len(schedules), func(i int) []string {
		s := schedules[i]
		next, last, result, id := "paused", "", "", ""
		if s.Next != nil {
			next = s.Next.Format("2006-01-02 15:04 ") + s.Timezone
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

package executor

import (
	"context"
	"slices"
	"testing"

	"sluice/fetch/copier"
	"sluice/internal/protocol"
)

func TestAReduceNeverSeesOutputThatWasWithdrawnBeforeItStarted(t *testing.T) {
	e := &Executor{stages: map[protocol.StageID]*stageState{}}
	st := e.stage(protocol.StageID{})
	reader := &mapLogReader{attempt: &trackedAttempt{Assignment: protocol.Assignment{AttemptID: protocol.AttemptID{LogLength: 3}}, stage: st}}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()

	for _, step := range []struct {
		page []protocol.MapOutput
		want []copier.MapOutput
	}{
		{page: []protocol.MapOutput{{Map: 0, ID: "old"}, {Map: 1, ID: "kept"}}},
		{page: []protocol.MapOutput{{Map: 0}}, want: []copier.MapOutput{{Map: 1, ID: "kept"}}},
		{page: []protocol.MapOutput{{Map: 0, ID: "new"}}, want: []copier.MapOutput{{Map: 0, ID: "new"}}},
	} {
		page := protocol.MapLogPage{StageCursor: protocol.StageCursor{Cursor: st.log.length()}, Entries: step.page}
		st.log.extend(page)
		st.log.extend(page) // A repeated page changes nothing.
		if got, err := reader.Next(cancelled); !slices.Equal(got, step.want) || (err == nil) != (got != nil) {
			t.Errorf("after %v: got %v, %v; want %v", step.page, got, err, step.want)
		}
	}
}

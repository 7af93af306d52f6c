package rehearsal

import (
	"context"
	"fmt"

	"sluice/internal/protocol"
)

// A mapLog lists a stage's maps, all finished.
type mapLog []protocol.MapOutput

// A mapLogReader gives a reduce all its maps at once. Nothing would run one again, so a complaint
// fails the reduce.
type mapLogReader struct {
	left       mapLog
	complaints chan error
}

func (l mapLog) reader() *mapLogReader { return &mapLogReader{l, make(chan error, 1)} }

func (l *mapLogReader) Next(ctx context.Context) ([]protocol.MapOutput, error) {
	if outputs := l.left; len(outputs) > 0 {
		l.left = nil
		return outputs, nil
	}
	select {
	case err := <-l.complaints:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *mapLogReader) ReportFetchFailure(output protocol.MapOutput, _ bool, cause error) {
	select {
	case l.complaints <- fmt.Errorf("read the output of map %d: %w", output.Map, cause):
	default:
	}
}

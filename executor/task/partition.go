package task

import (
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/data/input/watch"
	"sluice/internal/data/record"
	"sluice/internal/protocol"
	"sluice/spill"
)

// A reduce learns the size of its partition and its heaviest key as it feeds them to the reducer. But those figures are
// wanted most while a reducer is stuck on a heavy key. So a reduce that is still feeding after surveyAfter also reads ahead,
// in a survey. The survey runs for surveyBurst and then rests for surveyRest times as long, which keeps its cost to about
// 1% of the reduce's time.
const (
	surveyAfter = time.Second
	surveyBurst = 10 * time.Millisecond
	surveyRest  = 100
)

// mergeMeasured is Inbox.Merge, with reports of the progress and of the partition's size.
func (r *runningAttempt) mergeMeasured(ctx context.Context, w io.Writer, inbox *spill.Inbox, buffer *spill.Buffer, shuffle *record.Shuffle) (records, keys int64, err error) {
	fed := &countingWriter{Writer: w}
	w = fed
	hot, countsKeys := record.NewHotKeyCounter(r.stage.Shuffle, shuffle.Stored())
	if countsKeys {
		w = io.MultiWriter(fed, hot)
	}

	s := &survey{attempt: r, shuffle: shuffle}
	surveying, stopSurvey := context.WithCancel(ctx)
	var surveyor sync.WaitGroup
	start := sync.OnceFunc(func() { surveyor.Go(func() { s.run(surveying, inbox) }) })
	config := r.sortConfig(shuffle)
	config.Progress = func(done, total int64) {
		start()
		// The merge counts stored bytes, in which a million equal lines take no more room than one.
		if size := s.bytes.Load(); size > 0 {
			done, total = fed.bytes, size
		}
		r.Progress.advance(done, total)
	}
	records, keys, err = inbox.Merge(w, buffer, config)
	stopSurvey()
	surveyor.Wait()
	if err != nil {
		return records, keys, err
	}

	size := protocol.PartitionSize{Lines: records}
	if countsKeys {
		size.HotKey = r.describeKey(hot.HotKey())
	}
	r.Progress.setPartition(size)
	r.Progress.advance(1, 1)
	return records, keys, nil
}

// describeKey abridges a key for the status, and masks any secret in it.
func (r *runningAttempt) describeKey(key []byte, records int64) protocol.KeyCount {
	const shown = 300
	name := string(key[:min(len(key), shown)])
	if len(key) > shown {
		name += "..."
	}
	return protocol.KeyCount{Key: r.secrets.Mask(strings.ToValidUTF8(name, "\uFFFD")), Records: records}
}

// A survey estimates a partition from its segments, one at a time and without merging them. It adds up the lines of each
// segment's heaviest key, and scales its counts up by the share of the segments that it has yet to read.
type survey struct {
	attempt *runningAttempt
	shuffle *record.Shuffle
	// bytes estimates the size of the partition as the reducer gets it.
	bytes atomic.Int64
}

func (s *survey) run(ctx context.Context, inbox *spill.Inbox) {
	if !watch.Sleep(ctx, surveyAfter) {
		return
	}
	segments := inbox.Segments()
	var stored, surveyed, lines int64
	for _, segment := range segments {
		stored += segment.Size
	}
	var heaviest protocol.KeyCount
	linesOfKey, paced := map[string]int64{}, &countingWriter{Writer: pace(ctx)}
	for _, segment := range segments {
		if segment.Size == 0 {
			continue
		}
		n, key, err := s.read(ctx, segment, paced)
		if err != nil {
			return // The merge reads the same bytes, and reports what is wrong with them.
		}
		surveyed, lines = surveyed+segment.Size, lines+n
		linesOfKey[key.Key] += key.Records
		if sum := linesOfKey[key.Key]; sum > heaviest.Records {
			heaviest = protocol.KeyCount{Key: key.Key, Records: sum}
		}
		scaled := func(n int64) int64 { return int64(float64(n) * (float64(stored) / float64(surveyed))) }
		s.bytes.Store(scaled(paced.bytes))
		s.attempt.Progress.setPartition(protocol.PartitionSize{
			Lines: scaled(lines), HotKey: protocol.KeyCount{Key: heaviest.Key, Records: scaled(heaviest.Records)}, Estimated: true,
		})
	}
}

// read writes a segment's lines to w, and returns their number and their heaviest key.
func (s *survey) read(ctx context.Context, segment spill.Segment, w io.Writer) (lines int64, heaviest protocol.KeyCount, err error) {
	hot, countsKeys := record.NewHotKeyCounter(s.attempt.stage.Shuffle, s.shuffle.Stored())
	if countsKeys {
		w = io.MultiWriter(w, hot)
	}
	lines, err = segment.Decode(ctx, w, s.shuffle.EncodesKeys())
	if countsKeys {
		heaviest = s.attempt.describeKey(hot.HotKey())
	}
	return lines, heaviest, err
}

// pace returns a writer that discards its input, and makes its caller rest after each surveyBurst.
func pace(ctx context.Context) io.Writer {
	resumed := time.Now()
	return writerFunc(func(p []byte) (int, error) {
		if time.Since(resumed) > surveyBurst {
			watch.Sleep(ctx, surveyRest*surveyBurst)
			resumed = time.Now()
		}
		return len(p), nil
	})
}

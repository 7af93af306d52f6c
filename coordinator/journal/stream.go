package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/stream"
)

const (
	writerHeader = "Sluice-Writer"
	// readAhead is how many entries are requested at once.
	readAhead = 32
)

// ErrReplaced means that another coordinator has written to the journal, or holds the lease.
var ErrReplaced = errors.New("another coordinator has taken charge")

// write appends one entry, provided that the stream still ends at j.last.
func (j *Durable) write(ctx context.Context, data json.RawMessage) error {
	message, err := j.conn.Encode(ctx, stream.JournalSubject, data)
	if err == nil {
		message.Header = nats.Header{writerHeader: {j.writer}, bus.BlobHeader: {message.Header.Get(bus.BlobHeader)}}
		err = j.conn.Streams.Retry(ctx, func() error { return j.tryWrite(ctx, message) })
	}
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	j.last++
	j.noteBlob(message.Header)
	return nil
}

// tryWrite makes one try. If an earlier try succeeded but its acknowledgement was lost, this one is rejected too.
// So after a rejection it checks who wrote the entry at that position.
func (j *Durable) tryWrite(ctx context.Context, message *bus.Message) error {
	err := j.conn.Streams.Publish(ctx, message, jetstream.WithExpectLastSequence(j.last))
	if !stream.IsWrongSequence(err) {
		return err
	}
	stored, err := j.conn.Streams.Get(ctx, stream.Journal, j.last+1)
	switch {
	case err == nil && stored.Header.Get(writerHeader) == j.writer:
		return nil
	case err == nil:
		return ErrReplaced
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return err
	}
	state, err := j.conn.Streams.Info(ctx, stream.Journal)
	if err == nil && (state.FirstSeq > j.last+1 || state.LastSeq < j.last) {
		return ErrReplaced
	}
	return errors.Join(err, stream.ErrUndecided)
}

func (j *Durable) noteBlob(header nats.Header) {
	if name := header.Get(bus.BlobHeader); name != "" {
		j.blobs = append(j.blobs, name)
	}
}

// backward yields the entries from j.last down to first.
func (j *Durable) backward(ctx context.Context, first uint64) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		for top := j.last; top >= first; top -= min(top, readAhead) {
			page := make([]*jetstream.RawStreamMsg, min(readAhead, top-first+1))
			failures := make([]error, len(page))
			var reads sync.WaitGroup
			for i := range page {
				reads.Go(func() { page[i], failures[i] = j.conn.Streams.Get(ctx, stream.Journal, top-uint64(i)) })
			}
			reads.Wait()
			for i, stored := range page {
				var data json.RawMessage
				err := failures[i]
				if err == nil {
					j.noteBlob(stored.Header)
					err = j.conn.Decode(ctx, &bus.Message{Header: stored.Header, Data: stored.Data}, &data)
				}
				if !yield(data, err) {
					return
				}
			}
		}
	}
}

func (j *Durable) deleteAllButLast(ctx context.Context) error {
	if err := j.conn.Streams.Purge(ctx, stream.Journal, jetstream.WithPurgeSequence(j.last)); err != nil {
		return fmt.Errorf("trim the journal: %w", err)
	}
	return nil
}

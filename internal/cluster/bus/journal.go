package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/stream"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// writerHeader lets a writer know its own entry.
	writerHeader = "Sluice-Writer"
	// journalMemory bounds a journal in memory by dropping its oldest entries. It ends with the
	// process, so no restart will ask for them.
	journalMemory = 2 << 20
	// readAhead is how many entries are asked for at once.
	readAhead = 32
)

// ErrReplaced says that another has written to the journal.
var ErrReplaced = errors.New("another coordinator has taken charge")

// A Journal is the coordinator's record of what happened, in a JetStream stream.
//
// Each entry is written only if the one before it is the writer's own, so a coordinator that has
// been replaced cannot write. That holds only with one write in flight: a Journal is not safe for
// concurrent use.
type Journal struct {
	conn        *Conn
	writer      string
	first, last uint64
	// blobs hold the entries too large for a message, of those read or written since the last Trim.
	blobs map[uint64]string
}

// OpenJournal opens the journal at its end. Where Provision has made none, it makes one in memory.
func (c *Conn) OpenJournal(ctx context.Context) (*Journal, error) {
	if _, onCluster := c.Blobs.(blob.ObjectStore); !onCluster {
		config := jetstream.StreamConfig{Name: stream.Journal, Subjects: []string{stream.JournalSubject}}
		config.Storage, config.MaxBytes = jetstream.MemoryStorage, journalMemory
		if err := c.Streams.Retry(ctx, func() error { _, err := c.Streams.JetStream.CreateStream(ctx, config); return err }); err != nil {
			return nil, fmt.Errorf("open the journal: %w", err)
		}
	}
	state, err := c.Streams.Info(ctx, stream.Journal)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return &Journal{conn: c, writer: uuid.NewString(), first: max(state.FirstSeq, 1), last: state.LastSeq, blobs: map[uint64]string{}}, nil
}

// Next is the position that the next entry will have. Positions count from 1.
func (j *Journal) Next() uint64 { return j.last + 1 }

// Whole reports whether the journal still starts with its first entry.
func (j *Journal) Whole() bool { return j.first == 1 }

// Append returns once the entry is stored. It waits out the times when NATS is away. After an error
// the Journal must not be used.
func (j *Journal) Append(ctx context.Context, entry any) error {
	message, err := j.conn.Encode(ctx, stream.JournalSubject, entry)
	if err == nil {
		name := message.Header.Get(BlobHeader)
		message.Header = nats.Header{writerHeader: {j.writer}, BlobHeader: {name}}
		err = j.conn.Streams.Retry(ctx, func() error { return j.write(ctx, message) })
	}
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	j.last++
	j.noteBlob(j.last, message.Header)
	return nil
}

// write may be repeating a write whose answer was lost, so a refusal proves nothing until the entry
// at its position has been read.
func (j *Journal) write(ctx context.Context, message *Message) error {
	err := j.conn.Streams.Publish(ctx, message, jetstream.WithExpectLastSequence(j.last))
	if !stream.IsWrongSequence(err) {
		return err
	}
	stored, err := j.conn.Streams.Get(ctx, stream.Journal, j.Next())
	if err == nil && stored.Header.Get(writerHeader) == j.writer {
		return nil
	} else if err == nil {
		return ErrReplaced
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	state, err := j.conn.Streams.Info(ctx, stream.Journal)
	if err == nil && (state.FirstSeq > j.Next() || state.LastSeq < j.last) {
		return ErrReplaced
	}
	return errors.Join(err, stream.ErrUndecided)
}

func (j *Journal) noteBlob(position uint64, header nats.Header) {
	if name := header.Get(BlobHeader); name != "" {
		j.blobs[position] = name
	}
}

// Backward yields the entries from the last to the first, each as a message for Decode.
func (j *Journal) Backward(ctx context.Context) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for top := j.last; top >= j.first; {
			page := make([]*jetstream.RawStreamMsg, min(readAhead, top-j.first+1))
			failures := make([]error, len(page))
			var reads errgroup.Group
			for i := range page {
				reads.Go(func() error {
					page[i], failures[i] = j.conn.Streams.Get(ctx, stream.Journal, top-uint64(i))
					return nil
				})
			}
			_ = reads.Wait()
			for i, stored := range page {
				if failures[i] != nil {
					yield(nil, fmt.Errorf("read entry %d of the journal: %w", top-uint64(i), failures[i]))
					return
				}
				if j.noteBlob(stored.Sequence, stored.Header); !yield(&Message{Header: stored.Header, Data: stored.Data}, nil) {
					return
				}
			}
			top -= uint64(len(page))
		}
	}
}

// Trim deletes all entries but the last that Append wrote.
func (j *Journal) Trim(ctx context.Context) error {
	if err := j.conn.Streams.Purge(ctx, stream.Journal, jetstream.WithPurgeSequence(j.last)); err != nil {
		return fmt.Errorf("trim the journal: %w", err)
	}
	j.first = j.last
	for position := range j.blobs {
		if position < j.first {
			delete(j.blobs, position)
		}
	}
	return nil
}

// Blobs names those that the entries need.
func (j *Journal) Blobs() (names []string) {
	for _, name := range j.blobs {
		names = append(names, name)
	}
	return names
}

package bus

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	journalStream  = "SLUICE_JOURNAL"
	journalSubject = "sluice.journal"
	// journalTimeout outlasts a pause of this process, such as Ctrl-Z, which must not end its jobs.
	journalTimeout = 24 * time.Hour
	// journalMemory bounds a journal in memory by dropping its oldest entries. It ends with the
	// process, so no restart will ask for them.
	journalMemory = 2 << 20
)

// A Journal is the coordinator's record of what happened, in a JetStream stream held in memory.
//
// Each entry is written only if the one before it is the writer's own, so a coordinator that has
// been replaced cannot write. That holds only with one write in flight: a Journal is not safe for
// concurrent use.
type Journal struct {
	conn      *Conn
	jetStream jetstream.JetStream
	last      uint64
}

// OpenJournal opens the journal at its end, and creates it if need be.
func (c *Conn) OpenJournal(ctx context.Context) (*Journal, error) {
	jetStream, err := jetstream.New(c.nats, jetstream.WithDefaultTimeout(journalTimeout))
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	stream, err := jetStream.CreateStream(ctx, jetstream.StreamConfig{
		Name:     journalStream,
		Subjects: []string{journalSubject},
		Storage:  jetstream.MemoryStorage,
		MaxBytes: journalMemory,
	})
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return &Journal{conn: c, jetStream: jetStream, last: stream.CachedInfo().State.LastSeq}, nil
}

// Next is the position that the next entry will have. Positions count from 1.
func (j *Journal) Next() uint64 { return j.last + 1 }

// Append returns once the entry is stored. After an error the Journal must not be used.
func (j *Journal) Append(ctx context.Context, entry any) error {
	message, err := j.conn.encode(ctx, journalSubject, entry)
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	ack, err := j.jetStream.PublishMsg(ctx, message, jetstream.WithExpectLastSequence(j.last))
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	j.last = ack.Sequence
	return nil
}

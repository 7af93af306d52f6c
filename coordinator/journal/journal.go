// Package journal stores the scheduler's records durably, in a JetStream stream, so that another coordinator can take
// over. It also has the Lease that elects one of several coordinators. A coordinator calls Recover once, then Append for
// each batch of records, and Compact when WantsSnapshot says so. What the records mean is left to package scheduler.
//
// # Fencing
//
// A coordinator that was paused or cut off may not know that it has been replaced. So each write names the position that
// the writer expects the stream to end at, and JetStream rejects it otherwise. A coordinator acts only after its write has
// succeeded, and Recover writes an entry at once. For example:
//
//	A writes entry 7, and is paused.
//	B reads up to 7, and writes entry 8 with a higher epoch.
//	A wakes, and tries to write "commit job J" after 7. That fails with ErrReplaced, so A stops without committing.
//
// The epoch extends the fence beyond the journal: executors ignore replies from a lower epoch than they have seen.
package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
)

const (
	version = 1
	// MinCompactBytes is how many bytes of entries a snapshot must replace to be worth its cost.
	MinCompactBytes = 256 << 10
)

// An entry is one write to the journal. Each coordinator's first entry has no records.
type entry struct {
	Version int                       `json:"version"`
	Epoch   uint64                    `json:"epoch"`
	Records []scheduler.JournalRecord `json:"records,omitempty"`
}

// A Durable is a cluster's journal. It is not safe for concurrent use, and must not be used after an error.
type Durable struct {
	conn *bus.Conn
	// writer is a random ID by which this process recognizes its own entries.
	writer string
	epoch  uint64
	// last is the position of the last entry, counting from 1.
	last uint64
	// blobs names the blobs that hold the entries too large for a message, since the last snapshot.
	blobs []string
	// snapshotBytes is the size of the last snapshot, and laterBytes that of all entries since.
	snapshotBytes, laterBytes int
}

// New returns the journal of the cluster that conn is connected to. Its streams must have been provisioned.
func New(conn *bus.Conn) *Durable { return &Durable{conn: conn, writer: uuid.NewString()} }

// Recover reads the records since the last snapshot, and starts a new epoch, which fences out all earlier coordinators.
// It fails with ErrReplaced if another coordinator writes in the meantime.
func (j *Durable) Recover(ctx context.Context) (epoch uint64, records []scheduler.JournalRecord, err error) {
	state, err := j.conn.Streams.Info(ctx, stream.Journal)
	if err != nil {
		return 0, nil, fmt.Errorf("open the journal: %w", err)
	}
	j.last = state.LastSeq
	records, err = j.read(ctx, max(state.FirstSeq, 1))
	if err != nil {
		return 0, nil, err
	}
	// The clock keeps epochs rising even if the journal was deleted while executors remembered its epoch.
	j.epoch = max(j.epoch+1, uint64(time.Now().UnixMilli()))
	return j.epoch, records, j.Append(ctx, nil)
}

// read returns the records from the last snapshot on, or from the first entry if there is no snapshot.
func (j *Durable) read(ctx context.Context, first uint64) ([]scheduler.JournalRecord, error) {
	var batches [][]scheduler.JournalRecord
	complete := first == 1
	for data, err := range j.backward(ctx, first) {
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		var e entry
		if err := json.Unmarshal(data, &e); e.Version != version {
			return nil, fault.OtherVersion(fault.Refused, "the journal", e.Version, version)
		} else if err != nil {
			return nil, fault.New(fault.Refused, "the journal is damaged: %w", err)
		}
		batches, j.epoch = append(batches, e.Records), max(j.epoch, e.Epoch)
		if len(e.Records) > 0 && e.Records[0].Kind == scheduler.Snapshotted {
			j.snapshotBytes, complete = len(data), true
			break
		}
		j.laterBytes += len(data)
	}
	if !complete {
		return nil, fault.New(fault.Refused, "the journal is damaged: its first entries are missing")
	}
	slices.Reverse(batches)
	return slices.Concat(batches...), nil
}

// Append stores the records atomically. It keeps trying while NATS is unreachable.
func (j *Durable) Append(ctx context.Context, records []scheduler.JournalRecord) error {
	data, err := json.Marshal(entry{version, j.epoch, records})
	if err != nil {
		return err
	}
	j.laterBytes += len(data)
	return j.write(ctx, data)
}

// WantsSnapshot reports whether the entries since the last snapshot have outgrown it. Compacting then keeps what a
// restart reads to about twice the live state, however long the cluster has run.
func (j *Durable) WantsSnapshot() bool { return j.laterBytes > max(MinCompactBytes, j.snapshotBytes) }

// Compact appends a snapshot, and deletes all earlier entries.
func (j *Durable) Compact(ctx context.Context, snapshot []scheduler.JournalRecord) error {
	j.blobs, j.laterBytes = nil, 0
	if err := j.Append(ctx, snapshot); err != nil {
		return err
	}
	j.snapshotBytes, j.laterBytes = j.laterBytes, 0
	return j.deleteAllButLast(ctx)
}

// Blobs returns the names of the blobs that the entries need.
func (j *Durable) Blobs() []string { return j.blobs }

// None is the journal of a local run. It stores nothing, because no other coordinator will take over.
type None struct{}

// Recover finds no records.
func (None) Recover(context.Context) (uint64, []scheduler.JournalRecord, error) { return 1, nil, nil }

// Append does nothing.
func (None) Append(context.Context, []scheduler.JournalRecord) error { return nil }

// WantsSnapshot is always false.
func (None) WantsSnapshot() bool { return false }

// Compact does nothing.
func (None) Compact(context.Context, []scheduler.JournalRecord) error { return nil }

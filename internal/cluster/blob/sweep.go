package blob

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"sluice/internal/cluster/stream"

	"github.com/nats-io/nats.go/jetstream"
)

// GracePeriod is how long after its Put a blob must not be swept, so that a job has time to refer to it.
const GracePeriod = time.Minute

// Sweep deletes the blobs that are not needed and were last put before the given time. It also deletes the chunks
// that interrupted uploads left before that time.
func (o ObjectStore) Sweep(ctx context.Context, before time.Time, needed map[string]bool) error {
	state, err := o.Streams.Info(ctx, stream.Blobs, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	referenced := map[string]bool{}
	for subject := range state.Subjects {
		if strings.HasPrefix(subject, stream.BlobMetaPrefix) {
			chunks, err := o.sweepObject(ctx, subject, before, needed)
			if err != nil {
				return err
			}
			referenced[stream.BlobChunkPrefix+chunks] = true
		}
	}
	for subject := range state.Subjects {
		if !strings.HasPrefix(subject, stream.BlobChunkPrefix) || referenced[subject] {
			continue
		}
		chunk, err := o.Streams.Last(ctx, stream.Blobs, subject)
		if chunk != nil && chunk.Time.Before(before) {
			err = o.Streams.Purge(ctx, stream.Blobs, jetstream.WithPurgeSubject(subject))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepObject deletes an object's meta message if the object has expired. Otherwise it returns the ID of the
// object's chunks.
func (o ObjectStore) sweepObject(ctx context.Context, subject string, before time.Time, needed map[string]bool) (string, error) {
	for {
		meta, err := o.Streams.Last(ctx, stream.Blobs, subject)
		if meta == nil {
			return "", err
		}
		var info jetstream.ObjectInfo
		if json.Unmarshal(meta.Data, &info) == nil && (needed[info.Name] || !meta.Time.Before(before)) {
			return info.NUID, nil
		}
		// Purge only up to this message, so that a concurrent Put survives. The next iteration finds it.
		err = o.Streams.Purge(ctx, stream.Blobs, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(meta.Sequence+1))
		if err != nil {
			return "", err
		}
	}
}

// Sizes returns the size of each blob, by name.
func (o ObjectStore) Sizes(ctx context.Context) (map[string]int64, error) {
	state, err := o.Streams.Info(ctx, stream.Blobs, jetstream.WithSubjectFilter(stream.BlobMetaPrefix+">"))
	sizes := map[string]int64{}
	for subject := range state.Subjects {
		meta, err := o.Streams.Last(ctx, stream.Blobs, subject)
		if err != nil {
			return nil, err
		}
		if info := (jetstream.ObjectInfo{}); meta != nil && json.Unmarshal(meta.Data, &info) == nil {
			sizes[info.Name] = int64(info.Size)
		}
	}
	return sizes, err
}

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

// Sweep deletes the cluster's blobs that were last put before a time and are not needed, and what
// unfinished puts left before then.
func (o ObjectStore) Sweep(ctx context.Context, before time.Time, needed map[string]bool) error {
	state, err := o.Streams.Info(ctx, stream.Blobs, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	described := map[string]bool{}
	for subject := range state.Subjects {
		if strings.HasPrefix(subject, stream.BlobMetaPrefix) {
			chunks, err := o.sweepDescription(ctx, subject, before, needed)
			if err != nil {
				return err
			}
			described[stream.BlobChunkPrefix+chunks] = true
		}
	}
	for subject := range state.Subjects {
		if !strings.HasPrefix(subject, stream.BlobChunkPrefix) || described[subject] {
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

// sweepDescription names the chunks of an object, unless it has deleted the object.
func (o ObjectStore) sweepDescription(ctx context.Context, subject string, before time.Time, needed map[string]bool) (string, error) {
	for {
		meta, err := o.Streams.Last(ctx, stream.Blobs, subject)
		if meta == nil {
			return "", err
		}
		var info jetstream.ObjectInfo
		if json.Unmarshal(meta.Data, &info) == nil && (needed[info.Name] || !meta.Time.Before(before)) {
			return info.NUID, nil
		}
		// A Put that comes in between has a later position, and is found by looking again.
		err = o.Streams.Purge(ctx, stream.Blobs, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(meta.Sequence+1))
		if err != nil {
			return "", err
		}
	}
}

// Sizes gives the size of each of the cluster's blobs, by name.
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

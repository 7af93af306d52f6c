package bus

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Sweep deletes the cluster's blobs that were last put before a time and are not needed, and what
// unfinished puts left before then.
func (c *Conn) Sweep(ctx context.Context, before time.Time, needed map[string]bool) error {
	state, err := c.info(ctx, objectsStream, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	described := map[string]bool{}
	for subject := range state.Subjects {
		if strings.HasPrefix(subject, metaSubjects) {
			chunks, err := c.sweepDescription(ctx, subject, before, needed)
			if err != nil {
				return err
			}
			described[chunkSubjects+chunks] = true
		}
	}
	for subject := range state.Subjects {
		if !strings.HasPrefix(subject, chunkSubjects) || described[subject] {
			continue
		}
		chunk, err := c.last(ctx, objectsStream, subject)
		if chunk != nil && chunk.Time.Before(before) {
			err = c.purge(ctx, objectsStream, jetstream.WithPurgeSubject(subject))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepDescription names the chunks of an object, unless it has deleted the object.
func (c *Conn) sweepDescription(ctx context.Context, subject string, before time.Time, needed map[string]bool) (string, error) {
	for {
		meta, err := c.last(ctx, objectsStream, subject)
		if meta == nil {
			return "", err
		}
		var info jetstream.ObjectInfo
		if json.Unmarshal(meta.Data, &info) == nil && (needed[info.Name] || !meta.Time.Before(before)) {
			return info.NUID, nil
		}
		// A Put that comes in between has a later position, and is found by looking again.
		err = c.purge(ctx, objectsStream, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(meta.Sequence+1))
		if err != nil {
			return "", err
		}
	}
}

// BlobSizes gives the size of each of the cluster's blobs, by name.
func (c *Conn) BlobSizes(ctx context.Context) (map[string]int64, error) {
	state, err := c.info(ctx, objectsStream, jetstream.WithSubjectFilter(metaSubjects+">"))
	sizes := map[string]int64{}
	for subject := range state.Subjects {
		meta, err := c.last(ctx, objectsStream, subject)
		if err != nil {
			return nil, err
		}
		if info := (jetstream.ObjectInfo{}); meta != nil && json.Unmarshal(meta.Data, &info) == nil {
			sizes[info.Name] = int64(info.Size)
		}
	}
	return sizes, err
}

package blob

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"strings"
	"time"

	"sluice/internal/cluster/stream"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An ObjectStore is a cluster's Store. It uses the format of a NATS object store, so NATS's tools can read it: an
// object is a series of chunk messages, and one meta message that names them.
//
// It does not use the client library's object store, which publishes the meta message before the chunks are
// acknowledged, deletes chunks that are being read when a name is put again, and leaves a marker for each deleted
// object. Here the meta message is written last and only if there is none yet, and chunks are deleted only when no
// meta message refers to them.
type ObjectStore struct{ Streams *stream.Client }

func metaSubject(name string) string {
	return stream.BlobMetaPrefix + base64.URLEncoding.EncodeToString([]byte(name))
}

// Put implements Store.
func (o ObjectStore) Put(ctx context.Context, name string, content io.WriterTo) error {
	var uploaded []byte
	return o.Streams.Retry(ctx, func() error {
		existing, err := o.Streams.Last(ctx, stream.Blobs, metaSubject(name))
		if err != nil {
			return err
		}
		if existing != nil {
			return o.putMeta(ctx, name, existing.Data, existing.Sequence) // Renew its timestamp, so that it does not expire as unused.
		}
		if uploaded == nil {
			if uploaded, err = o.upload(ctx, name, content); err != nil {
				return err
			}
		}
		return o.putMeta(ctx, name, uploaded, 0)
	})
}

func (o ObjectStore) putMeta(ctx context.Context, name string, meta []byte, replaced uint64) error {
	message := &nats.Msg{Subject: metaSubject(name), Data: meta, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
	err := o.Streams.Publish(ctx, message, jetstream.WithExpectLastSequencePerSubject(replaced))
	if !stream.IsWrongSequence(err) {
		return err
	}
	// A newer meta message means that a concurrent Put stored the blob. Otherwise Sweep deleted it: retry.
	if newer, err := o.Streams.Last(ctx, stream.Blobs, metaSubject(name)); err != nil || (newer != nil && newer.Sequence > replaced) {
		return err
	}
	return stream.ErrUndecided
}

// upload stores content as chunks under a new subject, and returns the body of the meta message.
func (o ObjectStore) upload(ctx context.Context, name string, content io.WriterTo) ([]byte, error) {
	if seeker, ok := content.(io.Seeker); ok {
		if _, err := seeker.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
	}
	chunks := &chunkWriter{ctx: ctx, streams: o.Streams, digest: sha256.New()}
	chunks.info.Name, chunks.info.Bucket, chunks.info.NUID = name, stream.BlobBucket, uuid.NewString()
	buffered := bufio.NewWriterSize(chunks, stream.MaxPayload)
	if _, err := content.WriteTo(buffered); err != nil {
		return nil, err
	}
	if err := buffered.Flush(); err != nil {
		return nil, err
	}
	chunks.info.Digest = jetstream.GetObjectDigestValue(chunks.digest)
	return json.Marshal(chunks.info)
}

type chunkWriter struct {
	ctx     context.Context
	streams *stream.Client
	info    jetstream.ObjectInfo
	digest  hash.Hash
}

func (w *chunkWriter) Write(p []byte) (written int, err error) {
	for written < len(p) {
		chunk := p[written:min(len(p), written+stream.MaxPayload)]
		if err := w.streams.Publish(w.ctx, &nats.Msg{Subject: stream.BlobChunkPrefix + w.info.NUID, Data: chunk}); err != nil {
			return written, err
		}
		w.digest.Write(chunk)
		w.info.Chunks, w.info.Size, written = w.info.Chunks+1, w.info.Size+uint64(len(chunk)), written+len(chunk)
	}
	return written, nil
}

// Open implements Store. The reader survives a restart of NATS, and verifies the digest at the end.
func (o ObjectStore) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	meta, err := o.Streams.Last(ctx, stream.Blobs, metaSubject(name))
	if err != nil {
		return nil, err
	}
	if meta == nil {
		return nil, fmt.Errorf("blob %s: %w", name, fs.ErrNotExist)
	}
	chunks := &chunkReader{ctx: ctx, streams: o.Streams, digest: sha256.New()}
	return io.NopCloser(chunks), json.Unmarshal(meta.Data, &chunks.info)
}

type chunkReader struct {
	ctx     context.Context
	streams *stream.Client
	// info.Chunks is the number of chunks still to read.
	info     jetstream.ObjectInfo
	digest   hash.Hash
	position uint64
	unread   []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.info.Chunks == 0 {
			return 0, io.EOF
		}
		chunk, err := r.streams.Get(r.ctx, stream.Blobs, r.position+1, jetstream.WithGetMsgSubject(stream.BlobChunkPrefix+r.info.NUID))
		if err != nil {
			return 0, fmt.Errorf("read blob %s: %w", r.info.Name, err)
		}
		r.digest.Write(chunk.Data)
		if r.info.Chunks == 1 && jetstream.GetObjectDigestValue(r.digest) != r.info.Digest {
			return 0, fmt.Errorf("blob %s is damaged", r.info.Name)
		}
		r.unread, r.position, r.info.Chunks = chunk.Data, chunk.Sequence, r.info.Chunks-1
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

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

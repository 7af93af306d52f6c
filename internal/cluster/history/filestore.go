package history

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/cluster/stream"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// chunksHeader holds the number of chunks in a file.
const chunksHeader = "Sluice-Pieces"

// A fileStore keeps each job's small files in a JetStream stream. Unlike an object store, it can list or delete
// one job's files without reading the others. Each chunk of a file is a message with the subject
// PREFIX.JOB.NAME.CHUNK. Chunk 0 is written last, so a file is complete once it exists.
type fileStore struct {
	streams        *stream.Client
	stream, prefix string
}

func (s fileStore) subject(tokens ...string) string { return s.prefix + strings.Join(tokens, ".") }

// encodeToken makes any non-empty text safe to use as one token of a subject.
func encodeToken(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// Put stores or replaces a file.
func (s fileStore) Put(ctx context.Context, job, name string, data []byte) error {
	chunks := max(1, (len(data)+stream.MaxPayload-1)/stream.MaxPayload)
	for i := chunks - 1; i >= 0; i-- {
		message := &nats.Msg{
			Subject: s.subject(encodeToken(job), encodeToken(name), strconv.Itoa(i)),
			Header:  nats.Header{chunksHeader: {strconv.Itoa(chunks)}},
			Data:    data[i*stream.MaxPayload : min(len(data), (i+1)*stream.MaxPayload)],
		}
		if err := s.streams.Retry(ctx, func() error { return s.streams.Publish(ctx, message) }); err != nil {
			return err
		}
	}
	return nil
}

// Get reads a file. The error for one that is not there matches fs.ErrNotExist.
func (s fileStore) Get(ctx context.Context, job, name string) (data []byte, err error) {
	for i, chunks := 0, 1; i < chunks; i++ {
		chunk, err := s.streams.Last(ctx, s.stream, s.subject(encodeToken(job), encodeToken(name), strconv.Itoa(i)))
		if err != nil {
			return nil, err
		}
		if chunk == nil {
			return nil, fmt.Errorf("%s of %s: %w", name, job, fs.ErrNotExist)
		}
		if i == 0 {
			chunks, _ = strconv.Atoi(chunk.Header.Get(chunksHeader))
		}
		data = append(data, chunk.Data...)
	}
	return data, nil
}

// Names lists a job's files.
func (s fileStore) Names(ctx context.Context, job string) ([]string, error) {
	return s.list(ctx, s.subject(encodeToken(job), "*", "0"))
}

// Jobs lists the jobs that have a file with the given name.
func (s fileStore) Jobs(ctx context.Context, name string) ([]string, error) {
	return s.list(ctx, s.subject("*", encodeToken(name), "0"))
}

// list returns the decoded tokens that match the single wildcard in a subject filter.
func (s fileStore) list(ctx context.Context, filter string) ([]string, error) {
	state, err := s.streams.Info(ctx, s.stream, jetstream.WithSubjectFilter(filter))
	wildcard := slices.Index(strings.Split(filter, "."), "*")
	var texts []string
	for subject := range state.Subjects {
		if text, err := base64.RawURLEncoding.DecodeString(strings.Split(subject, ".")[wildcard]); err == nil {
			texts = append(texts, string(text))
		}
	}
	return texts, err
}

// Remove deletes a job.
func (s fileStore) Remove(ctx context.Context, job string) error {
	return s.streams.Purge(ctx, s.stream, jetstream.WithPurgeSubject(s.subject(encodeToken(job), ">")))
}

// Shrink deletes the oldest files until the stream holds at most the given bytes. A MaxBytes limit on the stream
// would reserve that space, and keep the server from starting on a small disk.
func (s fileStore) Shrink(ctx context.Context, bytes uint64) error {
	for {
		state, err := s.streams.Info(ctx, s.stream)
		if err != nil || state.Bytes <= bytes {
			return err
		}
		tenth := (state.LastSeq - state.FirstSeq) / 10
		if err := s.streams.Purge(ctx, s.stream, jetstream.WithPurgeSequence(state.FirstSeq+tenth+1)); err != nil {
			return err
		}
	}
}

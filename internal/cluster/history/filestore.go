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

// piecesHeader is on a file's piece 0, which is written last, and says how many there are.
const piecesHeader = "Sluice-Pieces"

// A Shelf keeps small files in a stream, in groups. Unlike in an object store, one group can be
// listed or deleted without reading the others. A file is a message for each piece, under the
// subject sluice.SHELF.GROUP.NAME.PIECE.
type fileStore struct {
	streams        *stream.Client
	stream, prefix string
}

func (s fileStore) subject(tokens ...string) string { return s.prefix + strings.Join(tokens, ".") }

// token makes any text but the empty one fit for a subject.
func token(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// Put stores or replaces a file.
func (s fileStore) Put(ctx context.Context, group, name string, data []byte) error {
	pieces := max(1, (len(data)+stream.MaxPayload-1)/stream.MaxPayload)
	for i := pieces - 1; i >= 0; i-- {
		message := &nats.Msg{
			Subject: s.subject(token(group), token(name), strconv.Itoa(i)),
			Header:  nats.Header{piecesHeader: {strconv.Itoa(pieces)}},
			Data:    data[i*stream.MaxPayload : min(len(data), (i+1)*stream.MaxPayload)],
		}
		if err := s.streams.Retry(ctx, func() error { return s.streams.Publish(ctx, message) }); err != nil {
			return err
		}
	}
	return nil
}

// Get reads a file. The error for one that is not there matches fs.ErrNotExist.
func (s fileStore) Get(ctx context.Context, group, name string) (data []byte, err error) {
	for i, pieces := 0, 1; i < pieces; i++ {
		piece, err := s.streams.Last(ctx, s.stream, s.subject(token(group), token(name), strconv.Itoa(i)))
		if err != nil {
			return nil, err
		}
		if piece == nil {
			return nil, fmt.Errorf("%s of %s: %w", name, group, fs.ErrNotExist)
		}
		if i == 0 {
			pieces, _ = strconv.Atoi(piece.Header.Get(piecesHeader))
		}
		data = append(data, piece.Data...)
	}
	return data, nil
}

// Names lists a group's files.
func (s fileStore) Names(ctx context.Context, group string) ([]string, error) {
	return s.list(ctx, s.subject(token(group), "*", "0"))
}

// Groups lists the groups that have a file of some name.
func (s fileStore) Groups(ctx context.Context, name string) ([]string, error) {
	return s.list(ctx, s.subject("*", token(name), "0"))
}

// list gives the texts that the one wildcard of a filter stands for.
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

// Remove deletes a group.
func (s fileStore) Remove(ctx context.Context, group string) error {
	return s.streams.Purge(ctx, s.stream, jetstream.WithPurgeSubject(s.subject(token(group), ">")))
}

// Shrink deletes the oldest files until the shelf holds at most so many bytes. A stream's own
// limit would reserve them, and keep the server from starting on a small disk.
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

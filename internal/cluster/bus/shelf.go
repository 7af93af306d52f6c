package bus

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The shelves of a cluster.
const (
	HistoryShelf = "history"
	LogShelf     = "logs"
)

// piecesHeader is on a file's piece 0, which is written last, and says how many there are.
const piecesHeader = "Sluice-Pieces"

// A Shelf keeps small files in a stream, in groups. Unlike in an object store, one group can be
// listed or deleted without reading the others. A file is a message for each piece, under the
// subject sluice.SHELF.GROUP.NAME.PIECE.
type Shelf struct {
	conn *Conn
	name string
}

// Shelf opens one of the cluster's shelves.
func (c *Conn) Shelf(name string) Shelf { return Shelf{c, name} }

func shelfConfig(name string) jetstream.StreamConfig {
	shelf := Shelf{name: name}
	return jetstream.StreamConfig{Name: shelf.stream(), Subjects: []string{shelf.subject(">")}, MaxMsgsPerSubject: 1}
}

func (s Shelf) stream() string { return "SLUICE_" + strings.ToUpper(s.name) }

func (s Shelf) subject(tokens ...string) string {
	return "sluice." + s.name + "." + strings.Join(tokens, ".")
}

// token makes any text but the empty one fit for a subject.
func token(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// Put stores or replaces a file.
func (s Shelf) Put(ctx context.Context, group, name string, data []byte) error {
	pieces := max(1, (len(data)+maxInline-1)/maxInline)
	for i := pieces - 1; i >= 0; i-- {
		message := &Message{
			Subject: s.subject(token(group), token(name), strconv.Itoa(i)),
			Header:  nats.Header{piecesHeader: {strconv.Itoa(pieces)}},
			Data:    data[i*maxInline : min(len(data), (i+1)*maxInline)],
		}
		if err := s.conn.persist(ctx, func() error { return s.conn.store(ctx, message) }); err != nil {
			return err
		}
	}
	return nil
}

// Get reads a file. The error for one that is not there matches fs.ErrNotExist.
func (s Shelf) Get(ctx context.Context, group, name string) (data []byte, err error) {
	for i, pieces := 0, 1; i < pieces; i++ {
		piece, err := s.conn.last(ctx, s.stream(), s.subject(token(group), token(name), strconv.Itoa(i)))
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
func (s Shelf) Names(ctx context.Context, group string) ([]string, error) {
	return s.list(ctx, s.subject(token(group), "*", "0"))
}

// Groups lists the groups that have a file of some name.
func (s Shelf) Groups(ctx context.Context, name string) ([]string, error) {
	return s.list(ctx, s.subject("*", token(name), "0"))
}

// list gives the texts that the one wildcard of a filter stands for.
func (s Shelf) list(ctx context.Context, filter string) ([]string, error) {
	state, err := s.conn.info(ctx, s.stream(), jetstream.WithSubjectFilter(filter))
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
func (s Shelf) Remove(ctx context.Context, group string) error {
	return s.conn.purge(ctx, s.stream(), jetstream.WithPurgeSubject(s.subject(token(group), ">")))
}

// Shrink deletes the oldest files until the shelf holds at most so many bytes. A stream's own
// limit would reserve them, and keep the server from starting on a small disk.
func (s Shelf) Shrink(ctx context.Context, bytes uint64) error {
	for {
		state, err := s.conn.info(ctx, s.stream())
		if err != nil || state.Bytes <= bytes {
			return err
		}
		tenth := (state.LastSeq - state.FirstSeq) / 10
		if err := s.conn.purge(ctx, s.stream(), jetstream.WithPurgeSequence(state.FirstSeq+tenth+1)); err != nil {
			return err
		}
	}
}

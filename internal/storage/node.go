package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

// nodeStore is the shared folders of a cluster's executors, as node://NAME/path.
type nodeStore struct{}

func at(location string) shareRequest { return shareRequest{file: plan.File{Location: location}} }

func (nodeStore) Stat(ctx context.Context, location string) (Info, error) {
	return askForOne(ctx, "stat", at(location))
}

func (nodeStore) List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		infos, err := ask(ctx, "list", at(folder))
		if err != nil {
			yield(Info{}, err)
		}
		for _, info := range infos {
			if (want == nil || want(Name(info.Location), info.Link || info.Mode.IsDir())) && !yield(info, nil) {
				return
			}
		}
	}
}

// distinguish makes IDs differ from those of other nodes, whose disks may be clones of one image.
func distinguish(infos []Info) {
	for i := range infos {
		infos[i].ID.Volume ^= xxh3.HashString(hostOf(infos[i].Location))
	}
}

func (nodeStore) Resolve(ctx context.Context, location string) (string, error) {
	info, err := askForOne(ctx, "resolve", at(location))
	return info.Location, err
}

func (nodeStore) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, location: file.Location, offset: start, end: min(end, file.Size)}
	r.open = func(offset int64) (io.ReadCloser, error) {
		return call(ctx, "read", shareRequest{file: file, start: offset, end: r.end}, nil)
	}
	r.verify = func() error {
		if r.offset >= r.end { // The node checks before it sends the last bytes.
			return nil
		}
		empty, err := nodeStore{}.Open(ctx, file, 0, 0)
		if err != nil {
			return err
		}
		return empty.Close()
	}
	return r.start()
}

func (s nodeStore) Fingerprint(ctx context.Context, file plan.File) (plan.File, error) {
	if file.Pin == "" {
		return file, nil
	}
	return s.Preview(ctx, file, new(Ends))
}

func (nodeStore) Preview(ctx context.Context, file plan.File, ends *Ends) (plan.File, error) {
	reply, err := askForReply(ctx, "fingerprint", shareRequest{file: file})
	if err != nil {
		return file, err
	}
	if len(reply.Infos) != 1 || len(reply.Tail) == 0 && file.Size > 0 {
		return file, fmt.Errorf("fingerprint %s: the node's reply is malformed; it may run an older Sluice", file.Location)
	}
	file.Pin, ends.Head, ends.Tail = reply.Infos[0].Pin, reply.Head, reply.Tail
	return file, nil
}

// BeingWritten sends the listing's age, since the node's clock may differ.
func (nodeStore) BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error) {
	reply, err := askForReply(ctx, "beingwritten", shareRequest{file: file, end: time.Since(listed).Milliseconds()})
	return reply.BeingWritten, err
}

func (nodeStore) Blocks(ctx context.Context, file plan.File) ([]Block, error) {
	nodes, err := nodesFor(ctx, file.Location)
	if err != nil {
		return nil, err
	}
	node, err := nodes.find(ctx, file.Location, math.MaxInt64)
	block := Block{End: file.Size, Hosts: []string{node.Name}}
	if node.Rack != "" {
		block.Racks = []string{node.Rack}
	}
	return []Block{block}, err
}

func (nodeStore) Mkdir(ctx context.Context, location string) error {
	return tell(ctx, "mkdir", at(location))
}

func (nodeStore) Rename(ctx context.Context, from, to string) error {
	return move(ctx, "rename", from, to)
}

func (nodeStore) Exchange(ctx context.Context, a, b string) error { return move(ctx, "exchange", a, b) }

func move(ctx context.Context, operation, from, to string) error {
	if !SameRoot(from, to) {
		return linkError(operation, from, to, errOtherRoot)
	}
	return tell(ctx, operation, shareRequest{file: plan.File{Location: from}, to: to})
}

func (nodeStore) Sync(ctx context.Context, location string) error {
	return tell(ctx, "sync", at(location))
}

func (nodeStore) Remove(ctx context.Context, location string) error {
	return tell(ctx, "remove", at(location))
}

func (nodeStore) RemoveAll(ctx context.Context, location string) error {
	if err := tell(ctx, "removeall", at(location)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s nodeStore) Hold(ctx context.Context, location string) (Lock, error) {
	return holdLease(ctx, s, location)
}

func (nodeStore) touch(ctx context.Context, file Info, now time.Time) error {
	return tell(ctx, "touch", shareRequest{file: file.File, time: now})
}

func (nodeStore) Create(ctx context.Context, location string) (Writer, error) {
	if err := tell(ctx, "create", at(location)); err != nil {
		return nil, err
	}
	body, pipe := io.Pipe()
	w := &nodeWriter{ctx: ctx, location: location, pipe: pipe, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		_, w.err = askOnce(ctx, "write", at(location), body)
		_ = body.Close()
	}()
	return w, nil
}

// A nodeWriter streams a file in one request, whose reply says that it is synced.
type nodeWriter struct {
	ctx      context.Context
	location string
	pipe     *io.PipeWriter
	// err may be read once done is closed.
	done chan struct{}
	err  error
}

func (w *nodeWriter) Write(p []byte) (int, error) {
	n, err := w.pipe.Write(p)
	if err != nil {
		if <-w.done; w.err != nil {
			err = w.err
		}
	}
	return n, err
}

func (w *nodeWriter) Close() error {
	_ = w.pipe.Close()
	<-w.done
	return w.err
}

func (w *nodeWriter) Discard() {
	_ = w.pipe.CloseWithError(fs.ErrClosed)
	<-w.done
	_ = nodeStore{}.Remove(context.WithoutCancel(w.ctx), w.location)
}

package spill

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
)

// segmentOverhead estimates the memory that an in-memory segment uses in addition to its data: mostly its runReader.
const segmentOverhead = 1280

// An Inbox is the input of a reduce task, like Hadoop's MergeManager. It collects one partition's segments, in any
// order and from several goroutines. It keeps small ones in memory, and merges them into a file when memory is full.
type Inbox struct {
	ctx    context.Context
	dir    string
	budget int64

	mu      sync.Mutex
	changed *sync.Cond
	// used counts the memory of segments that are being received, are stored or are being merged.
	used            int64
	inMemory, files []Segment
}

// NewInbox makes an Inbox that uses at most memory bytes, and writes files in dir. The caller must remove dir.
func NewInbox(ctx context.Context, dir string, memory int64) *Inbox {
	in := &Inbox{ctx: ctx, dir: dir, budget: memory}
	in.changed = sync.NewCond(&in.mu)
	return in
}

// Refer adds a local segment without copying it. Its file must exist until Merge returns.
func (in *Inbox) Refer(segment Segment) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.files = append(in.files, segment)
}

// Receive adds a segment, calling fill to write its bytes. Only the Origin, Size and Widest fields of segment are
// used. If fill fails, nothing is added and its error is returned.
func (in *Inbox) Receive(segment Segment, fill func(io.Writer) error) error {
	segment = Segment{Origin: segment.Origin, Size: segment.Size, Widest: segment.Widest}
	switch {
	case segment.Size == 0:
		return fill(io.Discard)
	case memoryCost(segment) <= in.budget/4:
		return in.receiveInMemory(segment, fill)
	}
	path, err := writeTemporary(in.dir, fill)
	if err == nil {
		segment.Path, segment.temporary = path, true
		in.Refer(segment)
	}
	return err
}

func (in *Inbox) receiveInMemory(segment Segment, fill func(io.Writer) error) error {
	if err := in.reserve(memoryCost(segment)); err != nil {
		return err
	}
	data := bytes.NewBuffer(make([]byte, 0, segment.Size))
	err := fill(data)
	segment.data = data.Bytes()
	if err == nil && int64(data.Len()) != segment.Size {
		err = fmt.Errorf("a segment of %d bytes arrived as %d", segment.Size, data.Len())
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil {
		in.inMemory = append(in.inMemory, segment)
	} else {
		in.used -= memoryCost(segment)
	}
	in.changed.Broadcast()
	return err
}

// reserve claims memory for a segment. If too little is free, it merges the in-memory segments to disk, or waits for
// the goroutine that is doing so.
func (in *Inbox) reserve(size int64) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.used+size > in.budget {
		if len(in.inMemory) == 0 {
			in.changed.Wait()
		} else if err := in.moveToDisk(); err != nil {
			return err
		}
	}
	in.used += size
	return nil
}

// moveToDisk is called with the mutex held, and releases it while it merges.
func (in *Inbox) moveToDisk() error {
	segments := in.inMemory
	in.inMemory = nil
	in.mu.Unlock()
	merged, err := merger{ctx: in.ctx, dir: in.dir}.mergeToFile(segments)
	in.mu.Lock()
	in.changed.Broadcast()
	if err != nil {
		in.inMemory = append(in.inMemory, segments...)
		return err
	}
	in.files = append(in.files, merged)
	for _, segment := range segments {
		in.used -= memoryCost(segment)
	}
	return nil
}

func memoryCost(segment Segment) int64 { return segment.Size + segmentOverhead }

// Segments lists the segments that have been added. Once Merge has begun to write, it may be called while Merge runs.
func (in *Inbox) Segments() []Segment { return slices.Concat(in.files, in.inMemory) }

// Merge writes all records to w in order, and returns the numbers of records and of distinct keys. It uses only the
// HideKeys, FanIn and Progress of config. Call it after the last segment has been added.
func (in *Inbox) Merge(w io.Writer, buffer *Buffer, config Config) (records, keys int64, err error) {
	merger := merger{in.ctx, in.dir, config.FanIn, buffer.arena()}
	files, err := merger.premerge(in.files)
	if err != nil {
		return 0, 0, err
	}
	in.files = files
	d := newGroupDecoder(in.ctx, w, config.HideKeys)
	err = merger.pass(in.Segments(), func(t *loserTree) error {
		if config.Progress != nil {
			d.onFlush = func() { config.Progress(t.progress()) }
		}
		if err := d.decodeTree(t); err != nil {
			return err
		}
		return d.finish()
	})
	return d.records, d.keys, err
}

package spill

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
)

// segmentOverhead is about what a segment in memory costs beyond its bytes.
const segmentOverhead = 384

// An Inbox collects one partition's segments, in any order and from several goroutines. It keeps
// small ones in memory, and merges them into a file whenever that is full.
type Inbox struct {
	ctx    context.Context
	dir    string
	budget int64

	mu      sync.Mutex
	changed *sync.Cond
	// used counts the memory of segments that are arriving, held or being merged.
	used        int64
	held, files []Segment
}

// NewInbox makes an Inbox that holds at most memory bytes. The caller removes dir, and with it
// the Inbox's files.
func NewInbox(ctx context.Context, dir string, memory int64) *Inbox {
	in := &Inbox{ctx: ctx, dir: dir, budget: memory}
	in.changed = sync.NewCond(&in.mu)
	return in
}

// Refer adds a segment that is read where it lies. Its file must last until Merge returns.
func (in *Inbox) Refer(segment Segment) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.files = append(in.files, segment)
}

// Receive adds the segment whose bytes fill writes. It uses the Origin, Size and Widest of
// segment. If fill fails, nothing is added and its error is returned.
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
	if segment.data = data.Bytes(); err == nil && int64(data.Len()) != segment.Size {
		err = fmt.Errorf("a segment of %d bytes arrived as %d", segment.Size, data.Len())
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil {
		in.held = append(in.held, segment)
	} else {
		in.used -= memoryCost(segment)
	}
	in.changed.Broadcast()
	return err
}

// reserve takes memory, making room by a merge or by waiting for another goroutine's.
func (in *Inbox) reserve(size int64) error {
	for {
		crowd := in.reserveOrTakeHeld(size)
		if crowd == nil {
			return nil
		}
		if err := in.moveToDisk(crowd); err != nil {
			return err
		}
	}
}

func (in *Inbox) reserveOrTakeHeld(size int64) []Segment {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.used+size > in.budget {
		if crowd := in.held; len(crowd) > 0 {
			in.held = nil
			return crowd
		}
		in.changed.Wait()
	}
	in.used += size
	return nil
}

func (in *Inbox) moveToDisk(crowd []Segment) error {
	merged, err := newMerger(in.ctx, in.dir, 0, nil).mergeToFile(crowd)

	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.changed.Broadcast()
	if err != nil {
		in.held = append(in.held, crowd...)
		return err
	}
	in.files = append(in.files, merged)
	for _, segment := range crowd {
		in.used -= memoryCost(segment)
	}
	return nil
}

func memoryCost(segment Segment) int64 { return segment.Size + segmentOverhead }

// Merge writes all the records to w in order, and counts them and their different keys. It uses
// the HideKeys, FanIn and Progress of config. Every segment must have been added.
func (in *Inbox) Merge(w io.Writer, buffer *Buffer, config Config) (records, keys int64, err error) {
	merger := newMerger(in.ctx, in.dir, config.FanIn, buffer.arena)
	narrowed, err := merger.narrow(in.files)
	if err != nil {
		return 0, 0, err
	}
	in.files = narrowed
	e := newExpander(in.ctx, w, config.HideKeys)
	err = merger.pass(slices.Concat(in.files, in.held), func(t *loserTree) error {
		if config.Progress != nil {
			e.onFlush = func() { config.Progress(t.progress()) }
		}
		if err := e.expandTree(t); err != nil {
			return err
		}
		return e.finish()
	})
	return e.records, e.keys, err
}

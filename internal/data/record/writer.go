// Package record gives meaning to a plan's framings, orders and partitioners. It converts streams
// of records from one framing to another, and turns them into the keys and values that package
// spill sorts. It works a block at a time, and leaves files and processes to its callers.
//
// A map copies its mapper's output into a [Shuffle.Batcher]. Sorted records come back in the
// framing [Shuffle.Stored], from which [Convert] feeds a command and [ToSink] a part file.
package record

import (
	"io"
	"slices"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Writer takes a stream of records, cut anywhere. After an error it takes nothing more.
type Writer interface {
	io.Writer
	io.ReaderFrom
	// Close passes on what is held, ending an unterminated last line. It does not close the
	// destination.
	Close() error
	// Records is the number of records passed on. It is complete after Close.
	Records() int64
}

const (
	// Reads start small, so that a tiny task stays cheap, and grow to what a pipe can hold.
	firstBlock = 8 << 10
	fullBlock  = 256 << 10
	// batchRecords keeps a batch's index in the processor's cache.
	batchRecords = 2048
	// maxHeld is the longest line with its LF.
	maxHeld = plan.MaxRecordBytes + 1
)

// A parser passes on the whole records at the start of a block, and says how many bytes and records
// that was. It may append to the last block of a stream, but never changes a block.
type parser func(block []byte, last bool) (used, records int, err error)

// A blockWriter offers a stream to a parser, and holds what the parser leaves until there is more.
type blockWriter struct {
	parse parser
	// next, if set, is where parse writes, and is closed in turn.
	next io.Closer
	held []byte
	// retryAt is twice what the parser last left, so that a long record costs linear time.
	retryAt int
	records int64
	err     error
}

func (w *blockWriter) Records() int64 { return w.records }

// Write parses p where it lies, and copies only around the records that straddle its ends.
func (w *blockWriter) Write(p []byte) (int, error) {
	done := 0
	for done < len(p) && w.err == nil {
		block := p[done:min(len(p), done+fullBlock)]
		if len(w.held) > 0 {
			done += w.complete(block)
			continue
		}
		w.held = append(w.held, block[w.offer(block, false):]...)
		done += len(block)
	}
	return done, w.err
}

// complete adds the start of block to the held record, and returns how much of block is dealt with.
func (w *blockWriter) complete(block []byte) int {
	const usualRest = 512
	n := min(len(block), max(usualRest, len(w.held)), maxHeld-len(w.held))
	w.reserve(n)
	w.held = append(w.held, block[:n]...)
	w.offerHeld()
	if len(w.held) <= n {
		n, w.held = n-len(w.held), w.held[:0]
	}
	return n
}

// ReadFrom reads straight into the buffer that is parsed.
func (w *blockWriter) ReadFrom(r io.Reader) (int64, error) {
	var total int64
	for size := firstBlock; w.err == nil; {
		w.reserve(size / 2)
		room := w.held[len(w.held):min(cap(w.held), len(w.held)+fullBlock, maxHeld)]
		n, err := r.Read(room)
		total += int64(n)
		w.held = w.held[:len(w.held)+n]
		w.offerHeld()
		if err == io.EOF { // One that is wrapped is some other failure.
			break
		}
		if w.err == nil {
			w.err = err
		}
		if n == len(room) {
			size = min(4*size, fullBlock)
		}
	}
	return total, w.err
}

func (w *blockWriter) Close() error {
	if w.err == nil {
		w.offer(w.held, true)
		w.held = nil
	}
	if w.err == nil && w.next != nil {
		w.err = w.next.Close()
	}
	return w.err
}

// reserve makes room for n more held bytes. It doubles the buffer when it must grow it.
func (w *blockWriter) reserve(n int) {
	if need := min(len(w.held)+n, maxHeld); need > cap(w.held) {
		w.held = slices.Grow(w.held, min(2*need, maxHeld)-len(w.held))
	}
}

func (w *blockWriter) offerHeld() {
	if len(w.held) < w.retryAt {
		return
	}
	if used := w.offer(w.held, false); used > 0 {
		w.held = w.held[:copy(w.held, w.held[used:])]
	}
	if w.err == nil && len(w.held) >= maxHeld {
		w.err = errTooLong()
	}
}

func (w *blockWriter) offer(block []byte, last bool) (used int) {
	var records int
	used, records, w.err = w.parse(block, last)
	w.records += int64(records)
	w.retryAt = min(2*(len(block)-used), maxHeld)
	return used
}

func errTooLong() error {
	return fault.New(fault.Final, "a line or record is longer than the limit of %d MiB", plan.MaxRecordBytes>>20)
}

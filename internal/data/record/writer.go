// Package record parses the byte streams that commands print into records, prepares those for the shuffle, and converts
// them between framings (lines, key-value lines and Hadoop's binary forms). Its callers own the files and processes,
// and package spill does the sorting.
//
// A map copies its mapper's output into a [Shuffle.Batcher]. The sorted records come back in the framing
// [Shuffle.Stored], and go to a reducer through [Convert] or to a part file through [ToSink].
package record

import (
	"io"
	"slices"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Writer parses a stream of records. A write may end in the middle of a record. After an error, all calls fail.
type Writer interface {
	io.Writer
	io.ReaderFrom
	// Close processes the buffered data, and adds a missing final newline. It does not close the destination.
	Close() error
	// Records counts the records processed. The count is final after Close.
	Records() int64
}

const (
	// Reads start small, which keeps a tiny task cheap, and grow to the size of a pipe's buffer.
	firstBlock = 8 << 10
	fullBlock  = 256 << 10
	// batchRecords keeps a batch's index in the CPU cache.
	batchRecords = 2048
	// maxBuffered is the longest line, with its LF.
	maxBuffered = plan.MaxRecordBytes + 1
)

// A parser processes the complete records at the start of a block, and returns how many bytes and records it consumed.
// It must not modify the block, but may append to the last one of a stream.
type parser func(block []byte, last bool) (used, records int, err error)

// A blockWriter is a Writer that feeds a parser, and buffers an incomplete record until the rest of it arrives.
type blockWriter struct {
	parse parser
	// next, if set, is the parser's destination, which Close also closes.
	next     io.Closer
	buffered []byte
	// retryAt is twice the size of the last buffer that held no complete record. Parsing again only at that size keeps
	// a long record's cost linear.
	retryAt int
	records int64
	err     error
}

func (w *blockWriter) Records() int64 { return w.records }

// Write parses p in place, and copies only the records that cross its ends.
func (w *blockWriter) Write(p []byte) (int, error) {
	done := 0
	for done < len(p) && w.err == nil {
		block := p[done:min(len(p), done+fullBlock)]
		if len(w.buffered) > 0 {
			done += w.complete(block)
			continue
		}
		w.buffered = append(w.buffered, block[w.parseBlock(block, false):]...)
		done += len(block)
	}
	return done, w.err
}

// complete appends the start of block to the buffered record, and returns how many bytes of block it consumed.
func (w *blockWriter) complete(block []byte) int {
	const usualRest = 512
	n := min(len(block), max(usualRest, len(w.buffered)), maxBuffered-len(w.buffered))
	w.reserve(n)
	w.buffered = append(w.buffered, block[:n]...)
	w.parseBuffered()
	if len(w.buffered) <= n {
		n, w.buffered = n-len(w.buffered), w.buffered[:0]
	}
	return n
}

// ReadFrom reads directly into the buffer that is parsed, which saves a copy.
func (w *blockWriter) ReadFrom(r io.Reader) (int64, error) {
	var total int64
	for size := firstBlock; w.err == nil; {
		w.reserve(size / 2)
		room := w.buffered[len(w.buffered):min(cap(w.buffered), len(w.buffered)+fullBlock, maxBuffered)]
		n, err := r.Read(room)
		total += int64(n)
		w.buffered = w.buffered[:len(w.buffered)+n]
		w.parseBuffered()
		if err == io.EOF { // A wrapped io.EOF is a failure, such as a lost connection.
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
		w.parseBlock(w.buffered, true)
		w.buffered = nil
	}
	if w.err == nil && w.next != nil {
		w.err = w.next.Close()
	}
	return w.err
}

// reserve makes room to buffer n more bytes.
func (w *blockWriter) reserve(n int) {
	if need := min(len(w.buffered)+n, maxBuffered); need > cap(w.buffered) {
		w.buffered = slices.Grow(w.buffered, min(2*need, maxBuffered)-len(w.buffered))
	}
}

func (w *blockWriter) parseBuffered() {
	if len(w.buffered) < w.retryAt {
		return
	}
	if used := w.parseBlock(w.buffered, false); used > 0 {
		w.buffered = w.buffered[:copy(w.buffered, w.buffered[used:])]
	}
	if w.err == nil && len(w.buffered) >= maxBuffered {
		w.err = errTooLong()
	}
}

func (w *blockWriter) parseBlock(block []byte, last bool) (used int) {
	var records int
	used, records, w.err = w.parse(block, last)
	w.records += int64(records)
	w.retryAt = min(2*(len(block)-used), maxBuffered)
	return used
}

func errTooLong() error {
	return fault.New(fault.Final, "a line or record is longer than the limit of %d MiB", plan.MaxRecordBytes>>20)
}

// Package builtin reimplements the Java classes that Streaming jobs use as mappers and reducers: aggregate and
// field selection. Each runs as a hidden subcommand of the sluice binary that reads and writes length-prefixed
// pairs, so the engine treats it like any other command.
//
// Aggregate and Select return such a command, and Run executes it.
package builtin

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"sluice/internal/plan"
)

// Subcommand is the hidden subcommand whose arguments go to Run.
const Subcommand = "hadoop-class"

const bufferSize = 256 << 10

func command(args ...string) *plan.Command {
	pairs := plan.Framing{Kind: plan.LengthPrefixed}
	return &plan.Command{Self: true, Argv: append([]string{Subcommand}, args...), Stdin: pairs, Stdout: pairs}
}

// Run executes a command that Aggregate or Select returned.
func Run(args []string, stdin io.Reader, stdout io.Writer) error {
	in := &pairReader{r: bufio.NewReaderSize(stdin, bufferSize)}
	out := pairWriter{bufio.NewWriterSize(stdout, bufferSize)}
	var err error
	switch {
	case len(args) == 2 && (args[0] == aggregateName || args[0] == combineName):
		err = aggregate(in, out, args[0] == combineName, args[1])
	case len(args) == 4 && args[0] == selectName:
		err = selectFields(in, out, Input(args[1]), args[2], args[3])
	default:
		err = fmt.Errorf("there is no built-in class %q", args)
	}
	if err = errors.Join(err, in.err); err != nil {
		return err
	}
	return out.Flush()
}

// A pairReader reads keys and values that each follow a 4-byte big-endian length.
type pairReader struct {
	r *bufio.Reader
	// key and value are valid until the next call to next.
	key, value []byte
	length     [4]byte
	err        error
}

// next reads a pair. It returns false at the end of input or on an error.
func (p *pairReader) next() bool {
	if _, err := p.r.Peek(1); errors.Is(err, io.EOF) {
		return false
	}
	p.key = p.field(p.key)
	p.value = p.field(p.value)
	return p.err == nil
}

func (p *pairReader) field(buffer []byte) []byte {
	if p.err != nil {
		return nil
	}
	_, err := io.ReadFull(p.r, p.length[:])
	size := int(binary.BigEndian.Uint32(p.length[:]))
	if err == nil && size > plan.MaxRecordBytes {
		err = fmt.Errorf("a length of %d bytes", size)
	}
	if err == nil {
		buffer = slices.Grow(buffer[:0], size)[:size]
		_, err = io.ReadFull(p.r, buffer)
	}
	if err != nil {
		p.err = fmt.Errorf("reading a pair: %w", err)
	}
	return buffer
}

// A pairWriter writes what a pairReader reads. Flush returns the first write error.
type pairWriter struct{ *bufio.Writer }

func (p pairWriter) pair(key, value []byte) {
	for _, field := range [...][]byte{key, value} {
		_, _ = p.Write(binary.BigEndian.AppendUint32(p.AvailableBuffer(), uint32(len(field))))
		_, _ = p.Write(field)
	}
}

package record

import (
	"io"
	"strings"

	"sluice/internal/data/record/writable"
	"sluice/internal/plan"
	"sluice/spill"
)

// Convert rewrites records from one framing to another. Plain lines are copied unchanged into any text framing. In a
// binary framing, a line becomes a value with no key.
func Convert(dst io.Writer, from, to plan.Framing) Writer {
	return &blockWriter{parse: convert(dst, from, to, writable.AppendText)}
}

// ToSink is Convert for a part file. It drops keys if the sink asks for that, and writes binary keys and values in
// readable form. A command's raw binary output, such as an image, is stored exactly as it was printed.
func ToSink(dst io.Writer, from plan.Framing, sink plan.Sink) Writer {
	if sink.DropKey == nil && passesThrough(from, sink.Framing) {
		return &blockWriter{parse: copyLines(dst, true)}
	}
	if sink.DropKey == nil {
		return &blockWriter{parse: convert(dst, from, sink.Framing, writable.AppendString)}
	}
	dropper := &blockWriter{parse: dropKeys(dst, *sink.DropKey)}
	if passesThrough(from, sink.Framing) {
		return dropper
	}
	return &blockWriter{parse: convert(dropper, from, sink.Framing, writable.AppendString), next: dropper}
}

func convert(dst io.Writer, from, to plan.Framing, asText textFormatter) parser {
	if passesThrough(from, to) {
		return copyLines(dst, false)
	}
	if from.Kind == plan.KeyValueLines && to.Kind == plan.KeyValueLines {
		return parseKeyValueLines(from, to.Separator, func(lines spill.Batch) error {
			_, err := dst.Write(lines.Data)
			return err
		})
	}
	framer := framer{from: typesOf(from), to: to, asText: asText}
	var out []byte
	return parsePairs(from, func(pairs []pair) (err error) {
		out = out[:0]
		for _, p := range pairs {
			if out, err = framer.append(out, p); err != nil {
				return err
			}
		}
		_, err = dst.Write(out)
		return err
	})
}

func passesThrough(from, to plan.Framing) bool { return from.Kind == plan.Lines && !isBinary(to) }

func isBinary(f plan.Framing) bool { return f.Kind == plan.LengthPrefixed || f.Kind == plan.TypedBytes }

// isOneLine reports whether f writes a key and its value on one line.
func isOneLine(f plan.Framing) bool {
	return f.Kind == plan.KeyValueLines && !strings.Contains(f.Separator, "\n")
}

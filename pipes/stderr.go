package pipes

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"
)

const (
	// maxLine is the longest line that can be a message. A longer one goes to the log in pieces.
	maxLine = 32 << 10
	// maxStatus keeps a status small enough to travel with every heartbeat.
	maxStatus = 1 << 10
	// The tail has room for a Python traceback of a few frames.
	tailBytes = 2 << 10
	tailLines = 12
)

// clues are what stderr tells about statuses that are ambiguous by themselves.
type clues struct {
	brokenPipes int  // Lines that complain of a closed pipe.
	exception   bool // A line names some other exception.
	shellError  bool // Bash could not run a command as it was written.
}

func (c *clues) note(line []byte) {
	has := func(text string) bool { return bytes.Contains(line, []byte(text)) }
	firstWord, _, _ := bytes.Cut(line, []byte(" "))
	switch {
	case has("roken pipe") || has("BrokenPipe") || has("EPIPE") || has("terminated by signal 13"):
		c.brokenPipes++
	case bytes.HasPrefix(line, []byte("bash: ")):
		c.shellError = c.shellError || !has("warning: ")
	case bytes.HasSuffix(bytes.TrimRight(firstWord, ":\r\n"), []byte("Error")):
		c.exception = true
	}
}

// A stderrReader separates a command's messages from its log, in bounded memory.
type stderrReader struct {
	command *Command
	prefix  []byte
	clues   clues
	pending []byte // Log text that is not yet written.
	recent  []byte // The end of the log.
}

func newStderrReader(command *Command) *stderrReader {
	return &stderrReader{command: command, prefix: []byte(cmp.Or(command.ReporterPrefix, "reporter:"))}
}

// consume reads stderr to its end.
func (r *stderrReader) consume(stderr io.Reader) error {
	defer r.flush()
	lines := bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		r.flush() // The log is up to date whenever we wait, at the cost of one write a block.
		return stderr.Read(p)
	}), maxLine)
	for atStart := true; ; {
		line, err := lines.ReadSlice('\n')
		atEnd := !errors.Is(err, bufio.ErrBufferFull)
		if !atStart || !atEnd {
			r.pending = append(r.pending, line...)
		} else if err := r.handleEach(line); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && atEnd {
			return err
		}
		atStart = atEnd
	}
}

// handleEach lets a lone CR end a line too, so that a progress bar cannot hide the message after it.
func (r *stderrReader) handleEach(text []byte) error {
	for {
		cr := bytes.IndexByte(text, '\r')
		if cr < 0 || cr+1 == len(text) || text[cr+1] == '\n' {
			return r.handle(text)
		}
		if err := r.handle(text[:cr+1]); err != nil {
			return err
		}
		text = text[cr+1:]
	}
}

func (r *stderrReader) handle(line []byte) error {
	if message, ok := bytes.CutPrefix(line, r.prefix); ok {
		if text, ok := bytes.CutPrefix(message, []byte("status:")); ok {
			if r.command.OnStatus != nil {
				r.command.OnStatus(strings.ToValidUTF8(trim(text[:min(len(text), maxStatus)]), "\uFFFD"))
			}
			return nil
		}
		if group, name, n, ok := parseCounter(message); ok {
			if r.command.OnCounter == nil {
				return nil
			}
			return r.command.OnCounter(group, name, n)
		}
	}
	r.clues.note(line)
	r.pending = append(r.pending, line...)
	return nil
}

// parseCounter reads "counter:GROUP,NAME,N" as Hadoop does: the whole is trimmed but its pieces
// are not, and commas at the end are dropped.
func parseCounter(message []byte) (group, name string, n int64, ok bool) {
	text, ok := bytes.CutPrefix(message, []byte("counter:"))
	if !ok {
		return "", "", 0, false
	}
	group, rest, _ := strings.Cut(strings.TrimRight(trim(text), ","), ",")
	name, amount, _ := strings.Cut(rest, ",")
	n, err := strconv.ParseInt(amount, 10, 64)
	return group, name, n, err == nil
}

// trim removes spaces and control characters from both ends.
func trim(text []byte) string {
	return string(bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' }))
}

func (r *stderrReader) flush() {
	if len(r.pending) == 0 {
		return
	}
	if r.command.Log != nil {
		_, _ = r.command.Log.Write(r.pending)
	}
	r.recent = append(r.recent, lastBytes(r.pending, tailBytes)...)
	r.recent = append(r.recent[:0], lastBytes(r.recent, tailBytes)...)
	r.pending = r.pending[:0]
}

// tail returns the last lines of the log.
func (r *stderrReader) tail() string {
	lines := strings.Split(strings.TrimRight(string(r.recent), "\r\n"), "\n")
	if len(r.recent) == tailBytes && len(lines) > 1 {
		lines = lines[1:] // It has lost its start.
	}
	return strings.ToValidUTF8(strings.Join(lines[max(len(lines)-tailLines, 0):], "\n"), "\uFFFD")
}

func lastBytes(text []byte, n int) []byte { return text[max(len(text)-n, 0):] }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

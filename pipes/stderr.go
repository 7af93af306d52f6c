package pipes

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
)

const (
	// maxLine is the longest line that can be a counter or status. A longer one is logged in pieces.
	maxLine = 32 << 10
	// maxStatus keeps a status small enough to send with every heartbeat.
	maxStatus = 1 << 10
	// tailBytes limits the end of stderr that is kept for error messages. It fits a short Python traceback.
	tailBytes = 2 << 10
	tailLines = 12
)

// A stderrReader separates counter and status messages from the rest of stderr, in bounded memory.
type stderrReader struct {
	command *Command
	prefix  []byte
	// The before field holds the latest piece of the current log line, if that line is unfinished.
	before []byte
	// overlong is set if the current piece is part of a line longer than maxLine.
	overlong bool
	// early is how much of the unfinished piece has been logged already. held is the rest, if that may be the
	// start of the prefix.
	early   int
	held    []byte
	pending []byte // Log text that is not yet written.
	recent  []byte // The end of the log.
}

func newStderrReader(command *Command) *stderrReader {
	return &stderrReader{command: command, prefix: []byte(cmp.Or(command.ReporterPrefix, "reporter:"))}
}

// consume reads stderr to its end.
func (r *stderrReader) consume(stderr io.Reader) error {
	defer r.flush()
	pieces := bufio.NewScanner(readerFunc(func(p []byte) (int, error) {
		r.flush() // Flush before each read, so that the log is current whenever this blocks.
		return stderr.Read(p)
	}))
	pieces.Buffer(make([]byte, maxLine), maxLine)
	pieces.Split(r.split)
	for pieces.Scan() {
		if err := r.handle(pieces.Bytes()); err != nil {
			return err
		}
	}
	return pieces.Err()
}

// split is a bufio.SplitFunc that ends a piece at the end of a line or at the start of a message. A message can start
// in mid-line after a progress bar or a missing newline.
func (r *stderrReader) split(data []byte, atEOF bool) (advance int, piece []byte, err error) {
	end := lineEnd(data)
	line := data
	if end > 0 {
		line = data[:end]
	}
	r.overlong, r.held = false, r.held[:0]
	if next := r.nextMessage(line); next > 0 {
		end = next
	} else if end == 0 && atEOF {
		end = len(data)
	} else if end == 0 && len(data) == maxLine {
		end, r.overlong = maxLine/2, true // Keep the second half, which may end in the start of a message.
	}
	if end == 0 {
		r.logEarly(data)
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// logEarly logs an unfinished line without waiting for its end, up to where a message may begin.
func (r *stderrReader) logEarly(line []byte) {
	from := r.early
	for ; r.early < len(line); r.early++ {
		if rest := line[r.early:]; bytes.HasPrefix(rest, r.prefix) || bytes.HasPrefix(r.prefix, rest) {
			break
		}
	}
	r.pending = append(r.pending, line[from:r.early]...)
	if rest := line[r.early:]; len(rest) < len(r.prefix) {
		r.held = append(r.held, rest...)
	}
}

// logHeld is for a command that has fallen silent. A line that ends in "r" then just ends in "r".
func (r *stderrReader) logHeld() {
	r.pending, r.early, r.held = append(r.pending, r.held...), r.early+len(r.held), r.held[:0]
	r.flush()
}

// lineEnd returns the length of the first line, including its LF, CRLF or CR, or 0 if the line is unfinished.
func lineEnd(data []byte) int {
	end := bytes.IndexByte(data, '\n') + 1
	text := data[:max(len(data)-1, 0)] // A CR at the very end may be the first half of a CRLF.
	if end > 0 {
		text = data[:max(end-2, 0)]
	}
	if cr := bytes.IndexByte(text, '\r'); cr >= 0 {
		return cr + 1
	}
	return end
}

// nextMessage returns the offset of the first message in mid-line, or 0. Strict mode, like Hadoop, ignores those.
func (r *stderrReader) nextMessage(line []byte) int {
	for at := 1; at < len(line) && !r.command.Strict; at++ {
		found := bytes.Index(line[at:], r.prefix)
		if found < 0 {
			break
		}
		at += found
		if kind := line[at+len(r.prefix):]; bytes.HasPrefix(kind, []byte("counter:")) || bytes.HasPrefix(kind, []byte("sum:")) || bytes.HasPrefix(kind, []byte("status:")) {
			return at
		}
	}
	return 0
}

// handle delivers a piece that is a message, and logs any other.
func (r *stderrReader) handle(piece []byte) error {
	logged := min(r.early, len(piece))
	r.early -= logged
	if message, ok := bytes.CutPrefix(piece, r.prefix); ok {
		if taken, err := r.handleMessage(message); taken || err != nil {
			return err
		}
	}
	r.pending, r.before = append(r.pending, piece[logged:]...), r.before[:0]
	if last := piece[len(piece)-1]; last != '\n' && last != '\r' {
		r.before = append(r.before, piece...)
	}
	return nil
}

func (r *stderrReader) handleMessage(message []byte) (taken bool, err error) {
	midLine := len(r.before) > 0
	if text, ok := bytes.CutPrefix(message, []byte("status:")); ok && !midLine && !r.overlong {
		if r.command.OnStatus != nil {
			r.command.OnStatus(strings.ToValidUTF8(trim(text[:min(len(text), maxStatus)]), "\uFFFD"))
		}
		return true, nil
	}
	if text, ok := bytes.CutPrefix(message, []byte("sum:")); ok && !r.command.Strict && (!midLine || !isQuoted(r.before, text)) {
		return r.handleSum(message, text)
	}
	text, isCounter := cutCounterWord(message, r.command.Strict)
	if !isCounter || midLine && (r.command.Strict || isQuoted(r.before, text)) {
		return false, nil
	}
	group, name, n, err := parseCounter(trim(text), r.command.Strict)
	if r.overlong {
		err = errCounterTooLong
	}
	switch {
	case r.command.OnCounter == nil:
		return err == nil, nil
	case err == nil:
		return true, r.command.OnCounter(group, name, n)
	case r.command.Strict:
		return false, nil
	}
	return false, r.unreadable("counter", message, err)
}

func (r *stderrReader) handleSum(message, text []byte) (taken bool, err error) {
	group, name, x, err := parseSum(trim(text))
	if r.overlong {
		err = errCounterTooLong
	}
	switch {
	case r.command.OnSum == nil:
		return err == nil, nil
	case err == nil:
		return true, r.command.OnSum(group, name, x)
	}
	return false, r.unreadable("sum", message, err)
}

func (r *stderrReader) unreadable(kind string, message []byte, err error) error {
	r.flush()
	reason := fmt.Sprintf("cannot read the %s %.200q: %v", kind, string(r.prefix)+trim(message), err)
	return &Error{Reason: reason, Stderr: r.tail()}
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
		lines = lines[1:] // The first line is truncated.
	}
	return strings.ToValidUTF8(strings.Join(lines[max(len(lines)-tailLines, 0):], "\n"), "\uFFFD")
}

func lastBytes(text []byte, n int) []byte { return text[max(len(text)-n, 0):] }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

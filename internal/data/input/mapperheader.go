package input

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/pipes"
)

// DropHeader passes a mapper's output to w, but drops the first line if it equals header. If refusal is not nil, it fails
// with that error instead of dropping the line.
func DropHeader(w record.Writer, header []byte, refusal error) record.Writer {
	return &headerFilter{Writer: w, header: header, refusal: refusal}
}

// A headerFilter buffers output until it has enough to compare with the header.
type headerFilter struct {
	record.Writer
	header, held []byte
	refusal      error
	settled      bool
}

func (f *headerFilter) Write(p []byte) (int, error) {
	if f.settled {
		return f.Writer.Write(p)
	}
	f.held = append(f.held, p...)
	if len(f.held) < len(f.header)+len("\r\n") {
		return len(p), nil
	}
	return len(p), f.settle()
}

func (f *headerFilter) settle() error {
	f.settled = true
	rest, startsAlike := bytes.CutPrefix(f.held, f.header)
	line, rest, _ := bytes.Cut(rest, []byte{'\n'})
	if !startsAlike || len(line) > 0 && string(line) != "\r" {
		rest = f.held
	} else if f.refusal != nil {
		return f.refusal
	}
	_, err := f.Writer.Write(rest)
	return err
}

func (f *headerFilter) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{f}, r, make([]byte, 128<<10))
}

func (f *headerFilter) Close() error {
	if !f.settled {
		if err := f.settle(); err != nil {
			return err
		}
	}
	return f.Writer.Close()
}

// SkipBytes returns a writer that discards the first n bytes and passes the rest to w.
func SkipBytes(w io.Writer, n int) io.Writer { return &startDropper{w, n} }

type startDropper struct {
	w    io.Writer
	left int
}

func (d *startDropper) Write(p []byte) (int, error) {
	dropped := min(d.left, len(p))
	d.left -= dropped
	n, err := d.w.Write(p[dropped:])
	return dropped + n, err
}

var awkPatterns = sync.OnceValue(func() (p struct{ literal, name, counting *regexp.Regexp }) {
	p.literal = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	p.name = regexp.MustCompile(`[A-Za-z_]\w*`)
	p.counting = regexp.MustCompile(`^\s*\{\s*\w+\[[^][{}]*\]\s*(\+\+|\+=\s*\$?\d+)\s*;?\s*\}\s*END\s*\{[^-]*$`)
	return p
})

// TreatsHeaderAsData reports whether a mapper certainly handles a header like any other row, because it consists of cut, tr,
// grep and awk programs that do not treat the first line specially. A bare cat does not count: it passes the header on
// intact.
func TreatsHeaderAsData(mapper *plan.Command) bool {
	if mapper == nil || mapper.Builtin != "" {
		return false
	}
	calls := pipes.Command{Script: mapper.Script, Argv: mapper.Argv}.Calls()
	return slices.ContainsFunc(calls, func(call []string) bool { return call[0] != "cat" }) &&
		!slices.ContainsFunc(calls, func(call []string) bool { return !treatsLinesAlike(call[0], call[1:]) })
}

func treatsLinesAlike(program string, arguments []string) bool {
	switch program {
	case "cat", "cut", "tr", "sort", "uniq", "rev":
		return true
	case "grep":
		return !slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "-") && strings.ContainsAny(word, "cmnABC") })
	case "sed":
		return len(arguments) > 0 && strings.HasPrefix(arguments[len(arguments)-1], "s") && !strings.ContainsAny(strings.Join(arguments, ""), ";\n") &&
			(len(arguments) == 1 || len(arguments) == 2 && arguments[0] == "-E")
	case "awk", "gawk", "mawk":
		return len(arguments) > 0 && !slices.Contains(arguments, "-f") && isStateless(arguments[len(arguments)-1])
	default:
		return false
	}
}

// isStateless reports whether an awk program keeps no state between lines, or only a sum for each key.
func isStateless(program string) bool {
	bare := awkPatterns().literal.ReplaceAllString(program, "")
	if awkPatterns().counting.MatchString(bare) {
		return !strings.Contains(bare, "NR")
	}
	known := strings.Fields("BEGIN FS OFS NF print printf sprintf if else tolower toupper substr length index int sub gsub")
	return bare != "" && !slices.ContainsFunc(awkPatterns().name.FindAllString(bare, -1), func(name string) bool { return !slices.Contains(known, name) })
}

// Package locale chooses the locale that a command runs under, from the bytes of its input.
//
// No single locale suits all input. Under C, grep -i, sed, gawk, R and Java damage accented text.
// Under UTF-8, "." in a pattern does not match an invalid byte, so lines are lost, and sed is three
// times slower. The choice is therefore:
//
//	ASCII, and the command runs only text tools   C, which gives the same result faster
//	valid UTF-8                                   C.UTF-8, which still sorts by bytes
//	anything else                                 C
//
// Reading the input twice would slow every job. So the caller starts the command with the narrowest
// Kind that is possible and feeds it through Verify, and starts over if that returns ErrChanged.
package locale

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/plan"
)

// A Kind classifies the bytes of a command's input. Each kind includes the one before it.
type Kind int32

const (
	ASCII Kind = iota
	UTF8
	Binary
)

// ErrChanged means that a command was started under a locale that does not suit its input.
var ErrChanged = errors.New("the input needs another locale")

// UTF8Setting returns the NAME=value that selects a UTF-8 locale. macOS has no C.UTF-8.
func UTF8Setting() string {
	if runtime.GOOS == "darwin" {
		return "LC_CTYPE=UTF-8"
	}
	return "LANG=C.UTF-8"
}

// IsAutomatic reports whether the job neither sets a locale nor inherits the executor's.
func IsAutomatic(wanted plan.Environment, stage map[string]string) bool {
	return !wanted.Inherit && !slices.ContainsFunc([]string{"LANG", "LC_ALL", "LC_CTYPE"}, func(name string) bool {
		return wanted.Values[name] != "" || stage[name] != "" || slices.Contains(wanted.Pass, name) && os.Getenv(name) != ""
	})
}

// Scan classifies everything that the feed function writes, and returns that Kind or the given minimum, whichever is
// wider. If the input consists of paths, it also scans the files that they name.
func Scan(feed func(io.Writer) error, least Kind, readsPaths bool) (Kind, error) {
	scan := scanner{kind: least}
	var paths bytes.Buffer
	var into io.Writer = &scan
	if readsPaths {
		into = io.MultiWriter(&paths, &scan)
	}
	err := feed(into)
	for path := range strings.Lines(paths.String()) {
		if file, openErr := os.Open(strings.TrimSuffix(path, "\n")); openErr == nil { // The mapper reports a file that cannot be opened.
			if err == nil {
				_, _ = io.Copy(&scan, file)
			}
			_ = file.Close()
		}
	}
	if errors.Is(err, ErrChanged) {
		err = nil
	}
	return scan.kind, err
}

// Verify wraps w. As soon as the bytes written exceed the assumed Kind, it calls onChange with the
// actual Kind and fails with ErrChanged.
func Verify(w io.Writer, assumed Kind, onChange func(Kind)) io.Writer {
	return &verifier{scanner{kind: assumed}, w, assumed, onChange}
}

type verifier struct {
	scanner
	w        io.Writer
	assumed  Kind
	onChange func(Kind)
}

func (v *verifier) Write(p []byte) (int, error) {
	v.add(p)
	if v.kind != v.assumed {
		v.onChange(v.kind)
		return 0, ErrChanged
	}
	return v.w.Write(p)
}

// A scanner classifies a stream of bytes, even if a write ends in the middle of a character.
type scanner struct {
	kind Kind
	// partial holds an incomplete character from the end of the last write.
	partial []byte
}

// Write fails once the Kind is Binary, since no further input can change that.
func (s *scanner) Write(p []byte) (int, error) {
	s.add(p)
	if s.kind == Binary {
		return 0, ErrChanged
	}
	return len(p), nil
}

func (s *scanner) add(p []byte) {
	if s.kind == Binary || s.kind == ASCII && isASCII(p) {
		return
	}
	for ; len(s.partial) > 0 && !utf8.FullRune(s.partial) && len(p) > 0; p = p[1:] {
		s.partial = append(s.partial, p[0])
	}
	if len(s.partial) > 0 && !utf8.FullRune(s.partial) {
		return
	}
	whole := len(p)
	for start := len(p) - 1; start >= max(0, len(p)-utf8.UTFMax+1); start-- {
		if utf8.RuneStart(p[start]) && !utf8.FullRune(p[start:]) {
			whole = start
		}
	}
	s.kind = Binary
	if utf8.Valid(s.partial) && utf8.Valid(p[:whole]) {
		s.kind, s.partial = UTF8, append(s.partial[:0], p[whole:]...)
	}
}

func isASCII(p []byte) bool {
	const highBits = 0x8080808080808080
	var all uint64
	for ; len(p) >= 32; p = p[32:] {
		word := binary.LittleEndian.Uint64
		all |= word(p) | word(p[8:]) | word(p[16:]) | word(p[24:])
	}
	for _, b := range p {
		all |= uint64(b)
	}
	return all&highBits == 0
}

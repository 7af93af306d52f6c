package conf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

type file struct {
	path string
	// text has no byte-order mark, and its lines end in LF.
	text string
}

func readFile(path, kind string) (Table, error) {
	top := Table{file: &file{path: path}}
	f := top.file
	var err error
	if f.text, err = readText(path, kind); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot read the %s: %w", kind, failure.Err)
		}
		return top, f.errorAt(0, err)
	}
	return f.parse()
}

func (f *file) parse() (Table, error) {
	top := Table{file: f}
	if err := f.checkNesting(); err != nil {
		return top, err
	}
	if _, err := toml.Decode(f.text, &top.values); err != nil {
		return top, f.explainSyntax(err)
	}
	top.position = *findPositions(f.text)
	return top, nil
}

// readText returns the same text whatever byte-order mark and line ends the file was saved with. Line ends are
// normalized before parsing because TOML keeps a CR inside a multi-line string, where it would break a script.
func readText(path, kind string) (string, error) {
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = source.Close() }()
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("a %s may be at most 1 MiB; keep long scripts and data in files of their own", kind)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// errorAt prefixes an error with the file's path and a line number, unless that is zero.
func (f *file) errorAt(line int, err error) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return fmt.Errorf("%s:%d: %w", f.path, line, err)
}

// lineNumber returns the number of the line that contains a byte offset.
func (f *file) lineNumber(offset int) int {
	return 1 + strings.Count(f.text[:min(offset, len(f.text))], "\n")
}

// maxNesting is far more than any setting needs. The parser's time and memory grow with the square
// of the depth, so without a bound a few kilobytes could take gigabytes.
const maxNesting = 8

// tokens matches TOML's punctuation. It also matches whole strings and comments, so that punctuation inside them
// is skipped.
var tokens = regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*|[][{}.=,\n]`)

// checkNesting limits both the depth of brackets and the number of parts in a dotted key.
func (f *file) checkNesting() error {
	brackets, dots := 0, 0
	for _, span := range tokens.FindAllStringIndex(f.text, -1) {
		keyDots := 0
		switch f.text[span[0]] {
		case '[', '{':
			brackets++
		case ']', '}':
			brackets, keyDots, dots = brackets-1, dots, 0
		case '=':
			keyDots, dots = dots, 0
		case ',', '\n':
			dots = 0
		case '.':
			dots++
		}
		if max(brackets, keyDots) > maxNesting {
			return f.errorAt(f.lineNumber(span[0]), fmt.Errorf("lists and tables may nest at most %d deep", maxNesting))
		}
	}
	return nil
}

package conf

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
)

// explainSyntax adds the line number and the likely cause to a TOML parse error.
func (f *file) explainSyntax(err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return f.errorAt(0, err)
	}
	number, line := f.lineAt(syntax.Position)
	message := strings.TrimSuffix(syntax.Message, ".")
	if hint := syntaxHint(line, message); hint != "" {
		message += "; " + hint
	}
	return f.errorAt(number, errors.New(message))
}

// lineAt returns the line that contains the last byte of a position. The parser's own line number is one too high
// if that byte is a newline.
func (f *file) lineAt(position toml.Position) (number int, line string) {
	last := max(0, min(position.Start+max(position.Len, 1), len(f.text))-1)
	start := strings.LastIndexByte(f.text[:last], '\n') + 1
	line, _, _ = strings.Cut(f.text[start:], "\n")
	return f.lineNumber(start), line
}

func syntaxHint(line, message string) string {
	key, value, assigns := strings.Cut(line, "=")
	value = strings.TrimSpace(value)
	odd := strings.IndexFunc(line, isInvisible)
	switch {
	case !utf8.ValidString(line) || strings.Contains(message, "UTF-8"):
		return "save the file as UTF-8"
	case strings.HasPrefix(line, `{\rtf`):
		return "save the file as plain text, not rich text"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence around the settings"
	case strings.Contains(message, "already been defined"):
		return "keep only one"
	case strings.Contains(message, "escape") || strings.Contains(message, "hexadecimal digits"):
		return `between double quotes write \\ for a backslash, or put the text between ''' and '''`
	case strings.ContainsAny(line, "“”„‘’«»"):
		return `this line has curly quotes: type straight ones, " or '`
	case odd >= 0:
		r, _ := utf8.DecodeRuneInString(line[odd:])
		return fmt.Sprintf("this line has an invisible character, %U: delete it or type a plain space", r)
	case strings.Contains(key, ":") || !assigns && strings.Contains(message, "'='"):
		return `a setting is written as key = "value"`
	case strings.Contains(message, "newlines"):
		return "close the quote, or put text of several lines between ''' and '''"
	case assigns && value != "" && !strings.ContainsAny(value[:1], `"'[{`):
		return `text goes between quotes, as in key = "value"; true, false and plain numbers do not`
	case strings.Contains(message, "to end with a newline"):
		return "put a command that holds quotes between ''' and ''', and a list between [ and ]"
	}
	return ""
}

// isInvisible reports whether r is an invisible character that comes with text pasted from a web page, such as a
// no-break space.
func isInvisible(r rune) bool { return r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Cf) }

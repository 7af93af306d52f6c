package conf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// This file rejects text that is valid TOML but not what the user meant: backslashes that TOML read as escapes,
// Windows paths, and the quotes, dashes and spaces of a word processor.

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// checkBackspaces catches a regular expression's \b between double quotes, which would match nothing.
func (f *file) checkBackspaces() error {
	if !strings.Contains(f.text, `\b`) {
		return nil
	}
	for _, span := range tokens.FindAllStringIndex(f.text, -1) {
		token := f.text[span[0]:span[1]]
		at := strings.Index(strings.ReplaceAll(token, `\\`, "  "), `\b`)
		if token[0] == '"' && token != `"\b"` && at >= 0 {
			return f.errorAt(f.lineNumber(span[0]+at),
				errors.New(`between double quotes \b is a backspace; write \\b, or put the text between ''' and '''; a real backspace is \u0008`))
		}
	}
	return nil
}

var (
	windowsRoot = lazyRegexp(`^([A-Za-z]:\\|\\\\\w+\\)`)
	// needlessEscape matches a backslash before a letter or digit, which needs no escaping in a glob. It assumes that
	// the pattern has no escaped backslashes.
	needlessEscape = lazyRegexp(`\\[\pL\pN]`)
	shellExpansion = lazyRegexp(`\$(\(|\{[^{]|[A-Z_]{2})`)

	errWindowsPath = errors.New("looks like a Windows path; write it as this machine sees it, with / between folders")
)

// checkPath rejects a path that is almost certainly mistyped. It is for paths that need not exist, such as the
// output. A mistyped path that must exist fails later, when it is not found.
func checkPath(path string) error {
	first, _ := utf8.DecodeRuneInString(path)
	last, _ := utf8.DecodeLastRuneInString(path)
	switch {
	case strings.ContainsFunc(path, unicode.IsControl):
		return fmt.Errorf(`is %.60q, since between double quotes a backslash starts an escape; write / between folders`, path)
	case isInvisible(first) || isInvisible(last):
		return fmt.Errorf("is %+.60q, with an invisible character at one end; delete it", path)
	case strings.Contains(path, `\`) && windowsRoot().MatchString(path):
		return errWindowsPath
	case strings.Contains(path, "$") && shellExpansion().MatchString(path):
		return errors.New(`holds a $ that no shell will expand; use {{date}} or a parameter, or write {{"$"}} for the sign itself`)
	}
	return nil
}

func checkPattern(pattern string) error {
	if strings.Contains(pattern, `\`) && needlessEscape().MatchString(strings.ReplaceAll(pattern, `\\`, "")) {
		return errWindowsPath
	}
	return checkPath(pattern)
}

// checked returns a reader that accepts a string only if check does.
func checked(check func(string) error) reader[string] {
	return func(value any) (string, error) {
		s, err := text(value)
		if err != nil {
			return "", err
		}
		return s, check(s)
	}
}

var (
	// shellText matches what a shell treats as literal text: quoted strings, escapes, comments and everything from
	// a here-document on.
	shellText   = lazyRegexp(`(?s)'[^']*'|"(\\.|[^"\\])*"|\\.|(^|\s)#[^\n]*|<<.*`)
	curlyQuotes = lazyRegexp(`(^|[\s=]|\s-\w)[“„‘«”][^\n]*?[”“’»]`)
	longDash    = lazyRegexp(`\s[–—−]-?[A-Za-z]`)
)

// checkScript looks for curly quotes, long dashes and invisible characters in a script. It ignores quoted text,
// where they may be intended.
func checkScript(script string) error {
	if !strings.ContainsFunc(script, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil
	}
	const otherwise = "; if it is meant, put it between straight quotes"
	words := shellText().ReplaceAllString(script, "_")
	if quoted := curlyQuotes().FindString(words); quoted != "" {
		return fmt.Errorf(`has curly quotes, which the shell takes as text, in %.40s: type straight ones%s`, strings.TrimSpace(quoted), otherwise)
	}
	if option := longDash().FindString(words); option != "" {
		return fmt.Errorf("has a long dash in %s: type a hyphen%s", strings.TrimSpace(option), otherwise)
	}
	if at := strings.IndexFunc(words, isPastedSpace); at >= 0 {
		r, _ := utf8.DecodeRuneInString(words[at:])
		return fmt.Errorf("has an invisible character, %U: delete it or type a plain space%s", r, otherwise)
	}
	return nil
}

// isPastedSpace is isInvisible without the joiner characters, which some writing systems need inside words.
func isPastedSpace(r rune) bool { return isInvisible(r) && !unicode.Is(unicode.Join_Control, r) }

package codescan

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/data/input/charset"
	"sluice/pipes"
)

// lineTools are the programs that treat a CR or a byte-order mark as part of the line, so that such a line silently
// fails to match.
var lineTools = []string{"grep", "egrep", "fgrep", "awk", "gawk", "mawk", "nawk", "join", "comm", "cut", "paste", "sort", "look"}

// A TableUse is the path or glob of a lookup table that a command passes to one of the lineTools.
type TableUse struct {
	Pattern string
	// fields is how many leading fields of each line the tool uses, or zero for all. An empty delimiter means
	// blanks.
	fields    int
	delimiter string
}

// Covers reports whether the pattern matches the file called name.
func (u TableUse) Covers(name string) bool {
	return u.Pattern == name || doublestar.MatchUnvalidated(u.Pattern, name)
}

// Passes reports whether isGood accepts every line of a lookup table. It passes isGood only the leading fields that
// the tool uses, and returns false if the tool may use whole lines.
func (u TableUse) Passes(table io.Reader, isGood func(fields []byte) bool) bool {
	if u.fields == 0 {
		return false
	}
	lines := bufio.NewReader(table)
	for {
		line, err := lines.ReadSlice('\n')
		parts := bytes.SplitN(line, []byte(u.delimiter), u.fields+1)
		if u.delimiter == "" {
			parts = bytes.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
		}
		if !isGood(bytes.Join(parts[:min(len(parts), u.fields)], []byte{' '})) {
			return false
		}
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// IsClean reports whether text has no CR, NUL or byte-order mark.
func IsClean(text []byte) bool {
	return !bytes.ContainsAny(text, "\r\x00") && !bytes.Contains(text, []byte("\xef\xbb\xbf"))
}

var tablePatterns = sync.OnceValue(func() (p struct{ getline, cut, awk, field, wholeLine, utf16, crlf *regexp.Regexp }) {
	p.getline = regexp.MustCompile(`getline[^<;]*< *"([^"]+)"`)
	p.cut = regexp.MustCompile(`^(?:-d ?(.) )?-f ?(?:[\d,-]*[,-])?(\d+) [^-]`)
	p.awk = regexp.MustCompile(`^(?:-F ?([,;|:\t]|\\t) )?(?:NR *== *FNR|FNR *== *NR) *\{([^{}]*); *next *;? *\}`)
	p.field = regexp.MustCompile(`\$(\d+)`)
	p.wholeLine = regexp.MustCompile(`\$[^1-9]|NF|print|getline|sub|length`)
	p.utf16 = regexp.MustCompile(`(?i)utf[-_]?(16|32)|ucs-?2`)
	p.crlf = regexp.MustCompile(`(split|partition|explode|endswith|removesuffix)\( *b?["'/]\\r\\n["'/]|(RS|\$/) *= *["']?\\r\\n|newline *= *["']\\r\\n`)
	return p
})

// TableUses returns the files that some commands, or the shell and awk scripts that they run, pass
// to line tools. It ignores a command or script that handles CRs itself.
func TableUses(commands []pipes.Command, scripts map[string]string) (uses []TableUse) {
	for _, command := range commands {
		uses = slices.Concat(uses, tableUsesOf(command), tableUsesOfScripts(command, scripts))
	}
	return uses
}

// tableUsesOfScripts is TableUses for only the scripts that the command calls.
func tableUsesOfScripts(command pipes.Command, scripts map[string]string) (uses []TableUse) {
	code := CodeOf(command, scripts)
	for name, text := range scripts {
		firstLine, _, _ := strings.Cut(text, "\n")
		switch suffix := path.Ext(name); {
		case !strings.Contains(code, path.Base(name)):
		case suffix == ".awk":
			uses = append(uses, tableUsesOf(pipes.Command{Argv: []string{"awk", text}})...)
		case suffix == ".sh", suffix == ".bash", strings.HasPrefix(firstLine, "#!") && strings.HasSuffix(firstLine, "sh"):
			uses = append(uses, tableUsesOf(pipes.Command{Script: text})...)
		}
	}
	return uses
}

func tableUsesOf(command pipes.Command) (uses []TableUse) {
	text := command.String()
	if strings.Contains(text, `\r`) || strings.Contains(text, "dos2unix") {
		return nil
	}
	words, programs := command.Words(), command.Programs()
	isLineTool := func(program string) bool { return slices.Contains(lineTools, path.Base(program)) }
	if !slices.ContainsFunc(programs, isLineTool) {
		return nil
	}
	for i, word := range words {
		program, arguments := ProgramOf(words[:i], programs)
		passesOn := program == "cat" && !strings.Contains(text, "iconv")
		if !isLineTool(program) && !passesOn || slices.Contains(programs, word) {
			continue
		}
		fields, delimiter := fieldsUsed(program, arguments, word)
		for _, name := range PathsIn(word, words[:i]) {
			uses = append(uses, TableUse{path.Clean(name), fields, delimiter})
		}
		if strings.Contains(word, "getline") {
			for _, match := range tablePatterns().getline.FindAllStringSubmatch(word, -1) {
				uses = append(uses, TableUse{Pattern: path.Clean(match[1])})
			}
		}
	}
	return uses
}

// fieldsUsed returns how many leading fields of file a program uses, or zero if that is unknown. It recognizes
// cut, and the awk idiom that loads a lookup table: NR == FNR { m[$1] = $2; next }.
func fieldsUsed(program string, arguments []string, file string) (fields int, delimiter string) {
	before := strings.Join(arguments, " ")
	if program == "cut" {
		if match := tablePatterns().cut.FindStringSubmatch(before + " " + file); match != nil {
			for _, number := range strings.FieldsFunc(match[0][strings.Index(match[0], "-f"):], func(r rune) bool { return r < '0' || r > '9' }) {
				n, _ := strconv.Atoi(number) // The pattern matched only digits.
				fields = max(fields, n)
			}
			return fields, cmp.Or(match[1], "\t")
		}
	}
	if !IsAwk(program) || !strings.Contains(before, "FNR") || strings.Contains(before, "FS") || !strings.ContainsAny(arguments[len(arguments)-1], "{") {
		return 0, ""
	}
	match := tablePatterns().awk.FindStringSubmatch(before)
	if match == nil || tablePatterns().wholeLine.MatchString(match[2]) {
		return 0, ""
	}
	for _, field := range tablePatterns().field.FindAllStringSubmatch(match[2], -1) {
		n, _ := strconv.Atoi(field[1]) // The pattern matched only digits.
		fields = max(fields, n)
	}
	return fields, strings.ReplaceAll(match[1], `\t`, "\t")
}

// MayDecodeTables is a quick pre-check for DecodesItself: it reports whether code mentions UTF-16 or CRLF handling at
// all. If not, no lookup table needs to be read.
func MayDecodeTables(code string) bool {
	return tablePatterns().utf16.MatchString(code) || tablePatterns().crlf.MatchString(code)
}

// DecodesItself reports whether code handles a lookup table's form itself, by decoding UTF-16 or splitting at CRLF.
// Such code would misread the table once it was normalized.
func DecodesItself(code string, form charset.TextForm) bool {
	return form.IsWide() && tablePatterns().utf16.MatchString(code) || form.HasCRLF() && tablePatterns().crlf.MatchString(code)
}

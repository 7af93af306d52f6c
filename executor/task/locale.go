package task

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"sluice/internal/plan"
	"sluice/pipes"
)

// No one locale suits all input. Under C, grep -i, sed, gawk, R and Java damage accented text. Under
// UTF-8, a pattern's "." does not match a stray byte, so lines are lost, and sed is three times
// slower. So a command's locale follows its input:
//
//	ASCII, for plain text tools and nothing else   C, which gives the same answer sooner
//	valid UTF-8                                    C.UTF-8, which still sorts by bytes
//	anything else                                  C
//
// Reading the input twice would slow every job. A command starts on the first assumption that may
// hold, and its input is checked as it is fed. If that proves it wrong, the attempt starts again.

// A textKind says which bytes a command's input holds. Each kind allows more than the one before.
type textKind int32

const (
	asciiText textKind = iota
	utf8Text
	anyBytes
)

// errOtherLocale ends a run of the attempt's commands that began under the wrong locale.
var errOtherLocale = errors.New("the input needs another locale")

// utf8Locale is the setting for utf8Text. macOS has no C.UTF-8.
func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "LC_CTYPE=UTF-8"
	}
	return "LANG=C.UTF-8"
}

// leavesLocaleToUs reports whether the job neither sets a locale nor inherits the executor's.
func leavesLocaleToUs(wanted plan.Environment, stage map[string]string) bool {
	return !wanted.Inherit && !slices.ContainsFunc([]string{"LANG", "LC_ALL", "LC_CTYPE"}, func(name string) bool {
		return wanted.Values[name] != "" || stage[name] != "" || slices.Contains(wanted.Pass, name)
	})
}

// textKinds are what an attempt has seen so far of its commands' input.
type textKinds struct{ main, combiner atomic.Int32 }

func (t *textKinds) of(role string) *atomic.Int32 {
	if role == "combiner" {
		return &t.combiner
	}
	return &t.main
}

// chooseLocale sets the locale of a flow's command, and returns the flow with its input checked.
func (r *runningAttempt) chooseLocale(f flow, command *pipes.Command) (flow, error) {
	if !leavesLocaleToUs(r.Plan.Environment, r.stage.Env) || f.command.Self || ignoresLocale(*command) {
		return f, nil
	}
	seen := r.inputKinds.of(f.role)
	if textKind(seen.Load()) == asciiText && !r.staysASCII(*command) {
		seen.Store(int32(utf8Text))
	}
	getsPaths := f.role == "mapper" && r.getsPaths()
	// With attempts = 1, a job is promised that no command runs twice.
	readsAhead := getsPaths || r.Plan.Attempts == 1 || r.Inspect != nil
	if readsAhead && !r.isProbe {
		kind, err := scanAhead(f.feed, textKind(seen.Load()), getsPaths)
		if err != nil {
			return f, err
		}
		seen.Store(int32(kind))
	}
	assumed := textKind(seen.Load())
	if assumed == utf8Text {
		command.Env = append(slices.Clip(command.Env), utf8Locale())
	}
	if feed := f.feed; assumed != anyBytes && !readsAhead && !r.isProbe {
		f.feed = func(w io.Writer) error {
			scan := textScan{kind: assumed}
			return feed(writerFunc(func(p []byte) (int, error) {
				if scan.add(p); scan.kind != assumed {
					seen.Store(int32(scan.kind))
					return 0, errOtherLocale
				}
				return w.Write(p)
			}))
		}
	}
	return f, nil
}

// scanAhead returns the kind of all that feed writes or, if that is paths, of the files that they name.
func scanAhead(feed func(io.Writer) error, least textKind, getsPaths bool) (textKind, error) {
	scan := textScan{kind: least}
	var paths bytes.Buffer
	var into io.Writer = &scan
	if getsPaths {
		into = io.MultiWriter(&paths, &scan)
	}
	err := feed(into)
	for path := range strings.Lines(paths.String()) {
		if file, openErr := os.Open(strings.TrimSuffix(path, "\n")); openErr == nil { // A failure is the mapper's to meet.
			if err == nil {
				_, _ = io.Copy(&scan, file)
			}
			_ = file.Close()
		}
	}
	if errors.Is(err, errOtherLocale) {
		err = nil
	}
	return scan.kind, err
}

// A textScan finds the kind of a stream of bytes, however it is cut.
type textScan struct {
	kind textKind
	// partial is the start of a character that the last piece ended in.
	partial []byte
}

// Write fails once there is nothing more to learn.
func (s *textScan) Write(p []byte) (int, error) {
	if s.add(p); s.kind == anyBytes {
		return 0, errOtherLocale
	}
	return len(p), nil
}

func (s *textScan) add(p []byte) {
	if s.kind == anyBytes || s.kind == asciiText && isASCII(p) {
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
	s.kind = anyBytes
	if utf8.Valid(s.partial) && utf8.Valid(p[:whole]) {
		s.kind, s.partial = utf8Text, append(s.partial[:0], p[whole:]...)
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

// ignoresLocale reports whether a command only runs programs that do the same in any locale, so that
// its input needs no check. Python is one: under C it takes to UTF-8 by itself, and tells its children to.
func ignoresLocale(command pipes.Command) bool {
	calls := command.Calls()
	return calls != nil && !slices.ContainsFunc(calls, func(call []string) bool {
		hasOption := func(letters string) bool {
			return slices.ContainsFunc(call[1:], func(word string) bool { return strings.HasPrefix(word, "-") && strings.ContainsAny(word, letters) })
		}
		switch filepath.Base(call[0]) {
		case "cat", "head", "tail", "tee", "tr", "mawk", "python3":
			return slices.Contains(call, "") || !isASCII([]byte(strings.Join(call, ""))) && call[0] == "tr"
		case "cut":
			return slices.Contains(call, "") || hasOption("c")
		case "uniq":
			return slices.Contains(call, "") || hasOption("isw")
		}
		return true
	})
}

var (
	// textTools make no character beyond ASCII unless their input or their arguments have one.
	textTools = strings.Fields(`[ awk cat comm cut echo egrep fgrep gawk grep head join mawk nl paste printf read rev sed set sort tac tail tee test tr true uniq wc`)
	// leavesASCII matches a character written as an escape, and a path from which anything may come.
	leavesASCII = regexp.MustCompile(`\\[uU][0-9a-fA-F]{4}|[\s<"'=](/(home|srv|data|opt|var|etc|tmp|mnt|usr/share)|~)/`)
)

// staysASCII reports whether a command that is fed only ASCII can meet nothing else. It errs towards
// no, which costs only time.
func (r *runningAttempt) staysASCII(command pipes.Command) bool {
	if r.Plan.Setup != nil || r.Plan.Requirements != nil || len(r.stage.Sides) > 0 || !isASCII([]byte(strings.Join(command.Env, ""))) {
		return false
	}
	shipped, ok := readASCIIFiles(command.Dir)
	return ok && usesOnlyTextTools(command, shipped)
}

// usesOnlyTextTools follows the command into the shipped shell scripts that it runs, and uses those up.
func usesOnlyTextTools(command pipes.Command, shipped map[string]string) bool {
	calls := command.Calls()
	isOutside := func(word string) bool {
		_, err := os.Stat(word)
		return filepath.IsAbs(word) && !strings.HasPrefix(word, "/dev/") && err == nil
	}
	if text := command.String(); calls == nil || !isASCII([]byte(text)) || leavesASCII.MatchString(text) || slices.ContainsFunc(command.Words(), isOutside) {
		return false
	}
	return !slices.ContainsFunc(calls, func(call []string) bool {
		if slices.Contains(textTools, call[0]) {
			return false
		}
		name, named := filepath.Clean(call[0]), false
		if (name == "sh" || name == "bash") && len(call) > 1 {
			name, named = filepath.Clean(call[1]), true
		}
		script, found := shipped[name]
		delete(shipped, name)
		firstLine, _, _ := strings.Cut(script, "\n")
		return !found || !named && !strings.HasSuffix(firstLine, "sh") || !usesOnlyTextTools(pipes.Command{Script: script}, shipped)
	})
}

// readASCIIFiles returns the files below dir by their paths within it, if they are few, small and all ASCII.
func readASCIIFiles(dir string) (files map[string]string, ok bool) {
	const mostFiles, mostBytes = 64, 256 << 10
	files = map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err != nil || !info.Mode().IsRegular() || info.Size() > mostBytes || len(files) == mostFiles {
			return fs.ErrInvalid
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if files[name] = string(text); !isASCII(text) {
			return fs.ErrInvalid
		}
		return err
	})
	return files, err == nil
}

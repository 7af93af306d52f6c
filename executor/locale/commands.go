package locale

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sluice/pipes"
)

// Ignores reports whether a command runs only programs that behave the same in every locale, so that its input need
// not be scanned. Python is such a program: under the C locale it switches itself and its children to UTF-8.
func Ignores(command pipes.Command) bool {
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
	// textTools print only ASCII if their input and arguments are ASCII.
	textTools = strings.Fields(`[ awk cat comm cut echo egrep fgrep gawk grep head join mawk nl paste printf read rev sed set sort tac tail tee test tr true uniq wc`)
	// mayBeNonASCII matches a Unicode escape, or a path to a file whose content is unknown.
	mayBeNonASCII = regexp.MustCompile(`\\[uU][0-9a-fA-F]{4}|[\s<"'=](/(home|srv|data|opt|var|etc|tmp|mnt|usr/share)|~)/`)
)

// StaysASCII reports whether a command that is fed only ASCII cannot produce or read anything else.
// When in doubt it returns false, which only costs speed.
func StaysASCII(command pipes.Command) bool {
	if !isASCII([]byte(strings.Join(command.Env, ""))) {
		return false
	}
	shipped, ok := readASCIIFiles(command.Dir)
	return ok && usesOnlyTextTools(command, shipped)
}

// usesOnlyTextTools also checks the shipped shell scripts that the command runs. It deletes each script from the map
// once it has been checked, so that scripts that call each other cannot cause endless recursion.
func usesOnlyTextTools(command pipes.Command, shipped map[string]string) bool {
	calls := command.Calls()
	isOutside := func(word string) bool {
		_, err := os.Stat(word)
		return filepath.IsAbs(word) && !strings.HasPrefix(word, "/dev/") && err == nil
	}
	if text := command.String(); calls == nil || !isASCII([]byte(text)) || mayBeNonASCII.MatchString(text) || slices.ContainsFunc(command.Words(), isOutside) {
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

// readASCIIFiles reads the files below dir, keyed by relative path. It fails unless they are few, small and
// all ASCII.
func readASCIIFiles(dir string) (files map[string]string, ok bool) {
	const maxFiles, maxBytes = 64, 256 << 10
	files = map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes || len(files) == maxFiles {
			return fs.ErrInvalid
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		if !isASCII(text) {
			return fs.ErrInvalid
		}
		return err
	})
	return files, err == nil
}

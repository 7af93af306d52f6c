// Package codescan searches the text of a job's commands and scripts for the files that they name,
// and for how they read lookup tables. The front end uses it to decide what to ship and normalize,
// and the executor to check side inputs. Its answers are heuristics: it runs nothing.
package codescan

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sluice/pipes"
)

// IsAwk reports whether a program is an implementation of awk.
func IsAwk(program string) bool {
	return slices.Contains([]string{"awk", "gawk", "mawk", "nawk"}, path.Base(program))
}

// CodeOf returns a command's text, followed by the text of every script that it names, directly or through other
// scripts.
func CodeOf(command pipes.Command, scripts map[string]string) string {
	code, left := command.Script+strings.Join(command.Argv, " "), slices.Sorted(maps.Keys(scripts))
	for {
		next := slices.IndexFunc(left, func(name string) bool {
			module := strings.TrimSuffix(path.Base(name), ".py")
			return strings.Contains(code, path.Base(name)) || slices.ContainsFunc([]string{"import ", "from ", "-m "}, func(loader string) bool {
				return strings.Contains(code, loader+module)
			})
		})
		if next < 0 {
			return code
		}
		code += "\n" + scripts[left[next]]
		left = slices.Delete(left, next, next+1)
	}
}

// BreaksOnCRLF reports whether a file's suffix is that of a language in which CRLF line ends break a script.
func BreaksOnCRLF(name string) bool {
	return slices.Contains([]string{".sh", ".bash", ".awk", ".sed"}, filepath.Ext(name))
}

// IsSource reports whether a file's suffix is that of source code.
func IsSource(name string) bool {
	return BreaksOnCRLF(name) || slices.Contains([]string{".py", ".pl", ".rb", ".js", ".R", ".php", ".lua", ".jq"}, filepath.Ext(name))
}

// PathsIn returns the paths that one word of a command may refer to, given the words before it.
func PathsIn(word string, before []string) []string {
	paths := []string{word}
	if _, value, ok := strings.Cut(word, "="); ok {
		paths = append(paths, value) // --model=model.bin
	}
	if strings.HasPrefix(word, "-f") {
		paths = append(paths, word[2:]) // -fprogram.awk
	}
	if len(before) > 0 && before[len(before)-1] == "-m" {
		paths = append(paths, strings.ReplaceAll(word, ".", "/")+".py") // python3 -m mapper
	}
	// A word may itself be a program: sh -c './map.sh', awk '{ getline < "stop.txt" }'.
	for piece := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`()<>|&;,=:@", r) }) {
		if piece != word && strings.ContainsAny(piece, "./") {
			paths = append(paths, piece)
		}
	}
	return paths
}

// ProgramOf returns the last of words that is one of programs, and the words after it.
func ProgramOf(words, programs []string) (program string, arguments []string) {
	for i, word := range slices.Backward(words) {
		if slices.Contains(programs, word) {
			return filepath.Base(word), words[i+1:]
		}
	}
	return "", nil
}

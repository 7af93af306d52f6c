package bundle

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
)

var shellInterpreter = regexp.MustCompile(`^#![^\n]*[/ ](ba|da)?sh\b`)

// ShellScripts returns the text of each shipped shell script that is among words, by its name.
func (b *Bundle) ShellScripts(words []string) (map[string]string, error) {
	scripts := map[string]string{}
	return scripts, b.eachNamed(words, func(name string, text []byte) {
		if shellInterpreter.Match(text) || !bytes.HasPrefix(text, []byte("#!")) && slices.Contains([]string{".sh", ".bash"}, path.Ext(name)) {
			scripts[name] = string(text)
		}
	})
}

// Hashes returns one of each shipped file that is among words and small enough to be a script, by its name.
func (b *Bundle) Hashes(words []string) (hashes map[string]string, err error) {
	err = b.eachNamed(words, func(name string, text []byte) {
		if hashes == nil {
			hashes = map[string]string{}
		}
		hashes[name] = fmt.Sprintf("%.16x", sha256.Sum256(text))
	})
	return hashes, err
}

func (b *Bundle) eachNamed(words []string, visit func(name string, text []byte)) error {
	if b == nil {
		return nil
	}
	named := *b
	named.items = slices.DeleteFunc(slices.Clone(b.items), func(it item) bool {
		isNamed := func(word string) bool { return path.Clean(word) == it.name }
		return it.kind != fileItem || it.size > maxSourceBytes || !slices.ContainsFunc(words, isNamed)
	})
	return named.walk(func(m member) error {
		text, err := io.ReadAll(m.content)
		visit(m.name, text)
		return err
	})
}
